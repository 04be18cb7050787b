package weir;

import static org.junit.jupiter.api.Assertions.*;

import jakarta.jms.*;
import java.util.Collections;
import java.util.Enumeration;
import java.util.Map;
import org.junit.jupiter.api.Test;

/** The simplified API of JMS 2 and 3. The client itself lacks shared consumers, delivery delays and setAsync. */
class ContextTest extends BrokerFixture {
    @Test void bodiesHeadersAndPropertiesArrive() throws Exception {
        JMSContext context = context(JMSContext.AUTO_ACKNOWLEDGE);
        context.createProducer().setJMSCorrelationID("c").setJMSType("order").setPriority(7).setProperty("n", 5L)
                .send(queue, "zäh 😀").send(queue, new byte[] {0, -1}).send(queue, Map.<String, Object>of("id", 1));
        JMSConsumer consumer = context.createConsumer(queue, "n = 5 AND JMSType = 'order'");
        Message first = consumer.receive(WAIT);
        assertEquals("zäh 😀", first.getBody(String.class));
        assertEquals("c", first.getJMSCorrelationID());
        assertEquals(7, first.getJMSPriority());
        assertEquals(5L, first.getObjectProperty("n"));
        assertArrayEquals(new byte[] {0, -1}, consumer.receive(WAIT).getBody(byte[].class));
        assertEquals(Map.of("id", 1), consumer.receive(WAIT).getBody(Map.class));
    }

    @Test void transactionRollsBackAndCommits() throws Exception {
        JMSContext context = context(JMSContext.SESSION_TRANSACTED);
        context.createProducer().send(queue, "rolled back");
        context.rollback();
        context.createProducer().send(queue, "committed");
        context.commit();
        assertHolds(queue, "committed");
    }

    @Test void unacknowledgedMessageReturns() throws Exception {
        send(queue, "acknowledged", "not acknowledged");
        try (JMSContext context = factory("").createContext(JMSContext.CLIENT_ACKNOWLEDGE)) {
            JMSConsumer consumer = context.createConsumer(queue);
            consumer.receive(WAIT).acknowledge();
            assertEquals("not acknowledged", text(consumer.receive(WAIT)));
        }
        Message again = context(JMSContext.AUTO_ACKNOWLEDGE).createConsumer(queue).receive(WAIT);
        assertEquals("not acknowledged", text(again));
        assertEquals(2, again.getIntProperty("JMSXDeliveryCount"));
    }

    @Test void durableConsumerGetsWhatItMissed() throws Exception {
        try (JMSContext context = factory("?jms.clientID=" + name).createContext()) {
            context.createDurableConsumer(topic, "sub");
        }
        send(topic, "missed");
        JMSContext context = closing(factory("?jms.clientID=" + name).createContext());
        assertEquals("missed", text(context.createDurableConsumer(topic, "sub").receive(WAIT)));
    }

    @Test void browserLeavesTheMessages() throws Exception {
        send(queue, "a", "b");
        try (QueueBrowser browser = context(JMSContext.AUTO_ACKNOWLEDGE).createBrowser(queue)) {
            Enumeration<?> messages = browser.getEnumeration();
            assertEquals(2, Collections.list(messages).size());
        }
        assertHolds(queue, "a", "b");
    }

    @Test void listenerRepliesToATemporaryQueue() throws Exception {
        JMSContext server = context(JMSContext.AUTO_ACKNOWLEDGE), client = context(JMSContext.AUTO_ACKNOWLEDGE);
        server.createConsumer(queue).setMessageListener(
                request -> assertDoesNotThrow(() -> server.createProducer().send(request.getJMSReplyTo(), "re " + text(request))));
        Queue replies = client.createTemporaryQueue();
        client.createProducer().setJMSReplyTo(replies).send(queue, "ping");
        assertEquals("re ping", text(client.createConsumer(replies).receive(WAIT)));
    }
}
