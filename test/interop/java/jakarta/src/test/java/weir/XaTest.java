package weir;

import static org.junit.jupiter.api.Assertions.*;

import jakarta.jms.*;
import java.nio.charset.StandardCharsets;
import java.util.List;
import java.util.UUID;
import javax.transaction.xa.*;
import org.apache.activemq.ActiveMQXAConnectionFactory;
import org.apache.activemq.command.XATransactionId;
import org.junit.jupiter.api.Test;

/** Two-phase commit. */
class XaTest extends BrokerFixture {
    private final XATransactionId xid = new XATransactionId();

    XaTest() {
        xid.setFormatId(1);
        xid.setGlobalTransactionId(UUID.randomUUID().toString().getBytes(StandardCharsets.US_ASCII));
        xid.setBranchQualifier(new byte[] {1});
    }

    private XAConnection xaConnection() throws JMSException {
        XAConnection connection = closing(new ActiveMQXAConnectionFactory(URL).createXAConnection());
        connection.start();
        return connection;
    }

    @Test void anotherConnectionRecoversAndCommits() throws Exception {
        XAConnection first = xaConnection();
        XASession session = first.createXASession();
        XAResource resource = session.getXAResource();
        resource.start(xid, XAResource.TMNOFLAGS);
        session.createProducer(queue).send(session.createTextMessage("m"));
        resource.end(xid, XAResource.TMSUCCESS);
        assertEquals(XAResource.XA_OK, resource.prepare(xid));
        first.close();
        assertHolds(queue);

        XAResource recovering = xaConnection().createXASession().getXAResource();
        assertTrue(List.of(recovering.recover(XAResource.TMSTARTRSCAN)).contains(xid));
        recovering.commit(xid, false);
        assertHolds(queue, "m");
    }

    @Test void rollbackReturnsWhatWasReceived() throws Exception {
        send(queue, "m");
        try (XASession session = xaConnection().createXASession()) {
            XAResource resource = session.getXAResource();
            resource.start(xid, XAResource.TMNOFLAGS);
            assertEquals("m", text(session.createConsumer(queue).receive(WAIT)));
            resource.end(xid, XAResource.TMSUCCESS);
            resource.prepare(xid);
            resource.rollback(xid);
        }
        assertHolds(queue, "m");
    }

    @Test void unknownBranchIsNota() throws Exception {
        XAResource resource = xaConnection().createXASession().getXAResource();
        assertEquals(XAException.XAER_NOTA, assertThrows(XAException.class, () -> resource.commit(xid, false)).errorCode);
    }
}
