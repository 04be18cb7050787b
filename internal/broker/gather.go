package broker

import (
	"slices"
	"time"
)

const (
	// With fewer clients than minGathered there is little to share, and beyond
	// maxGathered a sync is already a small part of each one's cost.
	minGathered, maxGathered = 4, 32
	gatherTimeout            = time.Millisecond
	// refillWindow is how many milliseconds ago a queue must have been filled to expect more.
	refillWindow = 5
	maxRest      = 512
)

// gatherer makes two bets that holding a batch back will save a sync.
type gatherer struct {
	// expected is how many were waiting when the last commit ended, and commitTime about what one takes.
	expected   int
	commitTime time.Duration
	// target is the number of waiters that ends the gathering under way, or 0.
	target int
	timer  *time.Timer

	returning, refilling bet
}

// bet rests after a loss, twice as long each time, so that one that never pays costs next to nothing.
type bet struct{ rest, nextRest int }

func (b *bet) take() bool {
	if b.rest > 0 {
		b.rest--
		return false
	}
	return true
}

func (b *bet) settle(won bool) {
	if won {
		b.nextRest /= 2
	} else {
		b.rest, b.nextRest = b.nextRest, min(2*b.nextRest+1, maxRest)
	}
}

func (g *gatherer) noteCommit(t *batch, took time.Duration, alsoWaiting int) {
	g.commitTime += (took - g.commitTime) / 8
	g.expected = min(len(t.waiters)+alsoWaiting, maxGathered)
	if t.patient > 0 {
		g.refilling.settle(len(t.Messages) > 0)
	}
}

// gather lets go of the lock until the clients just confirmed are back, or briefly.
// Those who send one message after another otherwise split into two camps that take
// turns, at twice the syncs, and each waits out the other's.
func (b *Broker) gather() {
	p := &b.pipeline
	g := &p.gatherer
	if g.expected < minGathered || len(p.open.waiters) >= g.expected || !g.returning.take() {
		return
	}
	select {
	case <-p.wake: // raised for fewer
	default:
	}
	g.target = g.expected
	b.mu.Unlock()
	start := time.Now()
	g.timer.Reset(gatherTimeout)
	select {
	case <-p.wake:
	case <-g.timer.C:
	}
	g.timer.Stop()
	waited := time.Since(start)
	b.lock()
	g.target = 0
	g.returning.settle(len(p.open.waiters) >= g.expected && waited <= 2*g.commitTime)
}

// awaitsRefill reports whether a committing transaction has only emptied a queue
// that was filled just now. Its consumer has nothing to go on to before the
// producer's next commit, and a sync of its own would only be in the way of that.
func (b *Broker) awaitsRefill(tx *Transaction) bool {
	if len(tx.sends) > 0 || len(tx.settled) < minGathered || b.pipeline.open.Empty() {
		return false
	}
	sub, last := tx.settled[0].sub, tx.settled[len(tx.settled)-1].entry
	return sub.count == 0 && b.now-last.EnqueuedAt <= refillWindow &&
		!slices.ContainsFunc(tx.settled, func(st settled) bool { return st.sub != sub }) && b.pipeline.gatherer.refilling.take()
}
