import javax.jms.*;

/** Acknowledgements whose range has holes: messages that expired, were recovered or were given up on. */
class RangeAckCases extends Kit {
    private static final int LIFE = 1000;

    /** Has "0" and "2" outlive "1", which expires in the consumer's buffer. */
    private void expireTheMiddle(Destination d) throws Exception {
        send(d, "0");
        send(d, "1", DeliveryMode.PERSISTENT, 4, LIFE, m -> { });
        send(d, "2");
        Thread.sleep(LIFE + 100);
    }

    @Case void clientAckSpansAnExpiredMessageAfterRecover() throws Exception {
        Session s = session(RETRY_AT_ONCE, CLIENT);
        MessageConsumer c = s.createConsumer(q);
        expireTheMiddle(q);
        expect(c, "0", "2");
        s.recover();
        expect(c, "0", "2").acknowledge();
        s.close();
        holds(q);
    }

    @Case void dupsOkDurableSpansAnExpiredMessage() throws Exception {
        Session s = session(identified(), DUPS_OK);
        MessageConsumer c = s.createDurableSubscriber(t, "sub");
        expireTheMiddle(t);
        expectOnly(c, "0", "2");
        c.close();
        quiet(s.createDurableSubscriber(t, "sub"));
    }

    @Case void ackAfterRecoverCoversOnlyWhatWasReceivedAgain() throws Exception {
        fill(q, 6);
        Connection connection = connect(RETRY_AT_ONCE);
        Session s = session(connection, CLIENT);
        MessageConsumer c = s.createConsumer(q);
        take(c, 4);
        s.recover();
        expect(c, "0", "1").acknowledge();
        connection.close();
        holds(q, range(2, 6));
    }

    @Case void poisonTakesTheWholeBatchAndNothingBehindIt() throws Exception {
        fill(q, 5, this::tag);
        Session s = session(RETRY_AT_ONCE + "&jms.redeliveryPolicy.maximumRedeliveries=1", TX);
        MessageConsumer c = s.createConsumer(q);
        for (int attempt = 0; attempt < 2; attempt++) {
            expect(c, range(0, 3));
            s.rollback();
        }
        expect(c, "3", "4");
        s.commit();
        expectOnly(deadLetters(), range(0, 3));
    }

    @Case void clientAckFromBeforeAFailoverLosesNothing() throws Exception {
        fill(q, 6);
        Relay relay = relay();
        Connection connection = started(open(failoverUrl(relay.port, "")));
        MessageConsumer c = session(connection, CLIENT).createConsumer(q);
        Message old = expect(c, "0", "1");
        eventually("the rest in the buffer", () -> buffered(c) == 4);
        relay.cut();
        eventually("all six again", () -> buffered(c) == 6);
        old.acknowledge();
        expect(c, range(0, 6)).acknowledge();
        connection.close();
        holds(q);
    }
}
