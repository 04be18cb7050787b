package weir;

import static org.junit.jupiter.api.Assertions.*;

import jakarta.jms.*;
import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.net.URI;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;

/** The client reaches the broker through a relay whose connections the test cuts. */
class FailoverTest extends QpidFixture {
    private final ServerSocket relay = new ServerSocket(0, 8, InetAddress.getLoopbackAddress());
    private final List<Socket> sockets = new CopyOnWriteArrayList<>();

    private interface Work { void run() throws IOException; }

    FailoverTest() throws IOException {
        URI broker = URI.create("amqp://" + ADDRESS);
        untilClosed(() -> {
            while (true) {
                Socket near = relay.accept(), far = new Socket(broker.getHost(), broker.getPort());
                sockets.addAll(List.of(near, far));
                untilClosed(() -> near.getInputStream().transferTo(far.getOutputStream()));
                untilClosed(() -> far.getInputStream().transferTo(near.getOutputStream()));
            }
        });
    }

    private static void untilClosed(Work work) {
        Thread thread = new Thread(() -> {
            try {
                work.run();
            } catch (IOException closed) {
                // That is how the relay's threads end.
            }
        });
        thread.setDaemon(true);
        thread.start();
    }

    @AfterEach void closeRelay() throws IOException { relay.close(); }

    private void cut() throws IOException {
        for (Socket socket : sockets) socket.close();
    }

    private JMSContext failover(int mode) {
        return connect("failover:(amqp://127.0.0.1:" + relay.getLocalPort() + ")?jms.clientID=" + name, mode);
    }

    @Test void producerAndDurableConsumerResume() throws IOException {
        JMSContext context = failover(JMSContext.AUTO_ACKNOWLEDGE);
        JMSConsumer consumer = context.createDurableConsumer(topic, "audit");
        context.createProducer().send(queue, "before");
        cut();
        send(topic, "during");
        context.createProducer().send(queue, "after");
        assertYields(consumer, "during");
        assertHolds("before", "after");
    }

    @Test void transactionThatWasCutRollsBack() throws IOException {
        JMSContext context = failover(JMSContext.SESSION_TRANSACTED);
        context.createProducer().send(queue, "lost");
        cut();
        try (JMSContext sameConnection = context.createContext(JMSContext.AUTO_ACKNOWLEDGE)) {
            sameConnection.createProducer().send(queue, "reconnected");
        }
        assertThrows(TransactionRolledBackRuntimeException.class, context::commit);
        context.createProducer().send(queue, "again");
        context.commit();
        assertHolds("reconnected", "again");
    }
}
