package broker

import (
	"strings"
	"time"

	"github.com/weirmq/weir/internal/delivery"
	"github.com/weirmq/weir/internal/message"
	"github.com/weirmq/weir/internal/store"
)

// The properties that a dead letter gains.
const (
	PropertyFailureCause       = "dlqDeliveryFailureCause"
	PropertyOriginalExpiration = "originalExpiration"
	// PropertySubscription names the durable subscription in which a topic message died.
	PropertySubscription = "dlqSubscription"
)

const (
	expiredReason = "Message Expired: its time to live ran out"
	// deadLetterRest is how long a dead letter that fails again waits in its queue.
	deadLetterRest = 30 * time.Second
	expiryInterval = 500 * time.Millisecond
	expirySlice    = 1024
)

// bury ends claimed entries and moves the persistent ones to their dead-letter
// queues, each in one batch with its ending. done is called once that is durable.
func (b *Broker) bury(entries []*delivery.Entry, end ending, s *Session, done Done) {
	var unread []*delivery.Entry
	for _, e := range entries {
		switch {
		case e.Spent():
		case e.Stored && e.Message == nil:
			unread = append(unread, e)
		default:
			b.deadLetter(b.subscriptions[e.Subscription], e, end)
		}
	}
	if len(unread) == 0 {
		b.whenDurable(s, done)
		return
	}
	places := placesOf(unread)
	b.reads.burials++
	b.afterBarrier(func() error {
		err := b.fetch(unread, places, func(sub *subscription, e *delivery.Entry) { b.deadLetter(sub, e, end) })
		if err == nil {
			b.mu.Lock()
			b.reads.burials--
			b.mu.Unlock()
		}
		return err
	})
	b.whenBuried(s, done)
}

// whenBuried is whenDurable that also waits for the dead letters whose messages are still to be read.
func (b *Broker) whenBuried(s *Session, done Done) {
	if done == nil || b.reads.burials == 0 || b.pipeline.abandoned != nil {
		b.whenDurable(s, done)
		return
	}
	w := &waiter{s, done}
	b.reads.waiters.add(w)
	b.afterBarrier(func() error {
		b.lock()
		defer b.unlock()
		if _, unanswered := b.reads.waiters[w]; unanswered {
			delete(b.reads.waiters, w)
			b.whenDurable(s, done)
		}
		return nil
	})
}

func (b *Broker) deadLetter(sub *subscription, e *delivery.Entry, end ending) {
	m := e.Message
	if m == nil || !m.Persistent {
		b.end(sub, e, end)
		// Logging the first, the second, the fourth and so on is loud enough, and cannot flood.
		if sub.discarded++; sub.discarded&(sub.discarded-1) == 0 {
			b.log.Warn("non-persistent message discarded", "destination", sub.home().String(), "reason", end.reason, "so_far", sub.discarded)
		}
		return
	}
	if sub.home() == sub.deadLetter && end.outcome != store.Expired {
		sub.Postpone(e, b.now+deadLetterRest.Milliseconds(), b.fx(sub))
		return
	}
	b.end(sub, e, end)

	dead := *m
	dead.ID, dead.CausedBy, dead.EnqueuedAt, dead.Transaction = b.newIDs(1), m.ID, b.now, end.transaction
	dead.Destination, dead.OriginalDestination, dead.Expiration = sub.deadLetter, m.Destination, 0
	added := message.Map{{Name: PropertyFailureCause, Value: end.reason}, {Name: PropertyOriginalExpiration, Value: m.Expiration}}
	if sub.queueOf == nil && sub.durable {
		added = append(added, message.Field{Name: PropertySubscription, Value: sub.label})
	}
	dead.Properties = m.Properties.With(added...)
	queue := b.destinations[sub.deadLetter]
	if queue == nil {
		queue = b.createDestination(sub.deadLetter, nil)
	}
	b.publish(queue, &dead, false)
}

func shorten(text string, limit int) string {
	if len(text) > limit {
		text = text[:limit] + "..."
	}
	return strings.ToValidUTF8(text, "\uFFFD")
}

// expireForever ends the stored messages whose time has run out, at any depth
// and with or without consumers. One that is taken expires when it comes back.
func (b *Broker) expireForever() {
	var after store.Expiry
	b.every(expiryInterval, func() error {
		now := time.Now().UnixMilli()
		if now < after.At { // the clock was set back
			after = store.Expiry{}
		}
		for b.stopping.Err() == nil {
			due, err := b.store.Expiring(after, now, expirySlice)
			if err != nil || len(due) == 0 {
				return err
			}
			after = due[len(due)-1]
			if err := b.expire(due); err != nil {
				return err
			}
		}
		return nil
	})
}

func (b *Broker) expire(due []store.Expiry) error {
	end := ending{outcome: store.Expired, reason: expiredReason}
	places := make([]store.Place, len(due))
	for i := range due {
		places[i] = due[i].Place
	}
	return b.claimAndFetch(places, func(sub *subscription, e *delivery.Entry) { b.deadLetter(sub, e, end) })
}
