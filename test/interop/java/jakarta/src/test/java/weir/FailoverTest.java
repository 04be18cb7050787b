package weir;

import static org.junit.jupiter.api.Assertions.*;

import jakarta.jms.*;
import java.net.Socket;
import org.apache.activemq.ActiveMQConnection;
import org.junit.jupiter.api.Test;

/** A failover: client whose socket breaks. */
class FailoverTest extends BrokerFixture {
    private static final String FAILOVER = "failover:(" + URL + ")?initialReconnectDelay=20&maxReconnectAttempts=10";

    private static void cut(ActiveMQConnection connection) throws Exception {
        Socket old = connection.getTransport().narrow(Socket.class);
        old.close();
        eventually("a new socket", () -> {
            Socket current = connection.getTransport().narrow(Socket.class);
            return current != null && current != old;
        });
    }

    @Test void consumersAndProducersCarryOn() throws Exception {
        ActiveMQConnection connection = connect(FAILOVER + "&jms.clientID=" + name);
        Session session = connection.createSession();
        MessageConsumer fromQueue = session.createConsumer(queue), durable = session.createDurableConsumer(topic, "sub");
        MessageProducer producer = session.createProducer(null);
        cut(connection);
        producer.send(queue, session.createTextMessage("queued"));
        producer.send(topic, session.createTextMessage("published"));
        assertEquals("queued", text(fromQueue.receive(WAIT)));
        assertEquals("published", text(durable.receive(WAIT)));
    }

    @Test void openTransactionCommitsOnce() throws Exception {
        ActiveMQConnection connection = connect(FAILOVER);
        Session session = connection.createSession(Session.SESSION_TRANSACTED);
        MessageProducer producer = session.createProducer(queue);
        producer.send(session.createTextMessage("before"));
        cut(connection);
        producer.send(session.createTextMessage("after"));
        session.commit();
        assertHolds(queue, "before", "after");
    }
}
