import java.lang.reflect.Method;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.HexFormat;
import java.util.Locale;
import java.util.Scanner;
import org.apache.activemq.command.ActiveMQQueue;
import org.apache.activemq.command.ActiveMQTextMessage;
import org.apache.activemq.command.BrokerId;
import org.apache.activemq.command.BrokerInfo;
import org.apache.activemq.command.ConnectionId;
import org.apache.activemq.command.ConsumerId;
import org.apache.activemq.command.ConsumerInfo;
import org.apache.activemq.command.LocalTransactionId;
import org.apache.activemq.command.MessageId;
import org.apache.activemq.command.SessionId;
import org.apache.activemq.command.WireFormatInfo;
import org.apache.activemq.openwire.OpenWireFormat;
import org.apache.activemq.openwire.OpenWireFormatFactory;
import org.apache.activemq.util.ByteSequence;

/**
 * ActiveMQ's side of a connection, with a hexadecimal frame on each line. It negotiates with the
 * first frame it is given, then prints its own offer and three commands of its own. For each later
 * frame it prints that frame written again, followed by the command's properties.
 */
public final class Peer {
  private static final HexFormat HEX = HexFormat.of();
  private static final OpenWireFormat FORMAT =
      (OpenWireFormat) new OpenWireFormatFactory().createWireFormat();

  private Peer() {}

  public static void main(String[] args) throws Exception {
    Scanner in = new Scanner(System.in, StandardCharsets.US_ASCII);
    System.out.println(write(FORMAT.getPreferedWireFormatInfo()));
    FORMAT.renegotiateWireFormat((WireFormatInfo) read(in.nextLine()));
    for (Object command : ownCommands()) {
      System.out.println(write(command));
    }
    while (in.hasNextLine()) {
      Object command = read(in.nextLine());
      System.out.println(write(command) + properties(command));
    }
  }

  /** Uses the fields that Weir skips when reading and never writes. */
  private static Object[] ownCommands() throws Exception {
    BrokerId[] path = {new BrokerId("a"), new BrokerId("b")};
    ConsumerId consumerId = new ConsumerId(new SessionId(new ConnectionId("ID:java"), 1), 2);

    ActiveMQTextMessage message = new ActiveMQTextMessage();
    message.setMessageId(new MessageId("ID:java:1:2:3"));
    message.setDestination(new ActiveMQQueue("orders"));
    message.setText("hello");
    message.setIntProperty("n", 15);
    message.setCorrelationId("\u00e9\0\ud83d\ude00");
    message.setBrokerPath(path);
    message.setCluster(path);
    message.setTargetConsumerId(consumerId);
    message.setOriginalTransactionId(new LocalTransactionId(new ConnectionId("ID:java"), 1));
    message.setArrival(1);
    message.setDroppable(true);

    ConsumerInfo consumer = new ConsumerInfo(consumerId);
    consumer.setBrokerPath(path);
    consumer.addNetworkConsumerId(consumerId);

    BrokerInfo broker = new BrokerInfo();
    broker.setPeerBrokerInfos(new BrokerInfo[] {new BrokerInfo()});
    broker.setBrokerName("java");
    return new Object[] {message, consumer, broker};
  }

  private static Object read(String line) throws Exception {
    return FORMAT.unmarshal(new ByteSequence(HEX.parseHex(line)));
  }

  private static String write(Object command) throws Exception {
    ByteSequence frame = FORMAT.marshal(command);
    return HEX.formatHex(frame.data, frame.offset, frame.offset + frame.length);
  }

  private static String properties(Object command) {
    StringBuilder out = new StringBuilder();
    for (Method getter : command.getClass().getMethods()) {
      if (getter.getParameterCount() == 0 && getter.getName().matches("(get|is)[A-Z].*")) {
        String name = getter.getName().replaceFirst("get|is", "").toLowerCase(Locale.ROOT);
        byte[] value = valueOf(getter, command).getBytes(StandardCharsets.UTF_8);
        out.append(' ').append(name).append('=').append(HEX.formatHex(value));
      }
    }
    return out.toString();
  }

  private static String valueOf(Method getter, Object command) {
    try {
      Object value = getter.invoke(command);
      if (value instanceof Object[] array) {
        return Arrays.toString(array);
      }
      return value == null ? "" : value.toString();
    } catch (ReflectiveOperationException | RuntimeException e) {
      return "failed: " + e; // some getters need a live connection
    }
  }
}
