package broker_test

import (
	"fmt"
	"slices"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/weirmq/weir/internal/broker"
)

func failing() error { return errInjected }

func TestNothingIsConfirmedOrDeliveredBeforeItsCommit(t *testing.T) {
	run(t, broker.Options{}, func(r *rig) {
		c := r.receive(from(orders), 10)
		release := r.store.hold("Commit")
		defer release()
		original, resent, mark := newOutcome(), newOutcome(), broker.Mark{Source: "p", Sequence: 1}
		r.ok(r.Send(text(orders, "a"), mark, nil, original.done))
		synctest.Wait()
		r.ok(r.Send(text(orders, "a"), mark, nil, resent.done))
		r.equal("unconfirmed, and delivered", []any{original.pending(), resent.pending(), len(c.inbox)}, []any{true, true, 0})
		release()
		r.ok(original.wait())
		r.ok(resent.wait())
		r.equal("delivered", c.drain(), []string{"a"})
	})
}

func TestFailedCommitConfirmsNothingAndStopsTheBroker(t *testing.T) {
	run(t, broker.Options{}, func(r *rig) {
		r.send(orders, "kept")
		c := r.receive(from(orders), 10)
		c.want("kept")
		r.store.before("Commit", failing)
		r.fails(r.trySend(text(orders, "unknown")), broker.ErrOutcomeUnknown)
		<-r.broker.Stopped()
		r.equal("delivered after the failure", len(c.inbox), 0)
		r.fails(r.trySend(text(orders, "late")), broker.ErrOutcomeUnknown)
		r.fails(r.broker.Close(), errInjected)
		r.restart()
		r.equal("after a restart", r.drain(from(orders)), []string{"kept"})
	})
}

func TestRejectionIsAnsweredWhenTheStoreFails(t *testing.T) {
	run(t, broker.Options{}, func(r *rig) {
		r.send(orders, "a")
		c, rejected := r.receive(from(orders), 1), newOutcome()
		d := c.want("a")
		r.store.before("Scan", failing)
		r.ok(c.Settle(only(d, broker.Reject), rejected.done))
		r.fails(rejected.wait(), broker.ErrOutcomeUnknown)
	})
}

func TestFailedReadLeavesNoMessageClaimedByARepair(t *testing.T) {
	run(t, broker.Options{}, func(r *rig) {
		r.send(orders, "a")
		scans := 0
		r.store.before("Scan", func() error {
			if scans++; scans > 1 { // the first lists what to claim
				return errInjected
			}
			return nil
		})
		_, err := r.Purge(r.Context(), broker.Repair{Selection: all(orders)})
		r.fails(err, errInjected)
		r.fails(r.broker.Close(), errInjected)
		r.restart()
		r.equal("after a restart", r.drain(from(orders)), []string{"a"})
	})
}

func TestCloseWaitsForARepairThatReadsTheStore(t *testing.T) {
	run(t, broker.Options{}, func(r *rig) {
		r.send(orders, "a")
		release := func() {}
		r.store.before("Scan", func() error {
			release = r.store.hold("Scan")
			return nil
		})
		purged := inBackground(func() error {
			_, err := r.Purge(r.Context(), broker.Repair{Selection: all(orders)})
			return err
		})
		synctest.Wait()
		closed := inBackground(r.broker.Close)
		waited := closed.pending()
		release()
		r.fails(purged.wait(), broker.ErrStopped)
		r.ok(closed.wait())
		r.equal("Close waited", waited, true)
	})
}

func TestCloseWhileDelaysAreBeingReleased(t *testing.T) {
	run(t, broker.Options{}, func(r *rig) {
		synctest.Wait()
		closing := r.broker
		r.store.before("Delays", func() error {
			<-closing.Stopped()
			return nil
		})
		r.send(orders, "a", broker.PropertyRepeat, int32(2))
		synctest.Wait()
		r.ok(inBackground(closing.Close).wait())
		r.restart()
		r.equal("after a restart", r.drain(from(orders)), []string{"a", "a", "a"})
	})
}

func TestCloseUnderLoadKeepsExactlyWhatItConfirmed(t *testing.T) {
	run(t, broker.Options{}, func(r *rig) {
		var senders sync.WaitGroup
		confirmed, busy := make([][]string, 6), make(chan struct{})
		for i := range confirmed {
			s := r.connect("")
			senders.Go(func() {
				for n := range 100_000 {
					m := text(orders, fmt.Sprint(i, "-", n))
					if broker.Await(func(done broker.Done) error { return s.Send(m, broker.Mark{}, nil, done) }) != nil {
						return
					}
					if confirmed[i] = append(confirmed[i], m.CorrelationID); i == 0 && n == 50 {
						close(busy)
					}
				}
			})
		}
		r.receive(from(orders), 50)
		<-busy
		r.restart()
		senders.Wait()
		want, got := slices.Concat(confirmed...), r.drain(from(orders))
		r.equal("stored", slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want)))
	})
}

func TestAnswersWaitForAnEarlierRejection(t *testing.T) {
	for name, request := range map[string]func(*broker.Session, *broker.Transaction, broker.Done) error{
		"commit": (*broker.Session).Commit,
		"sync": func(s *broker.Session, tx *broker.Transaction, done broker.Done) error {
			defer s.Sync(done)
			return s.Commit(tx, nil)
		},
		"close": func(s *broker.Session, tx *broker.Transaction, done broker.Done) error {
			defer s.Close(broker.SeenAll, done)
			return s.Commit(tx, nil)
		},
	} {
		t.Run(name, func(t *testing.T) {
			run(t, broker.Options{}, func(r *rig) {
				r.send(orders, "a")
				c, answer := r.receive(from(orders), 1), newOutcome()
				rejection := only(c.want("a"), broker.Reject)
				rejection.Transaction = r.begin()
				r.ok(c.Settle(rejection, nil))
				release := r.store.hold("Scan")
				defer release()
				r.ok(request(r.Session, rejection.Transaction, answer.done))
				r.equal("unanswered while the dead letter is not written", answer.pending(), true)
				release()
				r.ok(answer.wait())
				r.wantCounts(deadLetters, 1, 0, 0)
			})
		})
	}
}

func TestStopsMarkPrefetchedMessagesButDoNotKillThem(t *testing.T) {
	run(t, broker.Options{}, func(r *rig) {
		r.define(orders, broker.Settings{MaxAttempts: new(1)})
		r.send(orders, "healthy")
		for _, attempts := range []int{0, 1, 1} {
			r.equal("attempts", r.receive(from(orders), 10).want("healthy").Attempts, attempts)
			r.restart()
		}
		r.wantCounts(orders, 1, 0, 0)
	})
}
