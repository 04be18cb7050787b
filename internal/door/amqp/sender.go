package amqp

import (
	"sync/atomic"

	"github.com/weirmq/weir/internal/broker"
	wire "github.com/weirmq/weir/internal/codec/amqp"
)

// seenPerhaps is no delivery's tag, so the broker marks what a closing consumer holds
// as redelivered, but lets no count grow. Clients close without giving back what
// they have fetched ahead, and that must not bring healthy messages nearer to death.
const seenPerhaps = broker.SeenAll - 1

// sender is a link on which the broker delivers messages.
type sender struct {
	endpoint
	consumer     *broker.Consumer
	subscription broker.SubscriptionName
	browsing     bool
	presettled   bool
	// maxSize is the largest message that the client takes, or 0 for any.
	maxSize uint64
	// fallback is the outcome of a delivery that is settled with none.
	fallback broker.Outcome

	// lead is how far the link's delivery-count will be ahead of the consumer's
	// deliveries: drained credit, less the messages that could not be sent.
	lead atomic.Int64

	// The rest is under mu. count is the link's delivery-count, and limit the one at which its credit ends.
	count, limit int64
	draining     bool
	// lastSent is the tag of the latest delivery that the client may have.
	lastSent uint64
}

func (s *session) attachSender(request, answer *wire.Attach) error {
	l := &sender{
		endpoint: endpoint{session: s, handle: request.Handle}, maxSize: request.MaxMessageSize,
		presettled: request.SndSettleMode == wire.Some(wire.SendSettled), fallback: broker.Retry,
	}
	answer.Target, answer.InitialDeliveryCount = request.Target, wire.Some[uint32](0)
	spec, source, err := l.consumerFor(request)
	if err == nil {
		l.subscription, l.browsing = spec.Subscription, spec.Browse
		if outcome, _ := outcomeOf(source.DefaultOutcome); outcome != 0 {
			l.fallback = outcome
		}
		err = s.await(func(done broker.Done) (err error) {
			s.mu.Lock()
			defer s.mu.Unlock()
			l.consumer, err = s.client.Subscribe(spec, l, done)
			return err
		})
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.senders[l.handle] = l; err != nil {
		l.detached = true
		return l.refuse(answer, err)
	}
	answer.Source = source
	s.say(answer)
	return nil
}

// close gives back what the client has not settled. It needs mu, and dropDetached after it.
func (l *sender) close(orderly bool) {
	if l.detached {
		return
	}
	l.detached = true
	seen := broker.Seen(l.lastSent)
	switch {
	case orderly && l.fallback == broker.Release:
		seen = broker.SeenNone
	case orderly && l.lastSent > 0:
		seen = seenPerhaps
	}
	l.client.CloseConsumers(seen, l.consumer)
}

// forget frees the handle of a link that is closed.
func (l *sender) forget() {
	l.release()
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.senders, l.handle)
}

// takeCredit needs mu.
func (l *sender) takeCredit(f *wire.Flow) {
	if l.detached {
		return
	}
	if f.LinkCredit.Set {
		l.limit = widen(f.DeliveryCount.Value, l.count) + int64(f.LinkCredit.Value)
	}
	l.allow(f.Drain)
}

// allow passes the link's credit on to the broker, or none while the session's window is shut. It needs mu.
func (l *sender) allow(drain bool) {
	if l.detached {
		return
	}
	// A drain under way could still change lead, so it is stopped before that is read.
	shut := len(l.parked) > 0
	if l.draining || shut {
		l.consumer.AllowUpTo(0, false)
	}
	if l.draining = drain; !shut {
		l.consumer.AllowUpTo(uint64(max(l.limit-l.lead.Load(), 0)), drain)
	}
}

// Deliver implements broker.Sink.
func (l *sender) Deliver(d broker.Delivery) {
	l.out.Push(output{kind: delivery, sender: l, delivery: d}, d.Size)
}

// Drained implements broker.Sink.
func (l *sender) Drained(unused int) {
	l.lead.Add(int64(unused))
	l.out.Push(output{kind: drained, sender: l, number: uint32(unused)}, 0)
}

// Ended implements broker.Sink. A browser that has shown everything stays attached, and answers drains.
func (l *sender) Ended(reason error) {
	if reason != nil {
		l.out.Push(output{kind: sourceGone, sender: l}, 0)
	}
}

// appendDrained uses up the credit that the broker had nothing for.
func (l *sender) appendDrained(dst []byte, unused uint32) []byte {
	l.count += int64(unused)
	if l.draining && l.count < l.limit {
		// The client has given more since, or more than the broker takes at once.
		l.allow(true)
		l.writer.asked = true
		return dst
	}
	if l.draining || unused > 0 {
		dst = l.appendState(dst)
	}
	l.draining = false
	return dst
}

func (l *sender) appendState(dst []byte) []byte {
	return l.appendFlow(dst, wire.Flow{
		Handle: wire.Some(l.handle), DeliveryCount: wire.Some(uint32(l.count)),
		LinkCredit: wire.Some(uint32(max(l.limit-l.count, 0))), Drain: l.draining,
	})
}

// appendFailure is how the writer ends the link.
func (l *sender) appendFailure(dst []byte, cause error) []byte {
	l.close(true)
	l.writer.asked = true
	return appendFrame(dst, l.channel, l.farewell(true, cause))
}
