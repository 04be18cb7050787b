import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.ObjectInputStream;
import java.io.ObjectOutputStream;
import java.io.Serializable;
import java.net.URLDecoder;
import java.net.URLEncoder;
import java.util.Base64;
import java.util.Enumeration;
import java.util.HashMap;
import java.util.Locale;
import java.util.Map;
import java.util.StringJoiner;
import javax.jms.BytesMessage;
import javax.jms.Connection;
import javax.jms.DeliveryMode;
import javax.jms.MapMessage;
import javax.jms.Message;
import javax.jms.MessageEOFException;
import javax.jms.ObjectMessage;
import javax.jms.Queue;
import javax.jms.Session;
import javax.jms.StreamMessage;
import javax.jms.TextMessage;
import org.apache.activemq.ActiveMQConnectionFactory;
import org.apache.activemq.command.ActiveMQDestination;

/** Sends or receives the notes of matrix_test.go with ActiveMQ's client. Arguments: URL_OPTIONS HOST:PORT send|receive. */
public final class OpenWireDoor {
    private OpenWireDoor() {}

    public static void main(String[] args) throws Exception {
        Connection connection = new ActiveMQConnectionFactory("tcp://" + args[1] + args[0]).createConnection();
        try {
            connection.start();
            Session session = connection.createSession(false, Session.AUTO_ACKNOWLEDGE);
            for (String line : new String(System.in.readAllBytes(), UTF_8).split("\n")) {
                Map<String, String> note = new HashMap<>();
                for (String pair : line.split("&")) {
                    String[] parts = pair.split("=", 2);
                    note.put(parts[0], URLDecoder.decode(parts[1], UTF_8));
                }
                Queue queue = session.createQueue(note.get("queue"));
                if (args[2].equals("send")) {
                    session.createProducer(queue).send(compose(session, note), DeliveryMode.PERSISTENT,
                            Integer.parseInt(note.get("priority")), Long.parseLong(note.get("ttl")));
                } else {
                    StringJoiner out = new StringJoiner("&");
                    describe(session.createConsumer(queue).receive(30_000))
                            .forEach((key, value) -> out.add(key + "=" + URLEncoder.encode(String.valueOf(value), UTF_8)));
                    System.out.println(out);
                }
            }
        } finally {
            connection.close();
        }
    }

    private static Message compose(Session session, Map<String, String> note) throws Exception {
        Message message = switch (note.get("kind")) {
            case "text" -> session.createTextMessage(note.get("body"));
            case "bytes" -> session.createBytesMessage();
            case "map" -> session.createMapMessage();
            case "stream" -> session.createStreamMessage();
            case "object" -> session.createObjectMessage((Serializable) new ObjectInputStream(
                    new ByteArrayInputStream(Base64.getDecoder().decode(note.get("body")))).readObject());
            default -> session.createMessage();
        };
        if (message instanceof BytesMessage bytes) {
            bytes.writeBytes(Base64.getDecoder().decode(note.get("body")));
        }
        for (int i = 0; note.containsKey("entry." + i); i++) {
            ((StreamMessage) message).writeObject(parse(note.get("entry." + i)));
        }
        for (String key : note.keySet()) {
            String name = key.substring(key.indexOf('.') + 1);
            if (key.startsWith("property.")) {
                message.setObjectProperty(name, parse(note.get(key)));
            } else if (key.startsWith("entry.") && message instanceof MapMessage map) {
                map.setObject(name, parse(note.get(key)));
            }
        }
        message.setJMSCorrelationID(note.get("correlation-id"));
        message.setJMSType(note.get("type"));
        message.setJMSReplyTo(ActiveMQDestination.createDestination(note.get("reply-to"), ActiveMQDestination.QUEUE_TYPE));
        message.setStringProperty("JMSXGroupID", note.get("group"));
        return message;
    }

    private static Map<String, Object> describe(Message message) throws Exception {
        Map<String, Object> note = new HashMap<>();
        note.put("queue", ((Queue) message.getJMSDestination()).getQueueName());
        note.put("correlation-id", message.getJMSCorrelationID());
        note.put("type", message.getJMSType());
        note.put("reply-to", message.getJMSReplyTo());
        note.put("group", message.getStringProperty("JMSXGroupID"));
        note.put("priority", message.getJMSPriority());
        note.put("persistent", message.getJMSDeliveryMode() == DeliveryMode.PERSISTENT);
        note.put("expires", message.getJMSExpiration());
        for (Enumeration<?> names = message.getPropertyNames(); names.hasMoreElements();) {
            String name = (String) names.nextElement();
            if (!name.startsWith("JMSXGroup")) {
                note.put("property." + name, spell(message.getObjectProperty(name)));
            }
        }
        note.put("kind", describeBody(message, note));
        return note;
    }

    /** Adds the body to the note, and returns its kind. */
    private static String describeBody(Message message, Map<String, Object> note) throws Exception {
        if (message instanceof TextMessage text) {
            note.put("body", text.getText());
            return "text";
        }
        if (message instanceof BytesMessage bytes) {
            byte[] body = new byte[(int) bytes.getBodyLength()];
            bytes.readBytes(body);
            note.put("body", Base64.getEncoder().encodeToString(body));
            return "bytes";
        }
        if (message instanceof ObjectMessage object) {
            ByteArrayOutputStream body = new ByteArrayOutputStream();
            try (ObjectOutputStream out = new ObjectOutputStream(body)) {
                out.writeObject(object.getObject());
                out.reset(); // as the client does
            }
            note.put("body", Base64.getEncoder().encodeToString(body.toByteArray()));
            return "object";
        }
        if (message instanceof MapMessage map) {
            for (Enumeration<?> names = map.getMapNames(); names.hasMoreElements();) {
                String name = (String) names.nextElement();
                note.put("entry." + name, spell(map.getObject(name)));
            }
            return "map";
        }
        if (message instanceof StreamMessage stream) {
            try {
                for (int i = 0; ; i++) {
                    note.put("entry." + i, spell(stream.readObject()));
                }
            } catch (MessageEOFException end) {
                return "stream";
            }
        }
        return "none";
    }

    private static Object parse(String typed) {
        String[] parts = typed.split(":", 2);
        String text = parts[1];
        return switch (parts[0]) {
            case "boolean" -> Boolean.valueOf(text);
            case "byte" -> Byte.valueOf(text);
            case "short" -> Short.valueOf(text);
            case "int" -> Integer.valueOf(text);
            case "long" -> Long.valueOf(text);
            case "float" -> Float.valueOf(text);
            case "double" -> Double.valueOf(text);
            case "char" -> Character.valueOf(text.charAt(0));
            case "bytes" -> Base64.getDecoder().decode(text);
            case "null" -> null;
            default -> text;
        };
    }

    private static String spell(Object value) {
        if (value == null) {
            return "null:";
        }
        if (value instanceof byte[] bytes) {
            return "bytes:" + Base64.getEncoder().encodeToString(bytes);
        }
        String type = value.getClass().getSimpleName().toLowerCase(Locale.ROOT);
        return Map.of("integer", "int", "character", "char").getOrDefault(type, type) + ":" + value;
    }
}
