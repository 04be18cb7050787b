package broker

import (
	"cmp"
	"math"
	"sync"
	"time"

	"github.com/weirmq/weir/internal/message"
	"github.com/weirmq/weir/internal/store"
)

const delaySlice = 512

// delays keeps nothing of the delayed messages in memory but where to look next.
type delays struct {
	// after is below every delayed message's key.
	after store.DelayKey
	wake  signal
	// changing is held from a read of delayed messages until their removal is in a batch.
	changing sync.Mutex
}

var noDelays = store.DelayKey{Due: math.MaxInt64}

// lookFrom makes sure that the next search for due messages starts no later than at a key.
func (d *delays) lookFrom(key store.DelayKey) {
	key.Message--
	if cmp.Or(cmp.Compare(key.Due, d.after.Due), cmp.Compare(key.Destination, d.after.Destination), cmp.Compare(key.Message, d.after.Message)) < 0 {
		d.after = key
		d.wake.raise()
	}
}

// delay stores a message, persistent or not, until it is due.
func (b *Broker) delay(d *destination, m *message.Message, due, repeats int64) {
	t, key := b.durably(), store.DelayKey{Due: due, Destination: d.id, Message: m.ID}
	t.Delayed, t.bytes = append(t.Delayed, store.Delay{DelayKey: key, Repeats: repeats, Content: m}), t.bytes+m.Size()
	d.delayed++
	d.wasDelayed = true
	b.delays.lookFrom(key)
}

// undelay removes a delayed message, and returns its destination; nil if that has been deleted with it.
func (b *Broker) undelay(key store.DelayKey) *destination {
	d := b.destinationsByID[key.Destination]
	if d != nil {
		t := b.durably()
		t.Undelayed, t.overdue = append(t.Undelayed, key), true
		d.delayed--
	}
	return d
}

func (b *Broker) releaseDelaysForever() {
	timer := time.NewTimer(0)
	defer timer.Stop()
	for {
		b.lock()
		now, due := b.now, b.delays.after.Due
		b.mu.Unlock()
		if due <= now {
			if b.failOn(b.releaseDue()) {
				return
			}
			continue
		}
		timer.Reset(until(now, due))
		select {
		case <-b.stopping.Done():
			return
		case <-b.delays.wake:
		case <-timer.C:
		}
	}
}

// releaseDue sends one slice of the messages that are due.
func (b *Broker) releaseDue() error {
	b.delays.changing.Lock()
	defer b.delays.changing.Unlock()
	b.lock()
	now, after := b.now, b.delays.after
	b.delays.after = noDelays
	b.mu.Unlock()
	if err := b.barrier(); err != nil {
		return err
	}
	var due []store.Delay
	next, size := noDelays, 0
	err := b.store.Delays(after, func(d store.Delay) bool {
		if d.Due > now || len(due) == delaySlice || size > pageBytes {
			next = d.DelayKey
			return false
		}
		due, size = append(due, d), size+d.Content.Size()
		return true
	})
	if err != nil {
		return err
	}
	if err := b.lockWithRoom(); err != nil {
		return err
	}
	defer b.unlock()
	if next != noDelays {
		b.delays.lookFrom(next)
	}
	for _, delayed := range due {
		if d := b.undelay(delayed.DelayKey); d != nil {
			b.release(d, delayed)
		}
	}
	return nil
}

// release sends a message that is due, and delays it again if it repeats.
func (b *Broker) release(d *destination, delayed store.Delay) {
	job, m := delayed.Content, *delayed.Content
	m.Properties = m.Properties.With(message.Field{Name: PropertyJobID, Value: jobIDOf(job)})
	plan, _ := scheduleOf(job)
	if plan != nil && (plan.cron != nil || delayed.Repeats != 0) {
		// A copy needs disk, where a message that is only released needs no more than it has.
		if b.disk.fullSince != 0 {
			b.delay(d, job, b.now+fullWait.Milliseconds(), delayed.Repeats)
			return
		}
		// A failover client drops a message whose id it has seen, so each copy gets its own.
		m.ID, m.CausedBy, m.Label = b.newIDs(1), job.ID, message.Label{}
		b.label(&m)
	}
	switch {
	case plan == nil:
	case plan.cron != nil:
		if next := plan.firstDue(b.now); next > b.now {
			b.delay(d, job, next, delayed.Repeats)
		}
		if plan.delay > 0 || plan.repeats != 0 {
			m.Properties, plan.cron = m.Properties.Without(PropertyCron), nil
			b.delay(d, &m, plan.firstDue(b.now), plan.repeats)
			return
		}
	case delayed.Repeats != 0:
		b.delay(d, job, plan.nextDue(delayed.Due, b.now), max(delayed.Repeats-1, -1))
	}
	m.Properties = m.Properties.Without(PropertyDelay, PropertyPeriod, PropertyRepeat, PropertyCron)
	if sent := cmp.Or(m.Timestamp, m.EnqueuedAt); m.Expiration > sent {
		m.Expiration, m.Timestamp = b.now+min(m.Expiration-sent, maxDelay), b.now
	}
	b.publish(d, &m, true)
}

// Delayed is a message that is not yet due.
type Delayed struct {
	Due time.Time
	// Repeats is how many more times it is sent after that; negative for ever.
	Repeats int64
	Message *message.Message
}

// Delayed visits every delayed message by due time, until visit returns false.
func (s *Session) Delayed(visit func(Delayed) bool) error { return s.DelayedFrom(time.Time{}, visit) }

// DelayedFrom is Delayed, without those that are due before a time.
func (s *Session) DelayedFrom(due time.Time, visit func(Delayed) bool) error {
	if err := s.broker.barrier(); err != nil {
		return err
	}
	return s.broker.eachDelayed(store.DelayKey{Due: max(due.UnixMilli(), 0)}, func(page []store.Delay) (bool, error) {
		for _, d := range page {
			if !visit(Delayed{time.UnixMilli(d.Due), d.Repeats, d.Content}) {
				return false, nil
			}
		}
		return true, nil
	})
}

// eachDelayed reads in pages, so that a slow reader holds nothing open in the store.
func (b *Broker) eachDelayed(after store.DelayKey, use func([]store.Delay) (bool, error)) error {
	for more := true; more; {
		var page []store.Delay
		size := 0
		err := b.read(func() error {
			return b.store.Delays(after, func(d store.Delay) bool {
				page, size = append(page, d), size+d.Content.Size()
				return len(page) < delaySlice && size < pageBytes
			})
		})
		if err != nil || len(page) == 0 {
			return err
		}
		after = page[len(page)-1].DelayKey
		if more, err = use(page); err != nil {
			return err
		}
	}
	return nil
}

// CancelDelayed ends the delayed messages that are chosen, and returns how many there were.
func (s *Session) CancelDelayed(chosen func(Delayed) bool) (count int, err error) {
	b := s.broker
	b.delays.changing.Lock()
	defer b.delays.changing.Unlock()
	if err := b.barrier(); err != nil {
		return 0, err
	}
	err = b.eachDelayed(store.DelayKey{}, func(page []store.Delay) (bool, error) {
		var doomed []store.Delay
		for _, d := range page {
			if chosen(Delayed{time.UnixMilli(d.Due), d.Repeats, d.Content}) {
				doomed = append(doomed, d)
			}
		}
		if len(doomed) == 0 {
			return true, nil
		}
		if err := b.lockWithRoom(); err != nil {
			return false, err
		}
		for _, d := range doomed {
			count += b.cancel(d, s.party)
		}
		b.unlock()
		return true, b.barrier()
	})
	return count, err
}

// cancel keeps the message as history, and returns 1 if it was still there.
func (b *Broker) cancel(delayed store.Delay, by message.Party) int {
	d, m := b.undelay(delayed.DelayKey), delayed.Content
	if d == nil {
		return 0
	}
	if t := b.pipeline.open; m.Persistent && !d.transient {
		t.Messages = append(t.Messages, store.Stored{Destination: d.id, Message: m})
		t.Ended = append(t.Ended, store.Ending{
			Ref: store.Ref{Destination: d.id, Message: m.ID, Size: uint32(m.Size())}, Outcome: store.Removed, At: b.now, By: by, Reason: "its delay was cancelled",
		})
	}
	return 1
}
