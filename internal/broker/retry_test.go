package broker_test

import (
	"testing"
	"time"

	"github.com/weirmq/weir/internal/broker"
	"github.com/weirmq/weir/internal/message"
	"github.com/weirmq/weir/internal/store"
)

func TestRetriesBackOffAcrossARestartAndThenDie(t *testing.T) {
	run(t, broker.Options{}, func(r *rig) {
		r.define(orders, broker.Settings{
			MaxAttempts: new(4), RetryDelay: new(time.Second), RetryBackoff: new(3.0), MaxRetryDelay: new(5 * time.Second), DeadLetter: "failed",
		})
		sent := r.send(orders, "a")
		c := r.receive(from(orders), 1)
		for attempts, delay := range []time.Duration{time.Second, 3 * time.Second, 5 * time.Second} {
			d := c.want("a")
			r.equal("attempts", d.Attempts, attempts)
			if c.settle(d, broker.Retry); attempts == 1 {
				r.restart()
				c = r.receive(from(orders), 1)
			}
			pass(delay - time.Millisecond)
			r.wantCounts(orders, 0, 0, 1)
			pass(time.Millisecond)
		}
		c.settle(c.want("a"), broker.Retry)
		r.wantCounts(orders, 0, 0, 0)
		dead := r.receive(from(queue("failed")), 1).want("a").Message
		r.equal("dead letter", []any{dead.CausedBy, dead.OriginalDestination}, []any{sent.ID, orders})
		end := r.history(orders)[0]
		r.equal("ending", []any{end.Outcome, end.Attempts, end.Reason}, []any{store.Dead, 4, property(dead, broker.PropertyFailureCause)})
	})
}

func TestTenFailuresKillAMessageAndReleasesDoNot(t *testing.T) {
	run(t, broker.Options{}, func(r *rig) {
		r.send(orders, "a")
		c := r.receive(from(orders), 1)
		for range 10 {
			c.settle(c.want("a"), broker.Release)
			c.settle(c.want("a"), broker.Retry)
		}
		r.equal("left", c.drain(), []string{})
		r.equal("dead", r.drain(from(deadLetters)), []string{"a"})
	})
}

func TestRetryDelayBlocksOnlyItsGroup(t *testing.T) {
	run(t, broker.Options{}, func(r *rig) {
		r.define(orders, broker.Settings{RetryDelay: new(time.Second)})
		r.fill(orders, 4, func(n int, m *message.Message) { m.Group = []string{"even", "odd"}[n%2] })
		c := r.receive(from(orders), 1)
		c.settle(c.want("0"), broker.Retry)
		r.equal("during the delay", c.drain(), []string{"1", "3"})
		pass(time.Second)
		r.equal("after it", c.drain(), []string{"0", "2"})
	})
}

func TestMaxAttemptsOverrulesAClientThatRedelivers(t *testing.T) {
	spec := broker.ConsumerSpec{Destination: orders, Redelivers: true}
	rollBack := func(r *rig, c *receiver, d broker.Delivery, times int) {
		for range times {
			tx := r.begin()
			c.acceptIn(tx, d)
			r.ok(r.Rollback(tx, nil))
		}
	}
	t.Run("unset, the client's count stands", func(t *testing.T) {
		run(t, broker.Options{}, func(r *rig) {
			r.send(orders, "a")
			c := r.receive(spec, 1)
			d := c.want("a")
			rollBack(r, c, d, 15)
			r.wantCounts(orders, 0, 1, 0)
			c.settle(d, broker.GiveUp)
			r.equal("dead", r.drain(from(deadLetters)), []string{"a"})
		})
	})
	t.Run("lower than the client's", func(t *testing.T) {
		run(t, broker.Options{}, func(r *rig) {
			r.define(orders, broker.Settings{MaxAttempts: new(2)})
			r.send(orders, "a")
			c := r.receive(spec, 1)
			d := c.want("a")
			rollBack(r, c, d, 2)
			r.equal("dead", r.drain(from(deadLetters)), []string{"a"})
			// The client still has it, and must not commit the work that it does with it.
			tx := r.begin()
			r.fails(c.Settle(broker.Settlement{Last: d.Tag, Outcome: broker.Accept, Transaction: tx}, nil), broker.ErrNotFound)
			r.fails(r.commit(tx), broker.ErrRolledBack)
		})
	})
	t.Run("higher than the client's", func(t *testing.T) {
		run(t, broker.Options{}, func(r *rig) {
			r.define(orders, broker.Settings{MaxAttempts: new(3)})
			r.send(orders, "a")
			c := r.receive(spec, 1)
			for attempts := range 3 {
				d := c.want("a")
				r.equal("attempts, and managed", []any{d.Attempts, d.Managed}, []any{attempts, attempts > 0})
				rollBack(r, c, d, 1)
				_ = c.Settle(only(d, broker.GiveUp), nil) // the last rollback has taken it already
			}
			r.equal("dead", r.drain(from(deadLetters)), []string{"a"})
		})
	})
}

func TestRejectedDeadLetterRestsInItsQueue(t *testing.T) {
	run(t, broker.Options{}, func(r *rig) {
		r.send(deadLetters, "a")
		c := r.receive(from(deadLetters), 1)
		c.settle(c.want("a"), broker.Reject)
		r.wantCounts(deadLetters, 0, 0, 1)
		pass(30 * time.Second)
		r.equal("offered again", c.drain(), []string{"a"})
	})
}

func TestExpiryReachesAnyDepthWithoutConsumers(t *testing.T) {
	run(t, broker.Options{WindowMemory: 64 << 10}, func(r *rig) {
		r.fill(orders, 2400, func(n int, m *message.Message) {
			if m.Persistent = n%6 != 5; n >= 600 {
				m.Expiration = time.Now().Add(2 * time.Second).UnixMilli()
			}
		})
		pass(time.Second)
		r.wantCounts(orders, 2400, 0, 0)
		pass(2 * time.Second)
		stats := r.stats(orders)
		r.equal("expired, and discarded", []any{stats.Expired, stats.Discarded}, []any{1800, 300})
		r.wantCounts(deadLetters, 1500, 0, 0)
		r.equal("left", r.drain(from(orders)), numbers(0, 600))
	})
}

func TestMessageThatExpiresInFlightEndsWhenItComesBack(t *testing.T) {
	run(t, broker.Options{}, func(r *rig) {
		r.fill(orders, 1, func(_ int, m *message.Message) { m.Expiration = time.Now().Add(time.Second).UnixMilli() })
		c := r.receive(from(orders), 1)
		c.want("0")
		pass(3 * time.Second)
		r.wantCounts(orders, 0, 1, 0)
		c.close()
		r.equal("outcome", r.history(orders)[0].Outcome, store.Expired)
		r.equal("dead", r.drain(from(deadLetters)), []string{"0"})
	})
}
