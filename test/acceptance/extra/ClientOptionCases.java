import java.util.*;
import javax.jms.*;
import javax.jms.Queue;
import java.util.concurrent.Future;
import org.apache.activemq.ActiveMQConnection;

/** Client options that change what the broker is sent. */
class ClientOptionCases extends Kit {
    @Case void prefetchZeroInATransactionRollsBackAndCommits() throws Exception {
        fill(q, 3);
        Session s = session(prefetch(0) + "&" + RETRY_AT_ONCE, TX);
        MessageConsumer c = s.createConsumer(q);
        expect(c, "0", "1");
        s.rollback();
        deliveryCount(2, expect(c, "0", "1"));
        s.commit();
        holds(q, "2");
    }

    @Case void prefetchZeroOnATopicPullsOneAtATime() throws Exception {
        MessageConsumer c = session(prefetch(0), AUTO).createConsumer(t);
        fill(t, 3);
        settlesAt(0, c);
        expectOnly(c, range(0, 3));
    }

    @Case void prefetchZeroDurablePullsItsBacklog() throws Exception {
        MessageConsumer c = session(identified(prefetch(0)), AUTO).createDurableSubscriber(t, "sub");
        fill(t, 3);
        expectOnly(c, range(0, 3));
    }

    @Case void prefetchZeroBrowserListsEverything() throws Exception {
        fill(q, 5);
        eq(List.of(range(0, 5)), browse(session(prefetch(0), AUTO), q, null), "browsed");
    }

    @Case void prefetchZeroSkipsWhatHasExpired() throws Exception {
        send(q, "stale", DeliveryMode.NON_PERSISTENT, 4, 100, m -> { });
        send(q, "fresh");
        Thread.sleep(200);
        expectOnly(session(prefetch(0), AUTO).createConsumer(q), "fresh");
    }

    @Case(broker = "extra-restart") void prefetchZeroReceiveIsWokenAfterAKill() throws Exception {
        ActiveMQConnection connection = failover(prefetch(0));
        MessageConsumer c = session(connection, AUTO).createConsumer(q);
        Future<?> receiving = background(() -> eq("m", text(c.receive()), "text"));
        Thread.sleep(QUIET);
        crash();
        send(q, "m");
        await(receiving, "the blocked receive");
    }

    @Case void optimizeAcknowledgeFlushesItsLastAcksOnClose() throws Exception {
        fill(q, 10);
        Connection c = connect("jms.optimizeAcknowledge=true&" + prefetch(100));
        expect(session(c, AUTO).createConsumer(q), range(0, 7));
        c.close();
        holds(q, range(7, 10));
    }

    @Case void nonBlockingRedeliveryLetsLaterMessagesCommitFirst() throws Exception {
        send(q, "retried", "a", "b");
        Connection connection = connect("jms.nonBlockingRedelivery=true&jms.redeliveryPolicy.initialRedeliveryDelay=1000");
        Session s = session(connection, TX);
        MessageConsumer c = s.createConsumer(q);
        expect(c, "retried");
        s.rollback();
        List<String> committed = new ArrayList<>();
        while (committed.size() < 3) {
            committed.add(text(take(c)));
            s.commit();
        }
        sameItems(List.of("a", "b", "retried"), committed, "committed");
        connection.close();
        holds(q);
    }

    @Case void nonBlockingRedeliveryKeepsWhatWasStillToBeRetried() throws Exception {
        send(q, "retried", "a");
        Connection connection = connect("jms.nonBlockingRedelivery=true&jms.redeliveryPolicy.initialRedeliveryDelay=600000");
        Session s = session(connection, TX);
        MessageConsumer c = s.createConsumer(q);
        expect(c, "retried");
        s.rollback();
        expect(c, "a");
        s.commit();
        connection.close();
        holds(q, "retried");
    }

    @Case void transactedIndividualAckPassesThePrefetch() throws Exception {
        fill(q, 30);
        Connection connection = connect("jms.transactedIndividualAck=true&" + prefetch(4));
        Session s = session(connection, TX);
        expect(s.createConsumer(q), range(0, 25));
        s.commit();
        connection.close();
        holds(q, range(25, 30));
    }

    @Case void clientSidePriorityAcksOutOfDispatchOrder() throws Exception {
        Connection connection = connect("jms.messagePrioritySupported=true");
        MessageConsumer c = session(connection, AUTO).createConsumer(q);
        send(q, "low", DeliveryMode.PERSISTENT, 1, 0, m -> { });
        send(q, "high", DeliveryMode.PERSISTENT, 9, 0, m -> { });
        settlesAt(2, c);
        expect(c, "high");
        connection.close();
        holds(q, "low");
    }

    @Case void replyWorksWithoutWatchingAdvisories() throws Exception {
        Session s = session("jms.watchTopicAdvisories=false", AUTO);
        Queue replies = s.createTemporaryQueue();
        send(replies, "m");
        expectOnly(s.createConsumer(replies), "m");
    }

    /** A pool keeps one connection and one anonymous producer, and makes a consumer for each call. */
    @Case void consumerPerReceiveOnAPooledConnectionKeepsOrderAndCounts() throws Exception {
        fill(q, 60);
        Session s = session(AUTO);
        for (String text : range(0, 60)) {
            MessageConsumer c = s.createConsumer(q);
            deliveryCount(1, expect(c, text));
            c.close();
        }
        holds(q);
    }

    @Case void oneFailoverProducerMayMixTransactionOutcomesAndDestinations() throws Exception {
        Session s = session(failover(""), TX);
        MessageProducer p = s.createProducer(null);
        Message reused = s.createTextMessage("m");
        p.send(q, reused);
        s.rollback();
        p.send(q, reused);
        p.send(queue("other"), reused);
        p.send(q, reused);
        s.commit();
        holds(q, "m", "m");
        holds(queue("other"), "m");
    }

    @Case void failoverClientGetsEachPartOfACompositeSend() throws Exception {
        Session s = session(failover(""), AUTO);
        MessageConsumer a = s.createConsumer(queue("a")), b = s.createConsumer(queue("b"));
        send(s, queue("a," + name + ".b"), "m");
        expectOnly(a, "m");
        expectOnly(b, "m");
    }
}
