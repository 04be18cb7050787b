<?xml version="1.0" encoding="UTF-8"?>
<!-- Qpid JMS against a running broker: BROKER_ADDRESS=127.0.0.1:61616 mvn test -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <parent>
    <groupId>com.github.weirmq</groupId>
    <artifactId>interop</artifactId>
    <version>0</version>
    <relativePath>../../java</relativePath>
  </parent>
  <artifactId>qpid-jms</artifactId>

  <dependencies>
    <dependency>
      <groupId>org.apache.qpid</groupId>
      <artifactId>qpid-jms-client</artifactId>
      <version>2.9.0</version>
    </dependency>
    <dependency>
      <groupId>org.slf4j</groupId>
      <artifactId>slf4j-nop</artifactId>
      <version>2.0.20</version>
    </dependency>
  </dependencies>
</project>
