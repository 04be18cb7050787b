package amqp

import (
	"bytes"

	"github.com/weirmq/weir/internal/broker"
	wire "github.com/weirmq/weir/internal/codec/amqp"
	"github.com/weirmq/weir/internal/message"
)

const (
	// linkCredit is how many messages a client may send ahead. It is renewed when half is used.
	linkCredit = 4096
	// minChunk is the size up to which a message's frames are joined as they come.
	minChunk = 16 << 10
)

// receiver is a link on which the broker takes messages. It belongs to the reader.
type receiver struct {
	endpoint
	// target is zero on the anonymous relay.
	target      message.Destination
	coordinator bool
	producer    broker.ProducerID
	// count is the link's delivery-count, and renewedAt what it was at the last flow.
	count, renewedAt uint32

	// arriving is set between the first frame of a message and its last.
	arriving bool
	arrival  arrival
	chunks   [][]byte
	size     int
}

// arrival is what a delivery's frames say of it.
type arrival struct {
	id, format uint32
	settled    bool
	// within is nil outside a transaction.
	within *wire.TransactionalState
}

func (s *session) attachReceiver(request, answer *wire.Attach) error {
	l := &receiver{endpoint: endpoint{session: s, handle: request.Handle}, count: request.InitialDeliveryCount.Value}
	s.receivers[l.handle] = l
	answer.Source, answer.MaxMessageSize = request.Source, broker.MaxMessageSize
	if l.coordinator = request.Coordinator != nil; l.coordinator {
		answer.Coordinator = &wire.Coordinator{Capabilities: coordinatorCapabilities}
	} else {
		target := request.Target
		if target == nil {
			target = &wire.Target{}
		}
		if err := l.openProducer(target); err != nil {
			l.detached = true
			return l.refuse(answer, err)
		}
		answer.Target = target
	}
	s.say(answer)
	l.renewCredit()
	return nil
}

func (l *receiver) openProducer(target *wire.Target) (err error) {
	if l.target, err = l.locate(&target.Terminus, target.Capabilities); err != nil || l.target.IsZero() {
		return err
	}
	l.producer = l.newProducerID()
	return l.await(func(done broker.Done) error { return l.client.OpenProducer(l.producer, l.target, done) })
}

func (l *receiver) renewCredit() {
	if l.renewedAt = l.count; !l.detached {
		l.out.Push(output{kind: receiverFlow, session: l.session, handle: l.handle, number: l.count}, 0)
	}
}

// forget ends the link, and frees its handle.
func (l *receiver) forget() {
	if l.arriving {
		l.doom(l.arrival.within, errCutShort)
	}
	l.discard()
	if l.coordinator {
		l.rollBackAll()
	}
	l.client.CloseProducer(l.producer)
	l.release()
	delete(l.receivers, l.handle)
}

func (l *receiver) discard() {
	l.unfinished -= l.size
	l.arriving, l.chunks, l.size = false, nil, 0
}

// fail detaches the link, once what it has sent before is answered.
func (l *receiver) fail(cause error) error {
	l.link.Log.Warn("detaching a sender", "protocol", "amqp", "error", cause)
	l.doom(l.arrival.within, cause)
	l.detached = true
	l.discard()
	err := l.sync()
	if err == nil {
		l.say(l.farewell(true, cause))
	}
	return err
}

func (s *session) transfer(t *wire.Transfer, payload []byte) error {
	if s.nextIncoming.Add(1)%windowRenewal == 0 {
		s.out.Push(output{kind: sessionFlow, session: s}, 0)
	}
	l := s.receivers[t.Handle]
	within, _ := t.State.(*wire.TransactionalState)
	switch {
	case l == nil && s.senders[t.Handle] != nil:
		return s.fail(wire.NotAllowed, "a transfer came on the link %d, on which the client receives", t.Handle)
	case l == nil:
		return s.unattached(t.Handle)
	case l.detached:
		s.passOver(t)
		return nil
	case l.arriving && t.DeliveryID.Or(l.arrival.id) != l.arrival.id:
		return l.fail(wire.Errorf(wire.InvalidField, "delivery %d began before delivery %d had ended", t.DeliveryID.Value, l.arrival.id))
	case l.arriving:
	case !t.DeliveryID.Set:
		l.arrival = arrival{within: within}
		return l.fail(wire.Errorf(wire.InvalidField, "the first transfer of a message has no delivery-id"))
	default:
		l.arriving, l.arrival = true, arrival{id: t.DeliveryID.Value, format: t.MessageFormat.Value}
	}
	if l.arrival.settled = l.arrival.settled || t.Settled; within != nil {
		l.arrival.within = within
	}
	return l.take(t, payload)
}

func (l *receiver) take(t *wire.Transfer, payload []byte) (err error) {
	switch {
	case t.Aborted:
		l.discard()
	case l.size+len(payload) > broker.MaxMessageSize:
		return l.fail(wire.Errorf(wire.MessageSizeExceeded, "a message may have at most %d bytes", broker.MaxMessageSize))
	case t.More && l.unfinished+len(payload) > maxUnfinished:
		return l.fail(wire.Errorf(wire.ResourceLimitExceeded, "a connection may have at most %d MiB of unfinished messages", maxUnfinished>>20))
	case t.More:
		l.gather(payload)
		return nil
	default:
		whole := bytes.Clone(payload)
		if l.chunks != nil {
			whole = bytes.Join(append(l.chunks, whole), nil)
		}
		l.discard()
		err = l.arrived(whole)
	}
	if l.count++; l.count-l.renewedAt >= linkCredit/2 {
		l.renewCredit()
	}
	return err
}

func (l *receiver) gather(payload []byte) {
	if last := len(l.chunks) - 1; last >= 0 && len(l.chunks[last]) < minChunk {
		l.chunks[last] = append(l.chunks[last], payload...)
	} else {
		l.chunks = append(l.chunks, bytes.Clone(payload))
	}
	l.size += len(payload)
	l.unfinished += len(payload)
}

// arrived hands on a whole message, or tells the client why it cannot.
func (l *receiver) arrived(payload []byte) (err error) {
	switch {
	case l.arrival.format != 0:
		err = wire.Errorf(wire.NotImplemented, "message-format is %#x, and only 0 is known here", l.arrival.format)
	case l.coordinator:
		err = l.control(payload)
	default:
		err = l.produce(payload)
	}
	if err == nil || isFatal(err) {
		return err
	}
	if l.arrival.settled {
		return l.fail(err) // there is no other way left to say that the message was lost
	}
	l.link.Log.Debug("message refused", "protocol", "amqp", "error", err)
	var state wire.DeliveryState = &wire.Rejected{Error: explain(err, l.frameSize)}
	if l.doom(l.arrival.within, err) {
		state = &wire.TransactionalState{TxnID: l.arrival.within.TxnID, Outcome: state}
	}
	l.answer(state)
	return nil
}

func (l *receiver) answer(state wire.DeliveryState) {
	l.say(&wire.Disposition{Role: wire.RoleReceiver, First: l.arrival.id, Settled: true, State: state})
}

func (l *receiver) produce(payload []byte) error {
	m, sent, err := wire.DecodeSend(payload, l.target)
	if err != nil {
		return err
	}
	var mark broker.Mark
	if len(sent.Source) > broker.MaxNameLength {
		return wire.Errorf(wire.InvalidField, "x-opt-weir-source has %d bytes, and the limit is %d", len(sent.Source), broker.MaxNameLength)
	} else if sent.Source != "" {
		mark = broker.Mark{Source: "amqp:" + sent.Source, Sequence: sent.Sequence}
	}
	if l.arrival.within == nil {
		return l.client.Send(m, mark, nil, l.confirmation(nil))
	}
	tx, err := l.transaction(l.arrival.within.TxnID)
	if err != nil {
		return err
	}
	return l.client.Send(m, mark, tx.Transaction, l.confirmation(tx))
}

// confirmation returns what accepts the message that has arrived; nil if the client wants no answer.
func (l *receiver) confirmation(tx *transaction) broker.Done {
	if l.arrival.settled {
		return nil
	}
	s, id := l.session, l.arrival.id
	return func(err error) {
		if err != nil {
			s.close(err)
			return
		}
		s.out.Push(output{kind: acceptance, session: s, number: id, within: tx}, 0)
	}
}
