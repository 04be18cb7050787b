package amqp

import (
	"encoding/binary"
	"slices"
	"sync"

	"github.com/weirmq/weir/internal/body"
	"github.com/weirmq/weir/internal/broker"
	wire "github.com/weirmq/weir/internal/codec/amqp"
)

// This file is the writer's, and all of it needs mu.

const (
	// maxParked is the bytes that may wait for sessions' windows before they hold up the connection's other sessions.
	maxParked = 16 << 20
	maxPooled = 4 << 20
)

var payloads = sync.Pool{New: func() any { return new([]byte) }}

// parcel is what must pass the session's window in order: a delivery or, with no
// Message, the end of a drain that left credit unused.
type parcel struct {
	sender *sender
	broker.Delivery
	unused uint32
	// payload is set once the first frame is due, and rest is the part of it that is left.
	payload *[]byte
	rest    []byte
}

func (s *session) appendOrPark(dst []byte, p parcel) []byte {
	wasOpen := len(s.parked) == 0
	if wasOpen {
		var whole bool
		if dst, whole = s.appendParcel(dst, &p); whole {
			return dst
		}
	}
	s.parked = append(s.parked, p)
	if s.writer.parkedSize += p.Size; wasOpen {
		s.allowAll()
	}
	return dst
}

func (s *session) appendParked(dst []byte) []byte {
	for len(s.parked) > 0 {
		var whole bool
		if dst, whole = s.appendParcel(dst, &s.parked[0]); !whole {
			break
		}
		s.writer.parkedSize -= s.parked[0].Size
		if s.parked[0], s.parked = (parcel{}), s.parked[1:]; len(s.parked) == 0 {
			s.allowAll()
		}
	}
	return dst
}

// allowAll stops or restarts the session's consumers, as its window shuts or opens.
func (s *session) allowAll() {
	for _, l := range s.senders {
		l.allow(l.draining)
	}
	s.writer.asked = true
}

// dropDetached forgets the deliveries of links that have been closed.
func (s *session) dropDetached() {
	s.unsettled.compact()
	if len(s.parked) == 0 {
		return
	}
	s.parked = slices.DeleteFunc(s.parked, func(p parcel) bool {
		if p.sender.detached {
			s.writer.parkedSize -= p.Size
		}
		return p.sender.detached
	})
	if len(s.parked) == 0 {
		s.allowAll()
	} else {
		s.out.Push(output{kind: reopened, session: s}, 0) // what is first now may need no room
	}
}

// appendParcel appends as much as the window allows, and reports whether that was all.
func (s *session) appendParcel(dst []byte, p *parcel) (_ []byte, whole bool) {
	l, t := p.sender, &s.writer.transfer
	switch {
	case l.detached:
		return dst, true
	case p.Message == nil:
		return l.appendDrained(dst, p.unused), true
	case s.room == 0:
		return dst, false
	}
	*t = wire.Transfer{Handle: l.handle, Settled: l.presettled}
	if p.payload == nil {
		p.payload = payloads.Get().(*[]byte)
		if err := p.render(); err != nil {
			l.undeliverable(p.Tag, err)
			return dst, true
		}
		if size := uint64(len(p.rest)); l.maxSize > 0 && size > l.maxSize {
			return l.appendFailure(dst, wire.Errorf(wire.MessageSizeExceeded, "the next message has %d bytes, and the link's max-message-size is %d", size, l.maxSize)), true
		}
		if !l.start(p.Tag, t) {
			return dst, true
		}
	}
	for ; s.room > 0 && len(p.rest) > 0; s.room-- {
		dst, p.rest, _ = wire.AppendTransfer(dst, s.channel, t, p.rest, s.frameSize) // any frame size has room
		s.nextTransfer++
	}
	if whole = len(p.rest) == 0; whole && cap(*p.payload) <= maxPooled {
		payloads.Put(p.payload)
	}
	return dst, whole
}

func (p *parcel) render() error {
	content, err := body.ToAMQP(p.Message.Body)
	if err == nil {
		*p.payload, err = wire.AppendMessage((*p.payload)[:0], p.Message, uint32(p.Attempts), content)
		p.rest = *p.payload
	}
	return err
}

// start numbers a delivery in its first transfer. It reports false if the broker has taken the message back.
func (l *sender) start(tag uint64, t *wire.Transfer) bool {
	switch {
	case l.browsing:
	case l.presettled:
		// It ends only now, so that what never reaches the wire is not lost.
		l.writer.asked = true
		if l.consumer.Settle(broker.Settlement{First: tag, Last: tag, Outcome: broker.Accept}, nil) != nil {
			l.refund()
			return false
		}
	default:
		l.unsettled.list = append(l.unsettled.list, sent{l.nextDelivery, tag, l})
	}
	id := uint32(l.nextDelivery)
	binary.BigEndian.PutUint32(l.writer.tag[:], id)
	t.DeliveryID, t.DeliveryTag, t.MessageFormat = wire.Some(id), l.writer.tag[:], wire.Some[uint32](0)
	l.nextDelivery++
	l.count, l.lastSent = l.count+1, tag
	return true
}

// undeliverable dead-letters a message that AMQP cannot carry. A browser only leaves it out.
func (l *sender) undeliverable(tag uint64, cause error) {
	l.link.Log.Warn("a message cannot be given to an AMQP client", "error", cause)
	if !l.browsing {
		reason := "it cannot be given to an AMQP client: " + cause.Error()
		_ = l.consumer.Settle(broker.Settlement{First: tag, Last: tag, Outcome: broker.Reject, Reason: reason}, nil) // else it has gone back already
	}
	l.refund()
}

// refund gives the broker again the credit of a delivery that was not sent.
func (l *sender) refund() {
	l.lead.Add(-1)
	l.allow(l.draining)
	l.writer.asked = true
}
