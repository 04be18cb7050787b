import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.util.Map;
import org.apache.activemq.command.ActiveMQQueue;
import org.apache.activemq.command.ActiveMQTextMessage;
import org.apache.activemq.command.ActiveMQTopic;
import org.apache.activemq.command.MessageId;
import org.apache.activemq.filter.BooleanExpression;
import org.apache.activemq.filter.MessageEvaluationContext;
import org.apache.activemq.selector.SelectorParser;

/** Prints ActiveMQ's answer to each selector on standard input, for the sample message of rule_test.go. */
class Oracle {
    public static void main(String[] args) throws Exception {
        MessageEvaluationContext context = new MessageEvaluationContext();
        context.setMessageReference(sample());
        new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8))
            .lines().forEach(selector -> System.out.println(answer(selector, context)));
    }

    static String answer(String selector, MessageEvaluationContext context) {
        BooleanExpression parsed;
        try {
            parsed = SelectorParser.parse(selector);
        } catch (Exception refused) {
            return "bad";
        }
        try {
            return parsed.matches(context) ? "yes" : "no";
        } catch (Exception thrown) {
            return "no";
        }
    }

    static ActiveMQTextMessage sample() throws Exception {
        ActiveMQTextMessage m = new ActiveMQTextMessage();
        m.setProperties(Map.of("b", (byte) 5, "h", (short) 5, "i", 5, "l", 9007199254740993L, "f", 0.5f, "d", 5.0));
        m.setProperties(Map.of("s", "5", "flag", true, "country", "UK", "offer", "50%_off.(it's)",
            "u", "\u00e9t\u00e9", "emoji", "\ud83d\ude00"));
        m.setDestination(new ActiveMQQueue("now"));
        m.setOriginalDestination(new ActiveMQTopic("first"));
        m.setReplyTo(new ActiveMQQueue("replies"));
        m.setMessageId(new MessageId("ID:host:1:2:3"));
        m.setCorrelationId("c-1");
        m.setGroupID("g");
        m.setType("");
        m.setPersistent(true);
        m.setPriority((byte) 6);
        m.setTimestamp(1000);
        m.setBrokerInTime(2000);
        m.setText("<order><item n=\"1\">\u00e9</item><item n=\"2\"/></order>");
        return m;
    }
}
