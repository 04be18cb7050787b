package weir;

import static org.junit.jupiter.api.Assertions.*;

import jakarta.jms.*;
import java.util.List;
import java.util.Set;
import org.junit.jupiter.api.Test;

class TopicTest extends QpidFixture {
    private void assertShare(JMSConsumer first, JMSConsumer second) {
        send(topic, "a", "b");
        assertEquals(Set.of("a", "b"), Set.of(first.receiveBody(String.class, WAIT), second.receiveBody(String.class, WAIT)));
        for (JMSConsumer consumer : List.of(first, second)) {
            assertYields(consumer);
            consumer.close();
        }
    }

    @Test void clientIdHasOneConnection() {
        JMSContext first = named();
        assertThrows(InvalidClientIDRuntimeException.class, this::named);
        first.close();
        assertEquals(name, named().getClientID());
    }

    @Test void noLocal() {
        JMSContext context = context();
        JMSConsumer consumer = context.createConsumer(topic, null, true);
        context.createProducer().send(topic, "mine");
        send(topic, "theirs");
        assertYields(consumer, "theirs");
    }

    @Test void durableSubscriptionCollectsUntilUnsubscribed() {
        try (JMSContext context = named()) {
            context.createDurableConsumer(topic, "audit", "JMSPriority = 4", false).close();
        }
        send(topic, "while away");
        JMSContext context = named();
        try (JMSConsumer consumer = context.createDurableConsumer(topic, "audit", "JMSPriority = 4", false)) {
            assertYields(consumer, "while away");
        }
        context.unsubscribe("audit");
        assertThrows(InvalidDestinationRuntimeException.class, () -> context.unsubscribe("audit"));
    }

    @Test void sharedSubscriptionEndsWithItsLastConsumer() {
        assertShare(context().createSharedConsumer(topic, name), context().createSharedConsumer(topic, name));
        send(topic, "unheard");
        assertYields(context().createSharedConsumer(topic, name));
    }

    @Test void sharedDurableSubscriptionSpansConnections() {
        assertShare(context().createSharedDurableConsumer(topic, name), context().createSharedDurableConsumer(topic, name));
        send(topic, "while away");
        try (JMSConsumer consumer = context().createSharedDurableConsumer(topic, name)) {
            assertThrows(JMSRuntimeException.class, () -> context().unsubscribe(name));
            assertThrows(JMSRuntimeException.class, () -> context().createSharedDurableConsumer(topic, name, "other = 1"));
            assertYields(consumer, "while away");
        }
        context().unsubscribe(name);
        assertThrows(InvalidDestinationRuntimeException.class, () -> context().unsubscribe(name));
    }

    @Test void clientIdScopesASharedSubscription() {
        JMSContext context = named();
        JMSConsumer global = context().createSharedDurableConsumer(topic, name);
        assertShare(context.createSharedDurableConsumer(topic, name), context.createSharedDurableConsumer(topic, name));
        context.unsubscribe(name);
        assertYields(global, "a", "b");
    }
}
