package weir;

import static org.junit.jupiter.api.Assertions.*;

import jakarta.jms.*;
import java.util.List;
import java.util.Set;
import java.util.concurrent.*;
import java.util.stream.IntStream;
import org.apache.activemq.jms.pool.PooledConnectionFactory;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.Parameter;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.provider.EnumSource;
import org.springframework.jms.connection.CachingConnectionFactory;
import org.springframework.jms.connection.JmsTransactionManager;
import org.springframework.jms.core.JmsTemplate;
import org.springframework.jms.listener.DefaultMessageListenerContainer;
import org.springframework.jms.listener.SessionAwareMessageListener;
import org.springframework.transaction.support.TransactionTemplate;

/** JmsTemplate and the listener container, over each kind of connection factory that applications give them. */
@ParameterizedClass
@EnumSource(SpringTest.Connections.class)
class SpringTest extends BrokerFixture {
    enum Connections { UNCACHED, CACHING, POOLED }

    @Parameter Connections connections;

    private ConnectionFactory connections(String options) {
        return switch (connections) {
            case UNCACHED -> factory(options);
            case CACHING -> {
                CachingConnectionFactory caching = new CachingConnectionFactory(factory(options));
                // A cached consumer would sit on its prefetched messages, whatever the broker.
                caching.setCacheConsumers(false);
                closing(caching::destroy);
                yield caching;
            }
            case POOLED -> {
                PooledConnectionFactory pooled = new PooledConnectionFactory();
                pooled.setConnectionFactory(factory(options));
                closing(pooled::stop);
                yield pooled;
            }
        };
    }

    private JmsTemplate template() {
        JmsTemplate template = new JmsTemplate(connections(""));
        template.setReceiveTimeout(WAIT);
        return template;
    }

    private DefaultMessageListenerContainer container(String options, Destination from, SessionAwareMessageListener<Message> listener) {
        DefaultMessageListenerContainer container = new DefaultMessageListenerContainer();
        container.setConnectionFactory(connections(options));
        container.setDestination(from);
        container.setMessageListener(listener);
        container.setReceiveTimeout(100);
        container.setErrorHandler(thrownOnPurpose -> { });
        closing(container::shutdown);
        return container;
    }

    private static void start(DefaultMessageListenerContainer container) throws Exception {
        container.afterPropertiesSet();
        container.start();
        eventually("the container's consumer", container::isRegisteredWithDestination);
    }

    private void sendMarked(JmsTemplate template, String text, String correlationId) {
        template.convertAndSend(queue, text, message -> {
            message.setJMSCorrelationID(correlationId);
            return message;
        });
    }

    @Test void templateSendsAndReceivesInOrder() throws Exception {
        JmsTemplate template = template();
        for (int i = 0; i < 20; i++) template.convertAndSend(queue, "m" + i);
        for (int i = 0; i < 20; i++) {
            Message message = template.receive(queue);
            assertEquals("m" + i, text(message));
            assertFalse(message.getJMSRedelivered(), "merely prefetched messages count as redelivered");
        }
        assertHolds(queue);
    }

    @Test void receiveSelectedLeavesTheRest() throws Exception {
        JmsTemplate template = template();
        for (String text : List.of("a", "b", "c")) sendMarked(template, text, text);
        assertEquals("b", text(template.receiveSelected(queue, "JMSCorrelationID = 'b'")));
        assertHolds(queue, "a", "c");
    }

    @Test void sendAndReceiveGetsEachReply() throws Exception {
        start(container("", queue, (request, session) -> {
            try (MessageProducer producer = session.createProducer(request.getJMSReplyTo())) {
                producer.send(session.createTextMessage("re " + text(request)));
            }
        }));
        JmsTemplate template = template();
        for (int i = 0; i < 10; i++) {
            String request = "m" + i;
            assertEquals("re " + request, text(template.sendAndReceive(queue, session -> session.createTextMessage(request))));
        }
    }

    @Test void transactionManagerRollsBackAndCommits() throws Exception {
        JmsTemplate template = template();
        TransactionTemplate transaction = new TransactionTemplate(new JmsTransactionManager(template.getConnectionFactory()));
        transaction.executeWithoutResult(status -> {
            template.convertAndSend(queue, "rolled back");
            status.setRollbackOnly();
        });
        transaction.executeWithoutResult(status -> template.convertAndSend(queue, "committed"));
        assertHolds(queue, "committed");
    }

    @Test void failingListenerIsRetriedAndThenDeadLettered() throws Exception {
        assertDeadLetters(DefaultMessageListenerContainer.CACHE_CONSUMER);
    }

    /** Each attempt has a new consumer, so only the broker can keep the count. */
    @Test void attemptsAreCountedWithoutACachedConsumer() throws Exception {
        assertDeadLetters(DefaultMessageListenerContainer.CACHE_SESSION);
    }

    private void assertDeadLetters(int cacheLevel) throws Exception {
        JmsTemplate template = template();
        List<Integer> attempts = new CopyOnWriteArrayList<>();
        DefaultMessageListenerContainer container = container(TWO_RETRIES, queue, (message, session) -> {
            try (MessageProducer producer = session.createProducer(session.createQueue(name + ".out"))) {
                producer.send(session.createTextMessage(text(message)));
            }
            if (!text(message).equals("poison")) return;
            attempts.add(message.getIntProperty("JMSXDeliveryCount"));
            throw new IllegalArgumentException("no such customer");
        });
        container.setSessionTransacted(true);
        container.setCacheLevel(cacheLevel);
        for (String text : List.of("poison", "good")) sendMarked(template, text, name);
        container.afterPropertiesSet();
        container.start();

        assertEquals("poison", text(template.receiveSelected("ActiveMQ.DLQ", "JMSCorrelationID = '" + name + "'")));
        assertEquals("good", template.receiveAndConvert(name + ".out"));
        container.shutdown();
        assertEquals(List.of(1, 2, 3), attempts);
        assertHolds(queue);
    }

    @Test void concurrentListenersShareTheWorkAndSeeEachMessageOnce() throws Exception {
        List<String> sent = IntStream.range(100, 300).mapToObj(String::valueOf).toList();
        List<String> seen = new CopyOnWriteArrayList<>();
        Set<Thread> workers = ConcurrentHashMap.newKeySet();
        CountDownLatch allBusy = new CountDownLatch(4);
        DefaultMessageListenerContainer container = container("?jms.prefetchPolicy.all=5", queue, (message, session) -> {
            if (workers.add(Thread.currentThread())) allBusy.countDown();
            assertDoesNotThrow(() -> allBusy.await(WAIT, TimeUnit.MILLISECONDS));
            seen.add(text(message));
        });
        container.setConcurrency("4-4");
        container.setSessionTransacted(true);
        start(container);
        send(queue, sent.toArray(String[]::new));

        eventually("every message", () -> seen.size() >= sent.size());
        container.shutdown();
        assertEquals(4, workers.size());
        assertEquals(sent, seen.stream().sorted().toList());
        assertHolds(queue);
    }

    @Test void durableListenerGetsWhatItMissed() throws Exception {
        String identity = "?jms.clientID=" + name;
        try (JMSContext context = factory(identity).createContext()) {
            context.createDurableConsumer(topic, "sub");
        }
        JmsTemplate template = template();
        template.convertAndSend(topic, "missed");
        BlockingQueue<String> seen = new LinkedBlockingQueue<>();
        DefaultMessageListenerContainer container = container(identity, topic, (message, session) -> seen.add(text(message)));
        container.setDurableSubscriptionName("sub");
        start(container);
        template.convertAndSend(topic, "live");
        assertEquals("missed", seen.poll(WAIT, TimeUnit.MILLISECONDS));
        assertEquals("live", seen.poll(WAIT, TimeUnit.MILLISECONDS));
    }
}
