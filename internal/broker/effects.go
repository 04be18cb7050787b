package broker

import (
	"math"
	"time"

	"github.com/weirmq/weir/internal/delivery"
	"github.com/weirmq/weir/internal/store"
)

// effects is the work that commands leave to be done before the lock is released.
type effects struct {
	delivery.Effects
	running delivery.Effects
	// touched subscriptions need a dispatch.
	touched []*subscription
	// draining consumers give up their credit once nothing is left for them.
	draining  set[*Consumer]
	unflushed []*Session
	// lastTag starts from the clock, so that tags keep rising across restarts.
	lastTag uint64
}

func (e *effects) init() {
	e.draining, e.lastTag = set[*Consumer]{}, uint64(time.Now().UnixNano())
}

// fx is where a command to sub puts its effects.
func (b *Broker) fx(sub *subscription) *delivery.Effects {
	b.touch(sub)
	return &b.effects.Effects
}

func (b *Broker) touch(sub *subscription) {
	if !sub.touched {
		sub.touched = true
		b.effects.touched = append(b.effects.touched, sub)
	}
}

func (b *Broker) runEffects() {
	e := &b.effects
	for len(e.touched) > 0 {
		for _, sub := range e.touched {
			if sub.touched = false; !sub.dropped {
				sub.Dispatch(b.now, &e.Effects)
				b.armTimer(sub)
			}
			for _, listener := range sub.listeners {
				listener.raise()
			}
		}
		clear(e.touched)
		e.touched = e.touched[:0]
		if !e.Empty() {
			e.Effects, e.running = e.running, e.Effects
			b.carryOut(&e.running)
			e.running.Reset()
		}
	}
	if len(e.draining) > 0 {
		for c := range e.draining {
			c.drainIfStarved()
		}
	}
}

func (b *Broker) carryOut(fx *delivery.Effects) {
	for _, ref := range fx.Retried {
		// Any ending of it is in this batch or a later one, and so is applied after.
		if b.subscriptions[ref.Subscription] != nil {
			t := b.pipeline.open
			t.Retried, t.Sync = append(t.Retried, ref), t.Sync || !ref.Spilled
		}
	}
	for _, d := range fx.Deliveries {
		d.Consumer.Owner.(*seat).deliver(d)
	}
	b.bury(fx.Expired, ending{outcome: store.Expired, reason: expiredReason}, nil, nil)
	b.bury(fx.Exhausted, ending{outcome: store.Dead, reason: "it failed too many times"}, nil, nil)
	for _, r := range fx.Loads {
		b.afterBarrier(func() error { return b.load(r) })
	}
}

func (b *Broker) load(r store.Range) error {
	page, err := b.store.Scan(r)
	if err != nil {
		return err
	}
	b.lock()
	defer b.unlock()
	if sub := b.subscriptions[r.Start.Subscription]; sub != nil {
		sub.Loaded(b.now, page, b.fx(sub))
	}
	return nil
}

func (b *Broker) armTimer(sub *subscription) {
	at := sub.WakeAt()
	if at >= sub.timerAt {
		return
	}
	sub.stopTimer()
	sub.timerAt = at
	sub.timer = time.AfterFunc(until(b.now, at), func() {
		b.lock()
		defer b.unlock()
		if !sub.dropped && b.halted == nil {
			sub.timerAt = math.MaxInt64
			sub.Tick(b.now, b.fx(sub))
		}
	})
}

// longestSleep bounds how late a timer can be after the clock has been set.
const longestSleep = 10 * time.Second

func until(now, at int64) time.Duration {
	return time.Duration(min(at-now, longestSleep.Milliseconds())) * time.Millisecond
}

func (b *Broker) needsFlush(s *Session) {
	if s != nil && s.peer != nil && !s.unflushed {
		s.unflushed = true
		b.effects.unflushed = append(b.effects.unflushed, s)
	}
}

// unlockAndFlush releases the lock, and then has the peers write what they were given under it.
func (b *Broker) unlockAndFlush() {
	var few [24]*Session
	sessions := append(few[:0], b.effects.unflushed...)
	for _, s := range sessions {
		s.unflushed = false
	}
	clear(b.effects.unflushed)
	b.effects.unflushed = b.effects.unflushed[:0]
	b.mu.Unlock()
	for _, s := range sessions {
		s.peer.Flush()
	}
}
