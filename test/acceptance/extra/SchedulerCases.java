import java.util.*;
import javax.jms.*;
import javax.jms.Queue;
import org.apache.activemq.command.ActiveMQMessage;
import org.apache.activemq.command.ActiveMQQueue;
import org.apache.activemq.command.ActiveMQTopic;

/** Schedules in their less common forms, and the topic that manages them. */
class SchedulerCases extends Kit {
    private static final Topic MANAGEMENT = new ActiveMQTopic("ActiveMQ.Scheduler.Management");
    private static final long DAY = 86_400_000;

    private static Edit delay(long millis) { return m -> m.setLongProperty("AMQ_SCHEDULED_DELAY", millis); }

    private void manage(String action, Edit edit) throws Exception {
        send(MANAGEMENT, "", m -> {
            m.setStringProperty("AMQ_SCHEDULER_ACTION", action);
            edit.on(m);
        });
    }

    private void schedule(String text, Edit edit) throws Exception {
        send(q, text, m -> {
            tag(m);
            edit.on(m);
        });
    }

    /** Browses the scheduler, which must list exactly these of this case's jobs. Returns their job ids. */
    private Map<String, String> jobs(Edit range, String... texts) throws Exception {
        Session s = session(AUTO);
        Queue replies = s.createTemporaryQueue();
        MessageConsumer c = s.createConsumer(replies, "origin = '" + name + "'");
        manage("BROWSE", m -> {
            m.setJMSReplyTo(replies);
            range.on(m);
        });
        Map<String, String> ids = new HashMap<>();
        for (int i = 0; i < texts.length; i++) {
            Message job = take(c);
            ids.put(text(job), job.getStringProperty("scheduledJobId"));
        }
        sameItems(List.of(texts), ids.keySet(), "jobs");
        quiet(c);
        return ids;
    }

    private static Edit between(long from, long to) {
        return m -> {
            m.setStringProperty("ACTION_START_TIME", "" + from);
            m.setStringProperty("ACTION_END_TIME", "" + to);
        };
    }

    @Case void schedulePropertiesMayBeStrings() throws Exception {
        MessageConsumer c = consumer(q);
        send(q, "tomorrow", m -> m.setStringProperty("AMQ_SCHEDULED_DELAY", "" + DAY));
        send(q, "tick", m -> {
            m.setStringProperty("AMQ_SCHEDULED_DELAY", "100");
            m.setStringProperty("AMQ_SCHEDULED_PERIOD", "200");
            m.setStringProperty("AMQ_SCHEDULED_REPEAT", "1");
        });
        expectOnly(c, "tick", "tick");
    }

    @Case void zeroDelayIsDelivered() throws Exception {
        send(q, "m", delay(0));
        holds(q, "m");
    }

    @Case void cronWaitsForItsTime() throws Exception {
        int farMonth = java.time.LocalDate.now().plusMonths(6).getMonthValue();
        schedule("in half a year", m -> m.setStringProperty("AMQ_SCHEDULED_CRON", "0 3 1 " + farMonth + " *"));
        jobs(m -> { }, "in half a year");
        holds(q);
    }

    @Case void malformedCronIsRefused() throws Exception {
        // setStringProperty would refuse it before the broker sees it.
        Edit malformed = m -> ((ActiveMQMessage) m).setProperty("AMQ_SCHEDULED_CRON", "often");
        refused(JMSException.class, "a malformed cron entry", () -> send(q, "bad", malformed));
        send(q, "good");
        holds(q, "good");
    }

    @Case void delayedMessageFansOutWhenItIsDue() throws Exception {
        Topic virtual = new ActiveMQTopic("VirtualTopic." + name);
        MessageConsumer a = consumer(new ActiveMQQueue("Consumer.A.VirtualTopic." + name));
        MessageConsumer b = consumer(new ActiveMQQueue("Consumer.B.VirtualTopic." + name));
        send(virtual, "tomorrow", delay(DAY));
        send(virtual, "soon", delay(300));
        expectOnly(a, "soon");
        expectOnly(b, "soon");
    }

    @Case void subscriberThatJoinsDuringTheDelayGetsTheMessage() throws Exception {
        Session s = session(AUTO);
        send(t, "m", delay(3000));
        expectOnly(s.createConsumer(t), "m");
    }

    @Case void timeToLiveStartsWhenTheDelayEnds() throws Exception {
        MessageConsumer c = consumer(q);
        Message sent = send(q, "m", DeliveryMode.PERSISTENT, 4, 2500, delay(3000));
        check(expect(c, "m").getJMSExpiration() > sent.getJMSExpiration(), "JMSExpiration did not move");
    }

    @Case void nonPersistentMessagesAreDelayedToo() throws Exception {
        send(q, "tomorrow", DeliveryMode.NON_PERSISTENT, 4, 0, delay(DAY));
        send(q, "soon", DeliveryMode.NON_PERSISTENT, 4, 0, delay(200));
        holds(q, "soon");
    }

    @Case void browserDoesNotShowWhatIsNotDue() throws Exception {
        send(q, "tomorrow", delay(DAY));
        send(q, "now");
        eq(List.of("now"), browse(session(AUTO), q, null), "browsed");
    }

    @Case void managementListsJobsAndRemovesOne() throws Exception {
        schedule("keep", delay(DAY));
        schedule("cancel", delay(DAY));
        String id = jobs(m -> { }, "keep", "cancel").get("cancel");
        manage("REMOVE", m -> m.setStringProperty("scheduledJobId", id));
        jobs(m -> { }, "keep");
        holds(q);
    }

    /** No other case schedules 20 to 40 days ahead. */
    @Case void managementListsAndRemovesByDueTime() throws Exception {
        schedule("inside", delay(30 * DAY));
        schedule("outside", delay(50 * DAY));
        Edit range = between(now() + 20 * DAY, now() + 40 * DAY);
        jobs(range, "inside");
        manage("REMOVEALL", range);
        jobs(m -> { }, "outside");
    }

    @Case void removingAJobEndsItsRepeats() throws Exception {
        MessageConsumer c = consumer(q);
        send(q, "tick", m -> {
            m.setLongProperty("AMQ_SCHEDULED_PERIOD", 200);
            m.setIntProperty("AMQ_SCHEDULED_REPEAT", 1000);
        });
        String id = expect(c, "tick", "tick", "tick").getStringProperty("scheduledJobId");
        manage("REMOVE", m -> m.setStringProperty("scheduledJobId", id));
        eventually("the ticks to end", () -> c.receive(1500) == null);
    }
}
