package amqp

import (
	"github.com/weirmq/weir/internal/broker"
	wire "github.com/weirmq/weir/internal/codec/amqp"
)

// output is one item in the outbox. Its kind says which other fields it has.
type output struct {
	kind           outputKind
	number, handle uint32
	frame          []byte
	session        *session
	sender         *sender
	within         *transaction
	delivery       broker.Delivery
}

type outputKind uint8

const (
	// plainFrame and lastFrame are encoded already. Nothing is written after a lastFrame.
	plainFrame outputKind = iota
	lastFrame
	// acceptance is of the session's delivery with that number, perhaps within a transaction.
	acceptance
	// sessionFlow tells a session's state; receiverFlow also renews the credit of a
	// handle whose delivery-count is number.
	sessionFlow
	receiverFlow
	// reopened says that the session's window has room again.
	reopened

	// The rest are a sender's. The number of drained is the credit left unused.
	delivery
	drained
	senderFlow
	sourceGone
)

// writer is the state of the outbox's encoding, under mu.
type writer struct {
	closed bool
	// asked is set when the writer has made a request of the broker that needs a Flush.
	asked bool
	// taken is the size of the deliveries whose room the broker has not got back,
	// and parkedSize that of those among them which wait for a session's window.
	taken, parkedSize int

	// accepted is the range that is encoded from start to end in the output, if nothing has followed it.
	accepted struct {
		session    *session
		within     *transaction
		start, end int
	}
	// These save an allocation for each frame.
	disposition wire.Disposition
	transfer    wire.Transfer
	flow        wire.Flow
	tag         [4]byte
}

// send queues a frame, or for a nil body a keep-alive.
func (c *connection) send(channel uint16, body wire.Composite) {
	item := c.prepare(channel, body)
	c.out.Push(item, len(item.frame))
}

func (c *connection) sendBytes(data []byte) {
	c.unread.Add(int64(len(data)))
	c.out.Push(output{frame: data}, len(data))
}

// prepare encodes a frame for the outbox. It closes the connection if the client cannot take it.
func (c *connection) prepare(channel uint16, body wire.Composite) output {
	frame, err := wire.AppendFrame(nil, channel, body)
	if len(frame) > int(c.frameSize) {
		err = wire.Errorf(wire.FrameSizeTooSmall, "the broker's %s has %d bytes, and frames may have %d", wire.Name(body), len(frame), c.frameSize)
	}
	if err != nil {
		c.close(err)
		return output{}
	}
	c.unread.Add(int64(len(frame)))
	return output{frame: frame}
}

// appendFrame is for frames that echo nothing of the client's, and so cannot fail.
func appendFrame(dst []byte, channel uint16, body wire.Composite) []byte {
	dst, _ = wire.AppendFrame(dst, channel, body)
	return dst
}

func (c *connection) encode(dst []byte, item *output) []byte {
	c.mu.Lock()
	defer c.mu.Unlock()
	w := &c.writer
	w.taken += item.delivery.Size
	if item.kind != acceptance {
		w.accepted.session = nil
	}
	if w.closed || item.sender != nil && item.sender.detached {
		return dst
	}
	switch item.kind {
	case acceptance:
		return w.appendAcceptance(dst, item)
	case sessionFlow:
		return item.session.appendFlow(dst, wire.Flow{})
	case receiverFlow:
		return item.session.appendFlow(dst, wire.Flow{
			Handle: wire.Some(item.handle), DeliveryCount: wire.Some(item.number), LinkCredit: wire.Some[uint32](linkCredit),
		})
	case reopened:
		return item.session.appendParked(dst)
	case delivery, drained:
		return item.sender.appendOrPark(dst, parcel{sender: item.sender, Delivery: item.delivery, unused: item.number})
	case senderFlow:
		return item.sender.appendState(dst)
	case sourceGone:
		return item.sender.appendFailure(dst, wire.Errorf(wire.ResourceDeleted, "the link's source was deleted"))
	}
	w.closed = item.kind == lastFrame
	c.unread.Add(-int64(len(item.frame)))
	return append(dst, item.frame...)
}

// appendAcceptance widens the disposition that ends dst, if it can, so that one frame answers a whole sync.
func (w *writer) appendAcceptance(dst []byte, item *output) []byte {
	last, d := &w.accepted, &w.disposition
	if last.session == item.session && last.within == item.within && last.end == len(dst) && d.Last.Or(d.First)+1 == item.number && item.number != 0 {
		dst, d.Last = dst[:last.start], wire.Some(item.number)
	} else {
		*d = wire.Disposition{Role: wire.RoleReceiver, First: item.number, Settled: true, State: &wire.Accepted{}}
		if item.within != nil {
			d.State = &item.within.accepted
		}
		last.session, last.within, last.start = item.session, item.within, len(dst)
	}
	dst = appendFrame(dst, item.session.channel, d)
	last.end = len(dst)
	return dst
}

// written follows each write to the socket.
func (c *connection) written(int) {
	c.mu.Lock()
	w := &c.writer
	free, asked := w.taken-max(w.parkedSize-maxParked, 0), w.asked
	if w.asked = false; free >= broker.WrittenStep {
		w.taken -= free
	}
	c.mu.Unlock()
	if free >= broker.WrittenStep {
		c.client.Written(free)
	} else if asked {
		c.client.Flush()
	}
}
