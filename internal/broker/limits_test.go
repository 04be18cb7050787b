package broker_test

import (
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/weirmq/weir/internal/broker"
	"github.com/weirmq/weir/internal/message"
)

func sized(to message.Destination, name string, size int) *message.Message {
	m := text(to, name)
	m.Body.Data = make([]byte, size)
	return m
}

func TestSpilledMessagesKeepTheirOrderAmongPersistentOnes(t *testing.T) {
	run(t, broker.Options{WindowMemory: 16 << 10}, func(r *rig) {
		subscriber, offline := r.receive(from(prices), 5), r.receive(durable(prices, "audit"), 0)
		offline.close()
		r.fill(queue("orders,spare,topic://prices"), 300, func(n int, m *message.Message) { m.Persistent = n%3 == 0 })
		r.equal("browsed", len(r.waiting(orders)), 300)
		r.equal("queue", r.drain(from(orders)), numbers(0, 300))
		r.equal("subscriber", subscriber.drain(), numbers(0, 300))
		r.equal("durable subscriber", r.drain(durable(prices, "audit")), numbers(0, 300))
		r.restart()
		r.wantCounts(queue("spare"), 100, 0, 0)
		r.equal("persistent ones after a restart", len(r.drain(from(queue("spare")))), 100)
	})
}

func TestWindowsStayWithinTheirMemoryAtAnyDepth(t *testing.T) {
	const limit, depth = 256 << 10, 3000
	run(t, broker.Options{WindowMemory: limit}, func(r *rig) {
		check := func() {
			if used := r.broker.Totals().WindowBytes; used > limit {
				r.Fatalf("windows hold %d bytes, and the limit is %d", used, limit)
			}
		}
		last := r.receive(broker.ConsumerSpec{Destination: orders, Selector: "n = " + strconv.Itoa(depth-1)}, 1)
		r.fill(orders, depth, func(n int, m *message.Message) {
			m.Persistent, m.Body.Data = n%2 == 0, make([]byte, 1000)
			check()
		})
		r.equal("found at the bottom", last.drain(), numbers(depth-1, depth))
		c := r.receive(from(orders), 100)
		for _, name := range numbers(0, depth-1) {
			r.ok(c.Settle(only(c.want(name), broker.Accept), nil))
			check()
		}
		r.equal("held when empty", r.broker.Totals().WindowBytes, 0)
	})
}

func TestSlowPeerHoldsUpNobodyAndMissesNothing(t *testing.T) {
	run(t, broker.Options{WindowMemory: 1 << 20}, func(r *rig) {
		slow, fast := r.receive(from(prices), 1000), r.receive(from(prices), 1000)
		r.fill(prices, 60, func(_ int, m *message.Message) { m.Persistent, m.Body.Data = false, make([]byte, 100<<10) })
		r.equal("the fast one", fast.drain(), numbers(0, 60))
		r.equal("given to the slow one, which has room for 1 MiB", len(slow.inbox), 11)
		for _, c := range r.Connections() {
			r.equal("stalled", c.Stalled, c.Connection == slow.session.Connection)
		}
		r.equal("the slow one", slow.drain(), numbers(0, 60))
	})
}

func TestSendersWaitForAStoreThatIsBehind(t *testing.T) {
	run(t, broker.Options{}, func(r *rig) {
		release := r.store.hold("Commit")
		defer release()
		sent := inBackground(func() (err error) {
			for n := 0; n < 20 && err == nil; n++ {
				err = r.Send(sized(orders, strconv.Itoa(n), 1<<20), broker.Mark{}, nil, nil)
			}
			return err
		})
		r.equal("the sender waits", sent.pending(), true)
		release()
		r.ok(sent.wait())
		r.equal("delivered", r.drain(from(orders)), numbers(0, 20))
	})
}

func TestFullDiskRefusesSendsAndStillSettles(t *testing.T) {
	run(t, broker.Options{}, func(r *rig) {
		r.fill(orders, 2, nil)
		r.store.full.Store(true)
		pass(time.Second)
		mark := broker.Mark{Source: "p", Sequence: 1}
		send := func() error {
			return broker.Await(func(done broker.Done) error { return r.Send(text(orders, "marked"), mark, nil, done) })
		}
		r.fails(send(), broker.ErrFull)
		r.equal("reported full", r.broker.Totals().DiskFull, true)
		tx := r.begin()
		r.fails(r.Send(text(orders, "staged"), broker.Mark{}, tx, nil), broker.ErrFull)
		r.fails(r.commit(tx), broker.ErrRolledBack)
		moved, err := r.Move(r.Context(), broker.Repair{Selection: all(orders)}, queue("elsewhere"))
		r.ok(err)
		r.equal("moved, and refused", []int{moved.Count, moved.Refused}, []int{0, 2})

		c := r.receive(from(orders), 10)
		c.settle(c.want("0"), broker.Accept)
		c.settle(c.want("1"), broker.Reject)
		r.wantCounts(deadLetters, 1, 0, 0)
		r.fill(orders, 1, func(_ int, m *message.Message) { m.Persistent = false })
		r.store.full.Store(false)
		pass(time.Second)
		r.ok(send())
		r.equal("delivered", c.drain(), []string{"0", "marked"})
	})
}

func TestSenderOutwaitsABrieflyFullDisk(t *testing.T) {
	run(t, broker.Options{}, func(r *rig) {
		r.store.full.Store(true)
		pass(time.Second)
		sent := inBackground(func() error { return r.trySend(text(orders, "a")) })
		r.equal("the sender waits", sent.pending(), true)
		r.store.full.Store(false)
		r.ok(sent.wait())
	})
}

func TestTransactionPastTheMemoryLimitRollsBackWhole(t *testing.T) {
	run(t, broker.Options{TransactionMemory: 1 << 20}, func(r *rig) {
		tx := r.begin()
		r.ok(r.Send(sized(orders, "fits", 600<<10), broker.Mark{}, tx, nil))
		r.fails(r.Send(sized(orders, "too much", 600<<10), broker.Mark{}, tx, nil), broker.ErrFull)
		r.fails(r.commit(tx), broker.ErrRolledBack)
		r.ok(r.Send(sized(orders, "abandoned", 600<<10), broker.Mark{}, r.begin(), nil))
		r.Close(broker.SeenNone, nil)
		r.equal("held by transactions", r.broker.Totals().TransactionBytes, 0)
		r.wantCounts(orders, 0, 0, 0)
	})
}

func TestCopiesOfAMessageCountTowardsTheLimits(t *testing.T) {
	run(t, broker.Options{TransactionMemory: 1 << 20}, func(r *rig) {
		r.ok(r.CreateDestination(queue("Consumer.a.VirtualTopic.x,Consumer.b.VirtualTopic.x,Consumer.c.VirtualTopic.x"), nil))
		for _, to := range []message.Destination{queue("a,b,c,d"), topic("VirtualTopic.x")} {
			tx := r.begin()
			r.fails(r.Send(sized(to, "a", 300<<10), broker.Mark{}, tx, nil), broker.ErrFull)
			r.fails(r.commit(tx), broker.ErrRolledBack)
		}
		r.fails(r.trySend(sized(queue(strings.Join(numbers(0, 1000), ",")), "a", 5<<20)), broker.ErrTooLarge)
		r.ok(r.trySend(sized(topic("VirtualTopic.x"), "a", 300<<10)))
		r.equal("held by transactions", r.broker.Totals().TransactionBytes, 0)
	})
}

func TestFullDiskReleasesDelaysButMakesNoCopies(t *testing.T) {
	run(t, broker.Options{}, func(r *rig) {
		r.send(orders, "once", broker.PropertyDelay, int64(5000))
		r.send(orders, "twice", broker.PropertyPeriod, int64(5000), broker.PropertyRepeat, int32(1))
		r.store.full.Store(true)
		pass(time.Minute)
		r.equal("while full", r.drain(from(orders)), []string{"once"})
		r.store.full.Store(false)
		pass(time.Minute)
		r.equal("afterwards", r.drain(from(orders)), []string{"twice", "twice"})
	})
}

func TestLargeMessageForManySubscribersIsHeldOnce(t *testing.T) {
	run(t, broker.Options{WindowMemory: 1 << 20}, func(r *rig) {
		var subscribers []*receiver
		for range 20 {
			subscribers = append(subscribers, r.receive(from(topic("news")), 1))
		}
		m := sized(topic("news"), "large", 2<<20)
		m.Persistent = false
		r.ok(r.trySend(m))
		for _, c := range subscribers {
			r.equal("the very message, not a spilled copy", c.want("large").Message == m, true)
		}
	})
}

func TestLaterSendDoesNotHideARefusedOne(t *testing.T) {
	run(t, broker.Options{}, func(r *rig) {
		send := func(name string, sequence int64) error {
			return broker.Await(func(done broker.Done) error {
				return r.Send(text(orders, name), broker.Mark{Source: "p", Sequence: sequence}, nil, done)
			})
		}
		r.ok(send("1", 1))
		r.store.full.Store(true)
		pass(time.Minute)
		r.ok(send("1", 1)) // stored already, so it needs no room
		r.fails(send("2", 2), broker.ErrFull)
		r.fails(send("3", 3), broker.ErrFull)
		r.store.full.Store(false)
		pass(time.Second)
		r.ok(send("4", 4))
		// The client heard none of the answers, and repeats everything, twice.
		for range 2 {
			r.restart()
			for i, name := range []string{"1", "2", "3", "4"} {
				r.ok(send(name, int64(i+1)))
			}
		}
		r.equal("stored", r.drain(from(orders)), []string{"1", "4", "2", "3"})
	})
}
