package broker_test

import (
	"sync/atomic"
	"testing"
	"time"

	"github.com/weirmq/weir/internal/broker"
)

// emptyInTransaction fills the queue, takes all of it, and starts the commit.
func (r *rig) emptyInTransaction(c *receiver) outcome {
	r.fill(orders, 8, nil)
	tx, err := c.session.Begin()
	r.ok(err)
	for _, name := range numbers(0, 8) {
		c.acceptIn(tx, c.want(name))
	}
	committed := newOutcome()
	r.ok(c.session.Commit(tx, committed.done))
	return committed
}

func TestCommitThatEmptiesAQueueSharesTheSyncThatRefillsIt(t *testing.T) {
	run(t, broker.Options{}, func(r *rig) {
		c := r.receive(from(orders), 100)
		committed := r.emptyInTransaction(c)
		var commits atomic.Int32
		r.store.before("Commit", func() error { commits.Add(1); return nil })
		r.send(orders, "next")
		r.ok(committed.wait())
		r.equal("commits", commits.Load(), int32(1))
	})
}

func TestCommitThatEmptiesAQueueNeedsNoRefill(t *testing.T) {
	run(t, broker.Options{}, func(r *rig) {
		c := r.receive(from(orders), 100)
		held := 0
		for range 100 {
			committed := r.emptyInTransaction(c)
			if committed.pending() {
				held++
			}
			pass(10 * time.Millisecond)
			r.equal("still waiting", committed.pending(), false)
		}
		if held == 0 || held > 10 {
			t.Fatalf("%d commits of 100 were held back in vain, want a few", held)
		}
		r.wantCounts(orders, 0, 0, 0)
	})
}
