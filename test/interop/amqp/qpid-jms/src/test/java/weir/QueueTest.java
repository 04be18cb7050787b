package weir;

import static org.junit.jupiter.api.Assertions.*;

import jakarta.jms.*;
import java.util.ArrayList;
import java.util.Enumeration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

class QueueTest extends QpidFixture {
    private static String[] numbered(int count) { return IntStream.range(0, count).mapToObj(i -> "m" + i).toArray(String[]::new); }

    @Test void bodiesKeepTheirKind() throws JMSException {
        JMSContext context = context("jms.username=ann&jms.password=secret", JMSContext.AUTO_ACKNOWLEDGE);
        StreamMessage stream = context.createStreamMessage();
        stream.writeLong(7);
        byte[] large = new byte[3 << 20];
        large[large.length - 1] = 1;
        context.createProducer().send(queue, "Grüße").send(queue, large).send(queue, Map.<String, Object>of("n", (short) 1))
                .send(queue, new ArrayList<>(List.of("object"))).send(queue, stream).send(queue, context.createMessage());
        JMSConsumer consumer = context.createConsumer(queue);
        assertEquals("Grüße", consumer.receiveBody(String.class, WAIT));
        assertArrayEquals(large, consumer.receiveBody(byte[].class, WAIT));
        assertEquals(Map.of("n", (short) 1), consumer.receiveBody(Map.class, WAIT));
        assertEquals(List.of("object"), ((ObjectMessage) consumer.receive(WAIT)).getObject());
        assertEquals(7L, ((StreamMessage) consumer.receive(WAIT)).readObject());
        assertNull(consumer.receive(WAIT).getBody(Object.class));
    }

    @Test void headersArriveAndSelect() throws JMSException {
        send(queue, "passed over");
        JMSContext context = context();
        Message sent = context.createTextMessage("chosen");
        context.createProducer().setJMSType("order").setJMSCorrelationID("c-1").setJMSReplyTo(topic).setPriority(7)
                .setTimeToLive(600_000).setProperty("n", 5).send(queue, sent);
        String selector = "n = 5 AND JMSType = 'order' AND JMSCorrelationID = 'c-1' AND JMSMessageID = '" + sent.getJMSMessageID() + "'";
        Message got = context.createConsumer(queue, selector).receive(WAIT);
        assertEquals(List.of(queue, topic, 7, sent.getJMSExpiration(), false),
                List.of(got.getJMSDestination(), got.getJMSReplyTo(), got.getJMSPriority(), got.getJMSExpiration(), got.getJMSRedelivered()));
        assertHolds("passed over");
    }

    @Test void browserShowsAllAndTakesNothing() throws JMSException {
        send(queue, numbered(25));
        for (int prefetch : new int[] {1000, 10, 0}) {
            List<String> seen = new ArrayList<>();
            try (QueueBrowser browser = context("jms.prefetchPolicy.all=" + prefetch, JMSContext.AUTO_ACKNOWLEDGE).createBrowser(queue)) {
                for (Enumeration<?> all = browser.getEnumeration(); all.hasMoreElements();) seen.add(((TextMessage) all.nextElement()).getText());
            }
            assertEquals(List.of(numbered(25)), seen);
        }
        assertHolds(numbered(25));
    }

    @Test void noPrefetchTakesOneAtATime() {
        JMSConsumer consumer = context("jms.prefetchPolicy.all=0", JMSContext.AUTO_ACKNOWLEDGE).createConsumer(queue);
        assertNull(consumer.receive(10));
        send(queue, "a", "b");
        assertEquals("a", consumer.receiveBodyNoWait(String.class));
        assertHolds("b");
    }

    @Test void shortLivedConsumersDoNotKillWhatTheyPrefetch() {
        send(queue, numbered(15));
        for (String text : numbered(15)) {
            try (JMSContext context = context()) {
                assertEquals(text, context.createConsumer(queue).receiveBody(String.class, WAIT));
            }
        }
    }

    @Test void unacknowledgedMessageComesBackRedelivered() throws JMSException {
        send(queue, "x");
        try (JMSContext context = context(JMSContext.CLIENT_ACKNOWLEDGE)) {
            assertFalse(context.createConsumer(queue).receive(WAIT).getJMSRedelivered());
        }
        assertTrue(context().createConsumer(queue).receive(WAIT).getJMSRedelivered());
    }

    @Test void deliveryDelay() throws JMSException {
        JMSContext context = context();
        context.createProducer().setDeliveryDelay(3_600_000).send(queue, "in an hour").setDeliveryDelay(200).send(queue, "soon");
        JMSConsumer consumer = context.createConsumer(queue);
        Message got = consumer.receive(WAIT);
        assertEquals("soon", got.getBody(String.class));
        assertTrue(got.getJMSDeliveryTime() > got.getJMSTimestamp());
        assertYields(consumer);
    }

    @Test void asynchronousSendsCompleteInOrder() throws InterruptedException {
        BlockingQueue<Object> outcomes = new LinkedBlockingQueue<>();
        JMSContext context = context();
        JMSProducer producer = context.createProducer().setAsync(new CompletionListener() {
            @Override public void onCompletion(Message message) { outcomes.add(message); }
            @Override public void onException(Message message, Exception failure) { outcomes.add(failure); }
        });
        List<TextMessage> sent = List.of(numbered(5000)).stream().map(context::createTextMessage).toList();
        sent.forEach(message -> producer.send(queue, message));
        for (Message message : sent) assertSame(message, outcomes.take());
        assertHolds(numbered(5000));
    }

    @Test void transactionsCommitAndRollBack() throws JMSException {
        send(queue, "order");
        JMSContext context = context(JMSContext.SESSION_TRANSACTED);
        JMSConsumer orders = context.createConsumer(queue), invoices = context().createConsumer(topic);
        for (int attempt = 1; attempt <= 3; attempt++) {
            assertEquals(attempt, orders.receive(WAIT).getIntProperty("JMSXDeliveryCount"));
            context.createProducer().send(topic, "invoice " + attempt);
            if (attempt < 3) context.rollback();
        }
        assertYields(invoices);
        orders.close();
        context.commit();
        assertYields(invoices, "invoice 3");
        assertHolds();
    }

    @Test void temporaryDestinationsCarryReplies() throws JMSException {
        JMSContext client = context(), server = context();
        JMSConsumer requests = server.createConsumer(queue);
        TemporaryQueue temporaryQueue = client.createTemporaryQueue();
        TemporaryTopic temporaryTopic = client.createTemporaryTopic();
        for (Destination replyTo : List.of(temporaryQueue, temporaryTopic)) {
            try (JMSConsumer replies = client.createConsumer(replyTo)) {
                client.createProducer().setJMSReplyTo(replyTo).send(queue, "ping");
                Destination named = requests.receive(WAIT).getJMSReplyTo();
                assertEquals(replyTo, named);
                server.createProducer().send(named, "pong");
                assertYields(replies, "pong");
            }
        }
        client.createProducer().setJMSReplyTo(temporaryQueue).send(queue, "ping");
        Destination stale = requests.receive(WAIT).getJMSReplyTo();
        temporaryQueue.delete();
        assertThrows(InvalidDestinationRuntimeException.class, () -> server.createProducer().send(stale, "late"));
    }
}
