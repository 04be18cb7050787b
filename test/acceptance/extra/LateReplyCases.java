import javax.jms.*;

/** Replies to a requester that has gone, from a server that does not watch advisories and so cannot know. */
class LateReplyCases extends Kit {
    private static final String UNINFORMED = "jms.watchTopicAdvisories=false";

    @Case void producerForADeletedQueueIsRefusedAndTheRequestStillCommits() throws Exception {
        TemporaryQueue replies = session(AUTO).createTemporaryQueue();
        send(q, "request");
        replies.delete();
        Session s = session(UNINFORMED, TX);
        expect(s.createConsumer(q), "request");
        refused(JMSException.class, "a producer for a deleted queue", () -> s.createProducer(replies));
        s.commit();
        s.close();
        holds(q);
    }

    @Case void queueDeletedBeforeTheCommitDoesNotFailIt() throws Exception {
        TemporaryQueue replies = session(AUTO).createTemporaryQueue();
        Connection server = connect(UNINFORMED);
        Session s = session(server, TX);
        send(s, replies, "reply");
        send(s, q, "audit");
        roundTrip(server);
        replies.delete();
        s.commit();
        holds(q, "audit");
    }
}
