import java.util.*;
import java.util.concurrent.*;
import java.util.concurrent.atomic.*;
import javax.jms.*;
import javax.transaction.xa.*;

/** What an application server does: a connection consumer whose sessions each run in an XA branch. */
class ContainerCases extends Kit {
    private final List<String> committed = new CopyOnWriteArrayList<>();

    @Case void rolledBackMessagesAreRetriedAndOneThatAlwaysFailsIsDeadLettered() throws Exception {
        XAConnection connection = xaConnection("jms.nonBlockingRedelivery=true&jms.redeliveryPolicy.maximumRedeliveries=2&" + RETRY_AT_ONCE);
        fill(q, 10, this::tag);
        // The pool is asked on the thread that reads replies, so it must not wait for one.
        Deque<ServerSession> pool = new ConcurrentLinkedDeque<>();
        for (int i = 0; i < 20; i++) pool.add(worker(connection.createXASession(), xid("" + i)));
        ConnectionConsumer consumer = connection.createConnectionConsumer(q, null, pool::remove, 1);
        eventually("nine commits", () -> committed.size() == 9);
        expectOnly(deadLetters(), "7");
        sameItems(List.of("0", "1", "2", "3", "4", "5", "6", "8", "9"), committed, "committed messages");
        consumer.close();
        connection.close();
        holds(q);
    }

    /** Serves one message. "7" always fails, and "5" the first time. */
    private ServerSession worker(XASession session, Xid xid) throws JMSException {
        AtomicReference<Message> received = new AtomicReference<>();
        session.setMessageListener(received::set);
        return new ServerSession() {
            @Override public Session getSession() { return session; }

            @Override public void start() {
                background(() -> {
                    XAResource resource = branch(session, xid, session::run);
                    String text = text(received.get());
                    if (text.equals("7") || text.equals("5") && !received.get().getJMSRedelivered()) {
                        resource.rollback(xid);
                        return;
                    }
                    resource.prepare(xid);
                    resource.commit(xid, false);
                    committed.add(text);
                });
            }
        };
    }
}
