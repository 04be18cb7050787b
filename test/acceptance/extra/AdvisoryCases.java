import java.util.*;
import javax.jms.*;
import javax.jms.Queue;
import org.apache.activemq.ActiveMQConnection;
import org.apache.activemq.advisory.*;
import org.apache.activemq.command.*;
import javax.jms.Message;

/** The advisory topics that monitoring code listens to, and the life of temporary destinations. */
class AdvisoryCases extends Kit {
    private static <T> T carried(Class<T> type, Message m) { return as(type, ((ActiveMQMessage) m).getDataStructure()); }

    /** Skips the advisories of other cases. */
    private static void awaitAdvisory(MessageConsumer c, java.util.function.Predicate<DataStructure> wanted) throws JMSException {
        DataStructure seen;
        do {
            seen = carried(DataStructure.class, take(c));
        } while (!wanted.test(seen));
    }

    @Case void producerAdvisoriesCountTheProducers() throws Exception {
        MessageConsumer advisories = consumer(AdvisorySupport.getProducerAdvisoryTopic(q));
        MessageProducer p = session(AUTO).createProducer(q);
        Message added = take(advisories);
        eq(q, carried(ProducerInfo.class, added).getDestination(), "destination");
        eq(1, added.getIntProperty("producerCount"), "producerCount");
        p.close();
        Message removed = take(advisories);
        carried(RemoveInfo.class, removed);
        eq(0, removed.getIntProperty("producerCount"), "producerCount");
    }

    @Case void existingConsumersAndProducersAreReplayedToALateListener() throws Exception {
        consumer(t, "n = 1");
        session(AUTO).createProducer(t);
        MessageConsumer consumers = consumer(AdvisorySupport.getConsumerAdvisoryTopic(t));
        eq("n = 1", carried(ConsumerInfo.class, take(consumers)).getSelector(), "selector");
        quiet(consumers);
        eq(t, carried(ProducerInfo.class, take(consumer(AdvisorySupport.getProducerAdvisoryTopic(t)))).getDestination(), "destination");
    }

    @Case void consumerEventSourceSeesAClientDie() throws Exception {
        List<Integer> counts = new java.util.concurrent.CopyOnWriteArrayList<>();
        ConsumerEventSource source = new ConsumerEventSource(connect(), q);
        source.setConsumerListener(event -> counts.add(event.getConsumerCount()));
        source.start();
        consumer(q);
        ActiveMQConnection dying = connect();
        session(dying, AUTO).createConsumer(q);
        cut(dying);
        eventually("three events", () -> counts.size() == 3);
        eq(List.of(1, 2, 1), counts, "consumer counts");
    }

    @Case void wildcardListenerHearsOfConsumersOnEveryMatchingQueue() throws Exception {
        MessageConsumer advisories = consumer(new ActiveMQTopic("ActiveMQ.Advisory.Consumer.Queue." + name + ".>"));
        for (Queue queue : List.of(queue("a"), queue("b.c"))) {
            consumer(queue);
            eq(queue, carried(ConsumerInfo.class, take(advisories)).getDestination(), "destination");
        }
    }

    @Case void connectionAdvisoriesTellOfOldNewAndClosedWithoutPasswords() throws Exception {
        identified();
        MessageConsumer advisories = consumer(AdvisorySupport.getConnectionAdvisoryTopic());
        awaitAdvisory(advisories, d -> d instanceof ConnectionInfo info && name.equals(info.getClientId()));
        ActiveMQConnection later = connect("jms.clientID=" + name + ".later&jms.userName=u&jms.password=secret");
        ConnectionId id = later.getConnectionInfo().getConnectionId();
        awaitAdvisory(advisories, d -> {
            if (!(d instanceof ConnectionInfo info) || !id.equals(info.getConnectionId())) return false;
            check(!"secret".equals(info.getPassword()), "the advisory carries the password");
            return true;
        });
        later.close();
        awaitAdvisory(advisories, d -> d instanceof RemoveInfo info && id.equals(info.getObjectId()));
    }

    @Case void temporaryTopicDoesNotKeepMessagesForALateSubscriber() throws Exception {
        Session s = session(AUTO);
        Topic temporary = s.createTemporaryTopic();
        send(temporary, "early");
        MessageConsumer c = s.createConsumer(temporary);
        send(temporary, "late");
        expectOnly(c, "late");
    }

    @Case void temporaryQueueOutlivesItsSessionButNotItsConnection() throws Exception {
        Connection c = connect();
        Session s = session(c, AUTO);
        Queue temporary = s.createTemporaryQueue();
        s.close();
        send(temporary, "m");
        expect(session(c, AUTO).createConsumer(temporary), "m");
        c.close();
        refused(JMSException.class, "a send after the owner closed", () -> send(temporary, "late"));
    }

    @Case(broker = "extra-restart") void temporaryQueueDoesNotSurviveAKill() throws Exception {
        Queue temporary = session(AUTO).createTemporaryQueue();
        send(temporary, "m");
        crash();
        refused(JMSException.class, "a send to a temporary queue from before the kill", () -> send(temporary, "late"));
    }

    @Case(broker = "extra-restart") void destroyedQueueStaysEmptyAfterAKill() throws Exception {
        fill(q, 3);
        connect().destroyDestination((ActiveMQQueue) q);
        crash();
        holds(q);
    }
}
