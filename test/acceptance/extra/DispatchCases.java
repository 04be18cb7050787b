import java.util.*;
import javax.jms.*;
import javax.jms.Queue;
import org.apache.activemq.command.ActiveMQQueue;

/** Who gets which message when queue features are combined. */
class DispatchCases extends Kit {
    private static Edit group(String id) { return m -> m.setStringProperty("JMSXGroupID", id); }
    private Queue with(String options) { return queue("q?" + options); }

    @Case void selectorSeesItsMatchesByPriority() throws Exception {
        for (int priority : new int[] {2, 7, 0, 9, 4, 5}) {
            send(q, "p" + priority, DeliveryMode.PERSISTENT, priority, 0, m -> m.setBooleanProperty("odd", priority % 2 == 1));
        }
        expectOnly(consumer(q, "odd"), "p9", "p7", "p5");
        holds(q, "p4", "p2", "p0");
    }

    @Case(broker = "extra-restart") void priorityOrderSurvivesAKill() throws Exception {
        for (String text : List.of("1a", "8a", "4a", "8b")) send(q, text, DeliveryMode.PERSISTENT, text.charAt(0) - '0', 0, m -> { });
        crash();
        for (String text : List.of("4b", "8c")) send(q, text, DeliveryMode.PERSISTENT, text.charAt(0) - '0', 0, m -> { });
        holds(q, "8a", "8b", "8c", "4a", "4b", "1a");
    }

    @Case(broker = "extra-restart") void onlyPersistentMessagesSurviveAKill() throws Exception {
        send(q, "volatile", DeliveryMode.NON_PERSISTENT, 4, 0, m -> { });
        send(q, "persistent");
        crash();
        holds(q, "persistent");
    }

    @Case void stalledGroupDoesNotHoldUpAnotherBehindADeepBacklog() throws Exception {
        MessageConsumer stalled = session(prefetch(1), CLIENT).createConsumer(q);
        fill(q, 5000, group("slow"));
        settlesAt(1, stalled);
        send(q, "other", group("quick"));
        MessageConsumer free = consumer(q);
        expectOnly(free, "other");
        stalled.close();
        expectOnly(free, range(0, 5000));
    }

    @Case void newOwnerOfAGroupIsToldSo() throws Exception {
        for (String text : range(0, 2)) send(q, text, group("g"));
        MessageConsumer first = consumer(q);
        check(expect(first, "0").getBooleanProperty("JMSXGroupFirstForConsumer"), "the first message is not marked");
        check(!expect(first, "1").getBooleanProperty("JMSXGroupFirstForConsumer"), "the second message is marked");
        first.close();
        MessageConsumer second = consumer(q);
        send(q, "2", group("g"));
        check(expect(second, "2").getBooleanProperty("JMSXGroupFirstForConsumer"), "the new owner's first message is not marked");
    }

    @Case void exclusiveConsumerWithASelectorLeavesTheRestWaiting() throws Exception {
        MessageConsumer exclusive = consumer(with("consumer.exclusive=true"), "n = 1"), other = consumer(q);
        fill(q, 3);
        expectOnly(exclusive, "1");
        quiet(other);
        exclusive.close();
        expectOnly(other, "0", "2");
    }

    @Case void exclusiveConsumerTakesOverFromAnOrdinaryOne() throws Exception {
        MessageConsumer ordinary = consumer(q);
        send(q, "before");
        expect(ordinary, "before");
        MessageConsumer exclusive = consumer(with("consumer.exclusive=true"));
        fill(q, 4);
        expectOnly(exclusive, range(0, 4));
        quiet(ordinary);
    }

    @Case void browserIsNotShutOutByAnExclusiveConsumer() throws Exception {
        consumer(with("consumer.exclusive=true"), "n = 99");
        fill(q, 3);
        eq(List.of(range(0, 3)), browse(session(AUTO), q, null), "browsed");
    }

    @Case void wildcardAndCompositeBrowsersListEveryQueue() throws Exception {
        send(queue("in.a"), "a1", "a2");
        send(queue("in.b"), "b1");
        send(queue("out"), "elsewhere");
        Session s = session(AUTO);
        sameItems(List.of("a1", "a2", "b1"), browse(s, queue("in.*"), null), "wildcard");
        sameItems(List.of("b1", "elsewhere"), browse(s, new ActiveMQQueue(name + ".in.b," + name + ".out"), null), "composite");
        holds(queue("in.a"), "a1", "a2");
    }

    @Case void wildcardConsumerReturnsUnacknowledgedMessagesToTheirQueues() throws Exception {
        send(queue("in.a"), "a");
        send(queue("in.b"), "b");
        Connection c = connect();
        take(session(c, CLIENT).createConsumer(queue("in.*")), 2);
        c.close();
        holds(queue("in.a"), "a");
        holds(queue("in.b"), "b");
    }

    /** JMS promises no order between the two modes, and ActiveMQ keeps none. */
    @Case void mixedDeliveryModesEachKeepTheirOrder() throws Exception {
        MessageConsumer c = consumer(q);
        for (int i = 0; i < 100; i++) send(q, "" + i, i % 3 == 0 ? DeliveryMode.PERSISTENT : DeliveryMode.NON_PERSISTENT, 4, 0, m -> { });
        List<String> got = take(c, 100);
        sameItems(List.of(range(0, 100)), got, "messages");
        for (boolean persistent : new boolean[] {true, false}) {
            List<Integer> order = got.stream().map(Integer::valueOf).filter(i -> (i % 3 == 0) == persistent).toList();
            eq(order.stream().sorted().toList(), order, "order of one mode");
        }
    }

    @Case void largeNonPersistentBacklogIsKeptInOrder() throws Exception {
        Connection c = connect();
        Session s = session(c, AUTO);
        MessageProducer p = s.createProducer(q);
        p.setDeliveryMode(DeliveryMode.NON_PERSISTENT);
        for (String text : range(0, 25_000)) p.send(s.createTextMessage(text));
        c.close();
        holds(q, range(0, 25_000));
    }

    @Case void lateCommitIsDeliveredAfterLaterSends() throws Exception {
        MessageConsumer c = consumer(q);
        Connection slow = connect();
        Session s = session(slow, TX);
        send(s, q, "sent first");
        roundTrip(slow);
        send(q, "committed first");
        expect(c, "committed first");
        s.commit();
        expectOnly(c, "sent first");
    }

    @Case(broker = "extra-restart") void emptyHeadersStayEmptyAcrossAKill() throws Exception {
        send(q, "m", m -> {
            m.setJMSCorrelationID("");
            m.setJMSType("");
            m.setStringProperty("empty", "");
            m.setStringProperty("nothing", null);
        });
        crash();
        Message m = expect(consumer(q, "JMSCorrelationID = '' AND JMSType IS NOT NULL AND empty = '' AND nothing IS NULL"), "m");
        eq("", m.getJMSCorrelationID(), "JMSCorrelationID");
        eq("", m.getJMSType(), "JMSType");
    }

    @Case void messageCanBePickedByItsId() throws Exception {
        send(q, "a");
        String id = send(q, "b", m -> { }).getJMSMessageID();
        expectOnly(consumer(q, "JMSMessageID = '" + id + "'"), "b");
        holds(q, "a");
    }

    @Case void namesKeepCaseSpacesAndOtherAlphabets() throws Exception {
        List<String> names = List.of("Orders", "orders", "new orders", "заказы/订单", "a:b");
        for (String suffix : names) send(queue(suffix), suffix);
        Session s = session(AUTO);
        for (String suffix : names) eq(queue(suffix), expect(s.createConsumer(queue(suffix)), suffix).getJMSDestination(), "JMSDestination");
    }
}
