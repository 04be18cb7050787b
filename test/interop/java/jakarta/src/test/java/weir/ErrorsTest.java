package weir;

import static org.junit.jupiter.api.Assertions.*;

import jakarta.jms.*;
import org.apache.activemq.ActiveMQConnection;
import org.apache.activemq.command.ActiveMQDestination;
import org.apache.activemq.command.ConsumerId;
import org.apache.activemq.command.ConsumerInfo;
import org.apache.activemq.command.SessionId;
import org.junit.jupiter.api.Test;

/** The broker's refusals must reach the application as the jakarta.jms types that it catches. */
class ErrorsTest extends BrokerFixture {
    @Test void clientIdInUse() throws Exception {
        connect(URL + "?jms.clientID=" + name);
        Connection second = closing(factory("").createConnection());
        assertThrows(InvalidClientIDException.class, () -> second.setClientID(name));
    }

    @Test void unknownSubscription() throws Exception {
        Session session = connect(URL + "?jms.clientID=" + name).createSession();
        assertThrows(InvalidDestinationException.class, () -> session.unsubscribe("none"));
    }

    @Test void unknownSubscriptionInTheSimplifiedApi() {
        JMSContext context = closing(factory("?jms.clientID=" + name).createContext());
        assertThrows(InvalidDestinationRuntimeException.class, () -> context.unsubscribe("none"));
    }

    /** Sent as a bare command, since createConsumer would refuse the selector before the broker sees it. */
    @Test void brokenSelector() throws Exception {
        ActiveMQConnection connection = connect(URL);
        connection.createSession();
        SessionId session = new SessionId(connection.getConnectionInfo().getConnectionId(), 1);
        ConsumerInfo info = new ConsumerInfo(new ConsumerId(session, 1));
        info.setDestination((ActiveMQDestination) queue);
        info.setSelector("n = = 1");
        assertThrows(InvalidSelectorException.class, () -> connection.syncSendPacket(info));
    }
}
