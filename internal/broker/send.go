package broker

import (
	"github.com/weirmq/weir/internal/delivery"
	"github.com/weirmq/weir/internal/message"
	"github.com/weirmq/weir/internal/store"
)

// envelopeAllowance is what Message.Size counts beyond what a client sent.
const envelopeAllowance = 1024

// Send takes a message, and owns it from then on. Outside a transaction, done is
// called once the message is safe, and m.ID is set by then. Inside one, done is
// called at once, and a refusal also makes the commit fail. Send waits while the
// store is behind, which is how senders are slowed.
func (s *Session) Send(m *message.Message, mark Mark, tx *Transaction, done Done) error {
	malformed := checkMessage(m)
	b := s.lock()
	defer s.unlock()
	if malformed == nil && m.Destination == schedulerTopic {
		return s.manageDelays(m, done)
	}
	err := malformed
	// A message that is stored already needs no room.
	if err == nil {
		if err = s.usable(); err == nil && (tx != nil || !b.isResend(send{m, mark})) {
			err = s.admit(m)
		}
	}
	m.Sender = s.party
	if tx != nil {
		return s.stage(tx, send{m, mark}, err, done)
	}
	if err != nil {
		if malformed == nil && s.usable() == nil && !b.isResend(send{m, mark}) {
			b.noteRefusal(mark)
		}
		return err
	}
	s.sent++
	b.confirmAfter(b.accept(send{m, mark}, 0, false), s, done)
	return nil
}

// send is a message as a client gave it.
type send struct {
	message *message.Message
	mark    Mark
}

// checkMessage refuses what is wrong with a message whatever the broker's state.
func checkMessage(m *message.Message) error {
	if size := m.Size() - envelopeAllowance; size > MaxMessageSize {
		return refuse(ErrTooLarge, "the message has %d bytes, and the limit is %d", size, MaxMessageSize)
	}
	if m.Priority > message.MaxPriority {
		return refuse(ErrInvalid, "the priority is %d, and must be from 0 to %d", m.Priority, message.MaxPriority)
	}
	if err := m.Properties.Check(); err != nil {
		return refuse(ErrInvalid, "the message's properties are malformed: %v", err)
	}
	_, err := scheduleOf(m)
	return err
}

// admit waits for room, and then checks that the message can go where it is sent.
func (s *Session) admit(m *message.Message) error {
	b := s.broker
	for {
		if err := s.usable(); err != nil {
			return err
		}
		full := b.disk.check(m)
		if full != nil && b.now-b.disk.fullSince >= fullWait.Milliseconds() {
			return full
		}
		if full == nil && b.pipeline.open.bytes <= maxBatchBytes {
			return firstError(b.checkTargets(m.Destination), b.checkCopies(m))
		}
		b.awaitProgress()
	}
}

// maxCopiedSize bounds the copies of one message, which go to the store in one batch.
const maxCopiedSize = 1 << 30

func (b *Broker) checkCopies(m *message.Message) error {
	if size := b.copiedSize(m); size > maxCopiedSize {
		return refuse(ErrTooLarge, "the message's copies in all its destinations have %d bytes, and the limit is %d", size, maxCopiedSize)
	}
	return nil
}

// copiedSize counts a message once for each member of a composite, and each queue of a virtual topic.
func (b *Broker) copiedSize(m *message.Message) int {
	if !m.Destination.IsComposite() {
		return m.Size() * b.copiesFor(m.Destination)
	}
	copies := 0
	for _, part := range m.Destination.Parts() {
		copies += b.copiesFor(part)
	}
	return m.Size() * copies
}

func (b *Broker) copiesFor(name message.Destination) int {
	if name.Kind == message.Topic && len(b.virtualQueues) > 0 {
		if d := b.destinations[name]; d != nil {
			return 1 + len(d.virtualQueues)
		}
	}
	return 1
}

// checkTargets makes the destinations that a sender names, or says why it cannot.
func (b *Broker) checkTargets(name message.Destination) error {
	if b.destinations[name] != nil {
		return nil
	}
	parts, err := partsOf(name)
	for _, part := range parts {
		if err == nil && (!isAdvisory(part) || part.IsPattern()) && part != schedulerTopic {
			_, err = b.resolve(part)
		}
	}
	return err
}

// accept puts a client's message on its way, unless it is a resend, and reports
// whether its confirmation must wait for the pipeline. id is 0 to take a new one.
func (b *Broker) accept(s send, id uint64, inTransaction bool) (waits bool) {
	m := s.message
	if b.isResend(s) {
		return true
	}
	if id == 0 {
		id = b.newIDs(1)
	}
	m.ID, m.CausedBy, m.EnqueuedAt = id, 0, b.now
	b.label(m)
	b.advanceMark(s)
	if !m.Destination.IsComposite() {
		return b.route(m, inTransaction)
	}
	for i, part := range m.Destination.Parts() {
		member := *m
		if member.Destination, member.OriginalDestination = part, m.Destination; i > 0 {
			member.ID, member.CausedBy = b.newIDs(1), m.ID
		}
		waits = b.route(&member, inTransaction) || waits
	}
	return waits
}

// label gives a message the producer and sequence by which JMS clients know it.
func (b *Broker) label(m *message.Message) {
	if m.Label.Producer.Connection == "" {
		m.Label.Producer, m.Label.Sequence = message.Producer{Connection: b.id, Session: 1, Number: 1}, int64(m.ID)
	}
}

// route sends a message to its one destination, now or when it is due.
func (b *Broker) route(m *message.Message, hold bool) (waits bool) {
	d, err := b.resolve(m.Destination)
	if err != nil {
		// A temporary destination that ended after the send was staged took the message with it.
		b.log.Debug("message dropped", "id", m.ID, "reason", err)
		return false
	}
	defer b.dropIfUnheard(d)
	if plan, _ := scheduleOf(m); plan != nil { // checked by Send
		b.delay(d, m, plan.firstDue(b.now), plan.repeats)
		return true
	}
	return b.publish(d, m, hold)
}

// publish is the one way into a destination. With hold, even a message that is
// not stored waits for the open batch. It reports whether anything waits.
func (b *Broker) publish(d *destination, m *message.Message, hold bool) (waits bool) {
	d.enqueued++
	if d.queue != nil {
		return b.enqueue(d, m, []*subscription{d.queue}, hold)
	}
	matches := d.subscribers.AppendMatches(b.matches[:0], m)
	wanting := matches[:0]
	for _, sub := range matches {
		if sub.Except == "" || sub.Except != m.Sender.Agent {
			wanting = append(wanting, sub)
		}
	}
	waits = b.enqueue(d, m, wanting, hold)
	clear(matches)
	b.matches = matches
	for _, queue := range d.virtualQueues {
		copied := *m
		copied.ID, copied.CausedBy, copied.Destination, copied.OriginalDestination = b.newIDs(1), m.ID, queue.Destination, m.Destination
		waits = b.publish(queue, &copied, hold) || waits
	}
	return waits
}

// enqueue gives a message a position in each subscription, and stores what must be stored.
func (b *Broker) enqueue(d *destination, m *message.Message, subs []*subscription, hold bool) (waits bool) {
	t, stored := b.pipeline.open, m.Persistent && !d.transient
	ref := store.Ref{
		Place: store.Place{Priority: m.Priority, Position: b.newSerial()}, Destination: d.id, Message: m.ID,
		Size: uint32(m.Size()), EnqueuedAt: b.now, Expiration: max(m.Expiration, 0),
	}
	durable := uint32(0)
	if stored {
		for _, sub := range subs {
			if sub.durable {
				durable++
			}
		}
		t.Messages, t.Sync = append(t.Messages, store.Stored{Destination: d.id, Message: m}), true
		if durable == 0 {
			t.Ended = append(t.Ended, store.Ending{Ref: ref, Outcome: store.Published, At: b.now})
		}
	}
	waits, hold = stored, hold || stored || !b.numbers.covered()
	for _, sub := range subs {
		e := &delivery.Entry{Ref: ref, Message: m, Stored: stored && sub.durable}
		e.Subscription, e.Type, e.Shares = sub.id, sub.countedAs(m.Type), uint32(len(subs))
		sub.addCount(e.Type, 1)
		if e.Stored {
			e.Shares = durable
		} else if !sub.Pin(e) {
			e.Stored, e.Spilled, sub.spilled = true, true, true
			b.disk.spilled += int64(e.Size)
			t.bytes += int(e.Size)
		}
		if e.Stored {
			t.Added = append(t.Added, store.Item{Ref: e.Ref, Message: m})
		}
		// Nothing may overtake what is in the pipeline, or that would land behind the cursors.
		if hold || e.Stored || sub.pending > 0 {
			sub.pending++
			t.arrivals, waits = append(t.arrivals, arrival{sub, e}), true
		} else {
			b.arrive(sub, e)
		}
	}
	if waits {
		t.bytes += int(ref.Size)
	}
	return waits
}

func (b *Broker) arrive(sub *subscription, e *delivery.Entry) {
	if sub.dropped {
		sub.Unpin(e)
		return
	}
	sub.Add(b.now, e, b.fx(sub))
}
