package weir;

import static org.junit.jupiter.api.Assertions.*;

import jakarta.jms.*;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.Objects;
import java.util.concurrent.Callable;
import org.apache.activemq.ActiveMQConnection;
import org.apache.activemq.ActiveMQConnectionFactory;
import org.apache.activemq.command.ActiveMQQueue;
import org.apache.activemq.command.ActiveMQTopic;
import org.junit.jupiter.api.*;

/** Gives each test its own destinations, and closes what it opened. */
abstract class BrokerFixture {
    static final String URL = "tcp://" + Objects.requireNonNull(System.getProperty("broker.address"), "set -Dbroker.address=HOST:PORT");
    static final String TWO_RETRIES = "?jms.redeliveryPolicy.maximumRedeliveries=2"
            + "&jms.redeliveryPolicy.initialRedeliveryDelay=0&jms.redeliveryPolicy.redeliveryDelay=0";
    /** How long to wait for something that must happen, and for something that must not. */
    static final int WAIT = 20_000, QUIET = 300;

    String name;
    Queue queue;
    Topic topic;
    private final Deque<AutoCloseable> opened = new ArrayDeque<>();

    @BeforeEach void nameDestinations(TestInfo test) {
        name = getClass().getSimpleName() + "." + test.getTestMethod().orElseThrow().getName() + "." + System.nanoTime();
        queue = new ActiveMQQueue(name);
        topic = new ActiveMQTopic(name);
    }

    @AfterEach void closeAll() throws Exception {
        while (!opened.isEmpty()) opened.pop().close();
    }

    <T extends AutoCloseable> T closing(T resource) {
        opened.push(resource);
        return resource;
    }

    static ActiveMQConnectionFactory factory(String options) { return new ActiveMQConnectionFactory(URL + options); }

    JMSContext context(int mode) { return closing(factory("").createContext(mode)); }

    ActiveMQConnection connect(String url) throws JMSException {
        Connection connection = closing(new ActiveMQConnectionFactory(url).createConnection());
        connection.start();
        return (ActiveMQConnection) connection;
    }

    static String text(Message message) throws JMSException { return assertInstanceOf(TextMessage.class, message).getText(); }

    void send(Destination destination, String... texts) {
        try (JMSContext context = factory("").createContext()) {
            for (String text : texts) context.createProducer().send(destination, text);
        }
    }

    /** Empties the queue, which must yield exactly these texts in this order. */
    static void assertHolds(Queue queue, String... texts) throws JMSException {
        try (JMSContext context = factory("").createContext()) {
            JMSConsumer consumer = context.createConsumer(queue);
            for (String text : texts) assertEquals(text, text(consumer.receive(WAIT)));
            assertNull(consumer.receive(QUIET));
        }
    }

    static void eventually(String what, Callable<Boolean> condition) throws Exception {
        for (long deadline = System.currentTimeMillis() + WAIT; !condition.call(); Thread.sleep(20)) {
            assertTrue(System.currentTimeMillis() < deadline, "gave up waiting for " + what);
        }
    }
}
