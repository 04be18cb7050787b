import jakarta.jms.JMSContext;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.Queue;
import org.apache.activemq.ActiveMQConnectionFactory;

/** Sends an order and receives it again, with ActiveMQ's own JMS client. */
public final class Orders {
    private Orders() {}

    public static void main(String[] args) throws JMSException {
        String address = args.length > 0 ? args[0] : "127.0.0.1:61616";
        var factory = new ActiveMQConnectionFactory("tcp://" + address);
        try (JMSContext context = factory.createContext(JMSContext.CLIENT_ACKNOWLEDGE)) {
            Queue orders = context.createQueue("orders");

            // send returns once the message is on disk.
            String order = "{\"id\": 1}";
            context.createProducer().setProperty("region", "eu").send(orders, order);
            System.out.println("sent " + order);

            Message message = context.createConsumer(orders).receive();
            System.out.println("received " + message.getBody(String.class) + " for " + message.getStringProperty("region"));
            // Acknowledge last: if the program dies before this, the message is delivered again.
            message.acknowledge();
        }
    }
}
