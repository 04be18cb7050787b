package broker

import "time"

const (
	// With fewer clients than minGathered there is little to share, and beyond
	// maxGathered a sync is already a small part of each one's cost.
	minGathered, maxGathered = 4, 32
	gatherTimeout            = time.Millisecond
	maxGatherRest            = 256
)

// gatherer holds a batch open for the clients that were just confirmed. Those who
// send one message after another otherwise split into two camps that take turns,
// at twice the syncs, and each waits out the other's. Clients that do not come
// straight back make it a waste, so each miss doubles the rest before the next try.
type gatherer struct {
	// expected is how many were waiting when the last commit ended, and commitTime about what one takes.
	expected   int
	commitTime time.Duration
	// target is the number of waiters that ends the gathering under way, or 0.
	target       int
	rest, missed int
	timer        *time.Timer
}

func (g *gatherer) noteCommit(took time.Duration, waiting int) {
	g.commitTime += (took - g.commitTime) / 8
	g.expected = min(waiting, maxGathered)
}

// gather lets go of the lock until the expected clients are back, or briefly.
func (b *Broker) gather() {
	p := &b.pipeline
	g := &p.gatherer
	if g.expected < minGathered || len(p.open.waiters) >= g.expected {
		return
	}
	if g.rest > 0 {
		g.rest--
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
	if g.target = 0; len(p.open.waiters) >= g.expected && waited <= 2*g.commitTime {
		g.missed /= 2
	} else {
		g.rest, g.missed = g.missed, min(2*g.missed+1, maxGatherRest)
	}
}
