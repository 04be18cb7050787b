package broker_test

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/weirmq/weir/internal/broker"
	"github.com/weirmq/weir/internal/message"
)

func (r *rig) repaired(result broker.Repaired, err error) broker.Repaired {
	r.Helper()
	r.ok(err)
	return result
}

func TestStatsCountByStateAndType(t *testing.T) {
	run(t, broker.Options{}, func(r *rig) {
		r.send(orders, "first")
		pass(time.Second)
		second := time.Now()
		r.fill(orders, 6, func(n int, m *message.Message) { m.Type, m.Priority = []string{"", "read", "write"}[n%3], uint8(n%2) })
		pass(time.Second)
		r.send(orders, "late", broker.PropertyDelay, int32(60_000))
		c := r.receive(from(orders), 1)
		c.settle(c.want("first"), broker.Accept)
		r.wantCounts(orders, 5, 1, 1)
		r.restart()
		r.wantCounts(orders, 6, 0, 1)
		stats := r.stats(orders)
		r.equal("types, and the oldest", []any{stats.ByType, stats.Oldest.Equal(second)}, []any{map[string]int{"": 2, "read": 2, "write": 2}, true})
		_, err := r.Stats(prices)
		r.fails(err, broker.ErrNotFound)
	})
}

func TestBrowseCursorsPageInTheOrderOfDelivery(t *testing.T) {
	run(t, broker.Options{WindowMemory: 64 << 10}, func(r *rig) {
		r.fill(orders, 200, func(n int, m *message.Message) { m.Priority, m.Persistent = uint8(n%3), n%2 == 0 })
		c := r.receive(from(orders), 3)
		var names []string
		for cursor, more := "", true; more; {
			more = false
			r.ok(r.Browse(r.Context(), all(orders), cursor, func(w broker.Waiting) bool {
				names, cursor = append(names, w.Message.CorrelationID), w.Cursor
				more = len(names)%17 == 0
				return !more
			}))
		}
		found := r.waiting(orders)
		r.equal("in flight", []bool{found[2].InFlight, found[3].InFlight}, []bool{true, false})
		r.equal("browsed", names, c.drain())
		r.equal("count", len(names), 200)
		r.fails(r.Browse(r.Context(), all(orders), "12-x", nil), broker.ErrInvalid)
	})
}

func TestListenWakesForTheFirstReadyTarget(t *testing.T) {
	run(t, broker.Options{}, func(r *rig) {
		var heard broker.Target
		listen := func(ctx context.Context, names ...message.Destination) outcome {
			targets := make([]broker.Target, len(names))
			for i, name := range names {
				targets[i].Destination = name
			}
			o := inBackground(func() (err error) {
				heard, err = r.Listen(ctx, targets)
				return err
			})
			r.equal("waiting", o.pending(), true)
			return o
		}
		idle := queue("idle")
		o := listen(r.Context(), idle, orders)
		r.send(orders, "a", broker.PropertyDelay, int32(1000))
		r.equal("waiting for the delay", o.pending(), true)
		r.ok(o.wait())
		r.equal("heard", heard.Destination, orders)
		r.wantCounts(orders, 1, 0, 0)

		ctx, cancel := context.WithTimeout(r.Context(), time.Second)
		defer cancel()
		r.fails(listen(ctx, idle).wait(), context.DeadlineExceeded)
		o = listen(r.Context(), idle)
		r.ok(r.DeleteDestination(idle, nil))
		r.fails(o.wait(), broker.ErrNotFound)
		o = listen(r.Context(), idle)
		r.ok(r.broker.Close())
		r.fails(o.wait(), broker.ErrStopped)
	})
}

func TestPurgeSparesWhatIsInFlightOrNotSelected(t *testing.T) {
	run(t, broker.Options{}, func(r *rig) {
		r.fill(orders, 10, nil)
		c := r.receive(from(orders), 2)
		r.wantCounts(orders, 8, 2, 0)
		repair := broker.Repair{Selection: all(orders), DryRun: true}
		repair.Where = "n < 8"
		r.equal("dry run", r.repaired(r.Purge(r.Context(), repair)), broker.Repaired{Count: 6, InFlight: 2})
		repair.DryRun, repair.Limit = false, 5
		r.equal("purged", r.repaired(r.Purge(r.Context(), repair)), broker.Repaired{Count: 5, InFlight: 2})
		r.equal("left", c.drain(), []string{"0", "1", "7", "8", "9"})
	})
}

func TestMoveBesideAConsumerTakesEachMessageOnce(t *testing.T) {
	run(t, broker.Options{WindowMemory: 128 << 10}, func(r *rig) {
		const count = 1500
		r.fill(orders, count, func(n int, m *message.Message) { m.Persistent = n%4 != 0 })
		c := r.receive(from(orders), 20)
		var result broker.Repaired
		moving := inBackground(func() (err error) {
			result, err = r.Move(r.Context(), broker.Repair{Selection: all(orders)}, queue("moved"))
			return err
		})
		consumed := c.drain()
		r.ok(moving.wait())
		moved := r.drain(from(queue("moved")))
		r.equal("reported", result.Count, len(moved))
		r.equal("consumed or moved", slices.Sorted(slices.Values(append(consumed, moved...))), slices.Sorted(slices.Values(numbers(0, count))))
		r.wantCounts(orders, 0, 0, 0)
		r.equal("held when empty", r.broker.Totals().WindowBytes, 0)
	})
}

func TestMoveToTheSameQueueEnds(t *testing.T) {
	run(t, broker.Options{}, func(r *rig) {
		r.fill(orders, 600, nil)
		r.equal("moved", r.repaired(r.Move(r.Context(), broker.Repair{Selection: all(orders)}, orders)).Count, 600)
		r.equal("order", r.drain(from(orders)), numbers(0, 600))
	})
}

func TestRetrySendsADeadLetterBackToWhereItDied(t *testing.T) {
	run(t, broker.Options{}, func(r *rig) {
		r.define(prices, broker.Settings{}, broker.SubscriptionDefinition{Name: "defined"})
		inQueue, failing, healthy := r.receive(from(orders), 1), r.receive(durable(prices, "failing"), 1), r.receive(durable(prices, "healthy"), 1)
		defined := r.receive(from(queue("prices::defined")), 1)
		r.send(queue("orders,topic://prices"), "a")
		for _, c := range []*receiver{inQueue, failing, defined} {
			c.settle(c.want("a"), broker.Reject)
		}
		r.equal("healthy", healthy.drain(), []string{"a"})
		for _, name := range []message.Destination{orders, queue("prices::defined"), deadLetters} {
			r.equal("retried by "+name.String(), r.repaired(r.Retry(r.Context(), broker.Repair{Selection: all(name)})).Count, 1)
		}
		d := inQueue.want("a")
		r.equal("attempts, and cause", []any{d.Attempts, property(d.Message, broker.PropertyFailureCause)}, []any{0, nil})
		r.equal("each subscription", [][]string{failing.drain(), defined.drain(), healthy.drain()}, [][]string{{"a"}, {"a"}, {}})
		r.wantCounts(deadLetters, 0, 0, 0)
	})
}

func TestReplaySendsEachRetainedMessageOnce(t *testing.T) {
	run(t, broker.Options{}, func(r *rig) {
		r.define(prices, broker.Settings{}, broker.SubscriptionDefinition{Name: "second"})
		first, second := r.receive(durable(prices, "first"), 10), r.receive(from(queue("prices::second")), 10)
		replay := func(name message.Destination, subscription, where string) [][]string {
			sel := broker.Selection{Target: broker.Target{Destination: name, Subscription: subscription}, Where: where}
			r.repaired(r.Replay(r.Context(), broker.Repair{Selection: sel}, message.Destination{}))
			return [][]string{first.drain(), second.drain()}
		}
		r.fill(prices, 4, nil)
		first.drain()
		second.drain()
		r.equal("to all", replay(prices, "", "n < 2"), [][]string{{"0", "1"}, {"0", "1"}})
		r.equal("to one", replay(prices, "app:first", "n = 2"), [][]string{{"2"}, {}})
		r.equal("to one named as a queue", replay(queue("prices::second"), "", "n = 3"), [][]string{{}, {"3"}})
	})
}
