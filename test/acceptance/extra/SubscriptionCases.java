import java.util.*;
import javax.jms.*;
import javax.jms.Queue;
import org.apache.activemq.ActiveMQConnection;
import org.apache.activemq.command.ActiveMQQueue;
import org.apache.activemq.command.ActiveMQTopic;

/** Topic subscriptions combined with wildcards, priorities, expiry and dead letters. */
class SubscriptionCases extends Kit {
    private MessageConsumer durable(Topic topic) throws JMSException { return session(identified(), AUTO).createDurableSubscriber(topic, "sub"); }

    private void subscribeAndLeave(Topic topic) throws JMSException {
        Connection c = identified();
        session(c, AUTO).createDurableSubscriber(topic, "sub");
        c.close();
    }

    @Case(broker = "extra-restart") void wildcardDurableSpansOldAndNewTopicsAcrossAKill() throws Exception {
        subscribeAndLeave(topic("price.>"));
        send(topic("price.oil"), "oil");
        send(topic("stock.oil"), "elsewhere");
        crash();
        send(topic("price.oil"), "more oil");
        send(topic("price.gas"), "gas");
        expectOnlyInAnyOrder(durable(topic("price.>")), "oil", "more oil", "gas");
    }

    @Case(broker = "extra-restart") void unsubscribeSurvivesAKill() throws Exception {
        subscribeAndLeave(t);
        send(t, "before");
        session(identified(), AUTO).unsubscribe("sub");
        crash();
        send(t, "after");
        quiet(durable(t));
    }

    @Case void durableOnACompositeOfTopics() throws Exception {
        Topic both = new ActiveMQTopic(name + ".a," + name + ".b");
        subscribeAndLeave(both);
        send(topic("a"), "a");
        send(topic("b"), "b");
        expectOnlyInAnyOrder(durable(both), "a", "b");
    }

    @Case void offlineDurableKeepsNonPersistentMessages() throws Exception {
        subscribeAndLeave(t);
        send(t, "volatile", DeliveryMode.NON_PERSISTENT, 4, 0, m -> { });
        expectOnly(durable(t), "volatile");
    }

    @Case void offlineDurableBacklogIsDeliveredByPriority() throws Exception {
        subscribeAndLeave(t);
        for (int priority : new int[] {1, 9, 4}) send(t, "p" + priority, DeliveryMode.PERSISTENT, priority, 0, m -> { });
        expectOnly(durable(t), "p9", "p4", "p1");
    }

    @Case void messageExpiresWhileTheDurableIsOffline() throws Exception {
        subscribeAndLeave(t);
        send(t, "stale", DeliveryMode.PERSISTENT, 4, 1000, this::tag);
        send(t, "fresh");
        expect(deadLetters(), "stale");
        expectOnly(session(identified("jms.consumerExpiryCheckEnabled=false"), AUTO).createDurableSubscriber(t, "sub"), "fresh");
    }

    @Case void poisonOnOneDurableLeavesTheOtherItsCopy() throws Exception {
        subscribeAndLeave(t);
        Session s = session("jms.clientID=" + name + ".failing&jms.redeliveryPolicy.maximumRedeliveries=0", TX);
        MessageConsumer failing = s.createDurableSubscriber(t, "sub");
        send(t, "poison", this::tag);
        expect(failing, "poison");
        s.rollback();
        expectOnly(deadLetters(), "poison");
        MessageConsumer other = durable(t);
        deliveryCount(1, expect(other, "poison"));
        quiet(failing);
    }

    @Case void poisonOnAPlainSubscriberFreesItsWindow() throws Exception {
        Session s = session(prefetch(1) + "&jms.redeliveryPolicy.maximumRedeliveries=0", TX);
        MessageConsumer c = s.createConsumer(t);
        send(t, "poison", "good");
        expect(c, "poison");
        s.rollback();
        expectOnly(c, "good");
    }

    @Case void durableWithoutAClientIdAndUnknownUnsubscribeAreRefused() throws Exception {
        Session s = session(identified(), AUTO);
        refused(InvalidDestinationException.class, "removing an unknown subscription", () -> s.unsubscribe("none"));
        refused(JMSException.class, "a durable subscriber without a client id", () -> session(AUTO).createDurableSubscriber(t, "sub"));
    }

    @Case void virtualTopicQueuesMayBeWildcardsAndFilterForThemselves() throws Exception {
        MessageConsumer all = consumer(new ActiveMQQueue("Consumer.A.VirtualTopic." + name + ".>"));
        Queue named = new ActiveMQQueue("Consumer.B.VirtualTopic." + name + ".eu");
        MessageConsumer large = consumer(named, "n > 0");
        fill(new ActiveMQTopic("VirtualTopic." + name + ".eu"), 2);
        expectOnly(all, "0", "1");
        expectOnly(large, "1");
        holds(named, "0");
    }

    @Case void virtualTopicCopiesFollowTheTransaction() throws Exception {
        Topic virtual = new ActiveMQTopic("VirtualTopic." + name);
        MessageConsumer c = consumer(new ActiveMQQueue("Consumer.A.VirtualTopic." + name));
        Session s = session(TX);
        send(s, virtual, "rolled back");
        s.rollback();
        send(s, virtual, "committed");
        quiet(c);
        s.commit();
        expectOnly(c, "committed");
    }

    @Case void deadLetterCanBeSentBackAndDieAgain() throws Exception {
        ActiveMQConnection c = connect("jms.redeliveryPolicy.maximumRedeliveries=0");
        Session s = session(c, TX), repair = session(AUTO);
        MessageConsumer worker = s.createConsumer(q), dlq = deadLetters();
        send(q, "poison", this::tag);
        expect(worker, "poison");
        s.rollback();
        repair.createProducer(q).send(expect(dlq, "poison"));
        expect(worker, "poison");
        s.rollback();
        expectOnly(dlq, "poison");
    }
}
