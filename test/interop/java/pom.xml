<?xml version="1.0" encoding="UTF-8"?>
<!-- Real Java clients against a running broker: mvn test -Dbroker.address=127.0.0.1:61616 -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>com.github.weirmq</groupId>
  <artifactId>interop</artifactId>
  <version>0</version>
  <packaging>pom</packaging>

  <modules>
    <module>jakarta</module>
    <module>legacy</module>
  </modules>

  <properties>
    <maven.compiler.source>17</maven.compiler.source>
    <maven.compiler.target>17</maven.compiler.target>
    <project.build.sourceEncoding>UTF-8</project.build.sourceEncoding>
  </properties>

  <dependencies>
    <dependency>
      <groupId>org.junit.jupiter</groupId>
      <artifactId>junit-jupiter</artifactId>
      <version>6.1.3</version>
      <scope>test</scope>
    </dependency>
  </dependencies>

  <build>
    <plugins>
      <plugin>
        <artifactId>maven-resources-plugin</artifactId>
        <version>3.3.1</version>
      </plugin>
      <plugin>
        <artifactId>maven-compiler-plugin</artifactId>
        <version>3.14.1</version>
        <configuration>
          <compilerArgs>
            <!-- The class files of dependencies, and the JDK's age, are not ours to fix. -->
            <arg>-Xlint:all,-classfile,-options,-path</arg>
            <arg>-Werror</arg>
            <arg>-proc:none</arg>
          </compilerArgs>
        </configuration>
      </plugin>
      <plugin>
        <artifactId>maven-surefire-plugin</artifactId>
        <version>3.6.1</version>
        <configuration>
          <failIfNoTests>true</failIfNoTests>
          <argLine>-XX:+UseSerialGC -XX:TieredStopAtLevel=1</argLine>
          <forkedProcessTimeoutInSeconds>300</forkedProcessTimeoutInSeconds>
          <systemPropertyVariables>
            <!-- Without these the client's id generator looks up the host name and opens a wildcard socket. -->
            <activemq.idgenerator.hostname>localhost</activemq.idgenerator.hostname>
            <activemq.idgenerator.localport>1</activemq.idgenerator.localport>
          </systemPropertyVariables>
          <properties>
            <configurationParameters>
              junit.jupiter.execution.timeout.default = 60s
              junit.jupiter.execution.timeout.thread.mode.default = separate_thread
            </configurationParameters>
          </properties>
        </configuration>
      </plugin>
    </plugins>
  </build>
</project>
