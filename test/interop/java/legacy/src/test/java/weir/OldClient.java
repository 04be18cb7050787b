package weir;

import static org.junit.jupiter.api.Assertions.assertInstanceOf;

import java.util.Objects;
import javax.jms.*;
import org.apache.activemq.ActiveMQConnectionFactory;

/** Connections made by ActiveMQ's 5.8.0 client. */
final class OldClient {
    static final String URL = "tcp://" + Objects.requireNonNull(System.getProperty("broker.address"), "set -Dbroker.address=HOST:PORT");
    /** How long to wait for something that must happen, and for something that must not. */
    static final int WAIT = 20_000, QUIET = 300;

    private OldClient() { }

    static Connection connect(String url) throws JMSException {
        Connection connection = new ActiveMQConnectionFactory(url).createConnection();
        connection.start();
        return connection;
    }

    static String take(MessageConsumer consumer) throws JMSException {
        return assertInstanceOf(TextMessage.class, consumer.receive(WAIT)).getText();
    }
}
