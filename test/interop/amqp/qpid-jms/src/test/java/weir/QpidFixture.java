package weir;

import static org.junit.jupiter.api.Assertions.*;

import jakarta.jms.*;
import java.util.Objects;
import java.util.UUID;
import java.util.stream.Stream;
import org.apache.qpid.jms.JmsConnectionFactory;
import org.apache.qpid.jms.JmsQueue;
import org.apache.qpid.jms.JmsTopic;
import org.junit.jupiter.api.AfterEach;

/** Gives each test its own destinations, and closes its contexts. */
abstract class QpidFixture {
    static final String ADDRESS = Objects.requireNonNull(System.getenv("BROKER_ADDRESS"), "set BROKER_ADDRESS=HOST:PORT");
    static final int WAIT = 20_000;

    final String name = UUID.randomUUID().toString();
    final Queue queue = new JmsQueue(name);
    final Topic topic = new JmsTopic(name);
    private final Stream.Builder<JMSContext> contexts = Stream.builder();

    @AfterEach void closeContexts() { contexts.build().forEach(JMSContext::close); }

    JMSContext connect(String url, int mode) {
        JMSContext context = new JmsConnectionFactory(url).createContext(mode);
        contexts.add(context);
        return context;
    }

    JMSContext context(String options, int mode) { return connect("amqp://" + ADDRESS + "?" + options, mode); }

    JMSContext context(int mode) { return context("", mode); }

    JMSContext context() { return context(JMSContext.AUTO_ACKNOWLEDGE); }

    JMSContext named() { return context("jms.clientID=" + name, JMSContext.AUTO_ACKNOWLEDGE); }

    void send(Destination to, String... texts) {
        JMSProducer producer = context().createProducer();
        for (String text : texts) producer.send(to, text);
    }

    /** The consumer must yield exactly these texts. receiveNoWait drains, so its null is the broker's word. */
    static void assertYields(JMSConsumer consumer, String... texts) {
        for (String text : texts) assertEquals(text, consumer.receiveBody(String.class, WAIT));
        assertNull(consumer.receiveNoWait());
    }

    void assertHolds(String... texts) {
        try (JMSConsumer consumer = context().createConsumer(queue)) {
            assertYields(consumer, texts);
        }
    }
}
