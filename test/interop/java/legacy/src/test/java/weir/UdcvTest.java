package weir;

import static org.junit.jupiter.api.Assertions.*;
import static weir.OldClient.*;

import java.util.Collections;
import java.util.List;
import javax.jms.*;
import org.apache.activemq.ActiveMQConnection;
import org.apache.activemq.ActiveMQConnectionFactory;
import org.junit.jupiter.api.*;

/** uDCV's sender. The halves are separate tests so that the broker can be killed between them. */
@TestMethodOrder(MethodOrderer.OrderAnnotation.class)
class UdcvTest {
    private static final List<String> QUEUES = List.of("asset", "perf", "event");
    private static final int[] BATCH_SIZES = {1, 200, 1, 17};

    private static String batch(String queue, int records) {
        return "[" + String.join(",", Collections.nCopies(records, "{\"scene\":\"机房 1\",\"id\":\"" + queue + "\"}")) + "]";
    }

    @Test @Order(1) void sendEachBatchOnAConnectionOfItsOwn() throws Exception {
        for (String queue : QUEUES) {
            for (int records : BATCH_SIZES) {
                Connection connection = new ActiveMQConnectionFactory(
                        ActiveMQConnection.DEFAULT_USER, ActiveMQConnection.DEFAULT_PASSWORD, URL).createConnection();
                Session session = connection.createSession(false, Session.AUTO_ACKNOWLEDGE);
                MessageProducer producer = session.createProducer(session.createQueue(queue));
                connection.start();
                producer.send(session.createTextMessage(batch(queue, records)));
                assertEquals(9, ((ActiveMQConnection) connection).getProtocolVersion());
                producer.close();
                session.close();
                connection.close();
            }
        }
    }

    @Test @Order(2) void receiveEveryBatchUnchanged() throws Exception {
        Connection connection = connect(URL);
        Session session = connection.createSession(false, Session.AUTO_ACKNOWLEDGE);
        for (String queue : QUEUES) {
            MessageConsumer consumer = session.createConsumer(session.createQueue(queue));
            for (int records : BATCH_SIZES) assertEquals(batch(queue, records), take(consumer));
            assertNull(consumer.receive(QUIET));
        }
        connection.close();
    }
}
