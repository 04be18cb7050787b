import javax.jms.*;
import javax.transaction.xa.*;
import org.apache.activemq.ActiveMQXAConnection;
import org.apache.activemq.ActiveMQXAConnectionFactory;

/** The less travelled paths of a transaction manager. */
class XaBranchCases extends Kit {
    @Case void suspendedBranchResumesAfterAnotherCommits() throws Exception {
        XASession s = xaSession();
        XAResource r = s.getXAResource();
        r.start(xid("outer"), XAResource.TMNOFLAGS);
        send(s, q, "outer 1");
        r.end(xid("outer"), XAResource.TMSUSPEND);
        branch(s, xid("inner"), () -> send(s, q, "inner")).commit(xid("inner"), true);
        holds(q, "inner");
        r.start(xid("outer"), XAResource.TMRESUME);
        send(s, q, "outer 2");
        r.end(xid("outer"), XAResource.TMSUCCESS);
        r.commit(xid("outer"), true);
        holds(q, "outer 1", "outer 2");
    }

    @Case void emptyBranchVotesReadOnlyAndIsGone() throws Exception {
        XAResource r = branch(xaSession(), xid("a"), () -> { });
        eq(XAResource.XA_RDONLY, r.prepare(xid("a")), "vote");
        check(!inDoubt(r, xid("a")), "recover lists a read-only branch");
    }

    @Case void failedBranchRollsBackWithoutPrepare() throws Exception {
        XASession s = xaSession();
        XAResource r = s.getXAResource();
        r.start(xid("a"), XAResource.TMNOFLAGS);
        send(s, q, "m");
        r.end(xid("a"), XAResource.TMFAIL);
        r.rollback(xid("a"));
        holds(q);
    }

    @Case void twoPhaseCommitWithoutPrepareIsAProtocolError() throws Exception {
        XASession s = xaSession();
        XAResource r = branch(s, xid("a"), () -> send(s, q, "m"));
        eq(XAException.XAER_PROTO, refused(XAException.class, "commit", () -> r.commit(xid("a"), false)).errorCode, "error code");
        holds(q);
    }

    @Case void repeatedCommitIsNotaAndDeliversOnce() throws Exception {
        XASession s = xaSession();
        XAResource r = branch(s, xid("a"), () -> send(s, q, "m"));
        r.prepare(xid("a"));
        r.commit(xid("a"), false);
        eq(XAException.XAER_NOTA, refused(XAException.class, "a second commit", () -> r.commit(xid("a"), false)).errorCode, "error code");
        holds(q, "m");
    }

    @Case void forgettingAnUnknownBranchIsNota() throws Exception {
        XASession s = xaSession();
        eq(XAException.XAER_NOTA, refused(XAException.class, "forget", () -> s.getXAResource().forget(xid("none"))).errorCode, "error code");
        branch(s, xid("a"), () -> send(s, q, "m")).commit(xid("a"), true);
        holds(q, "m");
    }

    @Case void receiveStaysInItsBranchAfterTheConsumerCloses() throws Exception {
        send(q, "taken", "left");
        XASession s = xaSession();
        XAResource r = branch(s, xid("a"), () -> {
            MessageConsumer c = s.createConsumer(q);
            expect(c, "taken");
            c.close();
        });
        r.prepare(xid("a"));
        r.commit(xid("a"), false);
        holds(q, "left");
    }

    @Case void preparedReceiveStaysLockedWhenItsConnectionDies() throws Exception {
        send(q, "m");
        ActiveMQXAConnection c = xaConnection("");
        XASession s = c.createXASession();
        MessageConsumer in = s.createConsumer(q);
        branch(s, xid("a"), () -> expect(in, "m")).prepare(xid("a"));
        cut(c);
        MessageConsumer waiting = consumer(q);
        quiet(waiting);
        xaSession().getXAResource().rollback(xid("a"));
        expectOnly(waiting, "m");
    }

    @Case(broker = "extra-restart") void preparedPublishReachesADurableAfterAKill() throws Exception {
        session(identified(), AUTO).createDurableSubscriber(t, "sub");
        XASession s = xaSession();
        branch(s, xid("a"), () -> send(s, t, "m")).prepare(xid("a"));
        crash();
        MessageConsumer c = session(identified(), AUTO).createDurableSubscriber(t, "sub");
        quiet(c);
        xaSession().getXAResource().commit(xid("a"), false);
        expectOnly(c, "m");
    }

    @Case(broker = "extra-restart") void failoverClientCommitsItsPreparedBranchOnceAfterAKill() throws Exception {
        XAConnection c = started(new ActiveMQXAConnectionFactory(failoverUrl(broker.port, "maxReconnectAttempts=300")).createXAConnection());
        XASession s = c.createXASession();
        XAResource r = branch(s, xid("a"), () -> send(s, q, "m"));
        r.prepare(xid("a"));
        crash();
        r.commit(xid("a"), false);
        c.close();
        holds(q, "m");
    }
}
