package weir;

import static org.junit.jupiter.api.Assertions.*;
import static weir.OldClient.*;

import java.util.ArrayList;
import java.util.Collections;
import java.util.Enumeration;
import java.util.List;
import javax.jms.*;
import org.apache.activemq.command.ActiveMQQueue;
import org.apache.activemq.command.ActiveMQTopic;
import org.junit.jupiter.api.*;

/** Everyday JMS, in the commands and acknowledgements that the 5.8.0 client sends. */
class OldClientTest {
    private final String name = "OldClient." + System.nanoTime();
    private final Queue queue = new ActiveMQQueue(name);
    private final List<Connection> connections = new ArrayList<>();

    private Session session(String url, int mode) throws JMSException {
        Connection connection = connect(url);
        connections.add(connection);
        return connection.createSession(mode == Session.SESSION_TRANSACTED, mode);
    }

    private Session session() throws JMSException { return session(URL, Session.AUTO_ACKNOWLEDGE); }

    private void send(Destination destination, String... texts) throws JMSException {
        Session session = session();
        MessageProducer producer = session.createProducer(destination);
        for (String text : texts) {
            Message message = session.createTextMessage(text);
            message.setJMSCorrelationID(name);
            producer.send(message);
        }
    }

    @AfterEach void closeAll() throws JMSException {
        for (Connection connection : connections) connection.close();
        connections.clear();
    }

    @Test void mapAndPropertiesKeepTheirTypes() throws Exception {
        Session session = session();
        MapMessage sent = session.createMapMessage();
        sent.setDouble("value", 1.5);
        sent.setLongProperty("n", 5);
        session.createProducer(queue).send(sent);
        MapMessage got = assertInstanceOf(MapMessage.class, session.createConsumer(queue, "n = 5").receive(WAIT));
        assertEquals(1.5, got.getObject("value"));
        assertEquals(5L, got.getObjectProperty("n"));
        assertEquals(sent.getJMSMessageID(), got.getJMSMessageID());
    }

    @Test void unacknowledgedMessageReturns() throws Exception {
        send(queue, "acknowledged", "not acknowledged");
        MessageConsumer consumer = session(URL, Session.CLIENT_ACKNOWLEDGE).createConsumer(queue);
        consumer.receive(WAIT).acknowledge();
        assertEquals("not acknowledged", take(consumer));
        // Closing only the connection leaves JMSRedelivered unset on ActiveMQ with this client.
        consumer.close();
        Message again = session().createConsumer(queue).receive(WAIT);
        assertEquals("not acknowledged", assertInstanceOf(TextMessage.class, again).getText());
        assertTrue(again.getJMSRedelivered());
    }

    @Test void rollbacksEndInTheDeadLetterQueue() throws Exception {
        send(queue, "poison", "good");
        Session session = session(URL + "?jms.redeliveryPolicy.maximumRedeliveries=1&jms.redeliveryPolicy.initialRedeliveryDelay=0",
                Session.SESSION_TRANSACTED);
        MessageConsumer consumer = session.createConsumer(queue);
        for (int attempt = 0; attempt < 2; attempt++) {
            assertEquals("poison", take(consumer));
            session.rollback();
        }
        assertEquals("good", take(consumer));
        session.commit();
        assertEquals("poison", take(session().createConsumer(new ActiveMQQueue("ActiveMQ.DLQ"), "JMSCorrelationID = '" + name + "'")));
    }

    @Test void durableSubscriberGetsWhatItMissed() throws Exception {
        Topic topic = new ActiveMQTopic(name);
        String url = URL + "?jms.clientID=" + name;
        session(url, Session.AUTO_ACKNOWLEDGE).createDurableSubscriber(topic, "sub");
        closeAll();
        send(topic, "missed");
        assertEquals("missed", take(session(url, Session.AUTO_ACKNOWLEDGE).createDurableSubscriber(topic, "sub")));
    }

    @Test void failoverClientGetsAReplyOnATemporaryQueue() throws Exception {
        Session server = session(), client = session("failover:(" + URL + ")?maxReconnectAttempts=3", Session.AUTO_ACKNOWLEDGE);
        Queue replies = client.createTemporaryQueue();
        Message request = client.createTextMessage("ping");
        request.setJMSReplyTo(replies);
        client.createProducer(queue).send(request);
        server.createProducer(server.createConsumer(queue).receive(WAIT).getJMSReplyTo()).send(server.createTextMessage("pong"));
        assertEquals("pong", take(client.createConsumer(replies)));
    }

    @Test void browsingLeavesMessagesForAPullConsumer() throws Exception {
        send(queue, "a", "b");
        Enumeration<?> browsed = session().createBrowser(queue).getEnumeration();
        assertEquals(2, Collections.list(browsed).size());
        MessageConsumer consumer = session(URL + "?jms.prefetchPolicy.all=0", Session.AUTO_ACKNOWLEDGE).createConsumer(queue);
        assertEquals("a", take(consumer));
        assertEquals("b", take(consumer));
        assertNull(consumer.receive(QUIET));
    }

    @Test void clientIdInUseIsRefused() throws Exception {
        String url = URL + "?jms.clientID=" + name;
        session(url, Session.AUTO_ACKNOWLEDGE);
        assertThrows(InvalidClientIDException.class, () -> connect(url));
    }
}
