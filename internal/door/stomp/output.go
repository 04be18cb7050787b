package stomp

import (
	"fmt"
	"strconv"

	"github.com/weirmq/weir/internal/broker"
	wire "github.com/weirmq/weir/internal/codec/stomp"
)

// output is one item in the outbox: a finished frame, or a delivery to a subscription.
type output struct {
	frame    []byte
	to       *subscription
	delivery broker.Delivery
	// final marks the connection's last item, which may have no frame.
	final bool
}

// writer is the state of encode and written, which only the outbox calls.
type writer struct {
	// automatic are the ack:auto subscriptions with messages in the write under way.
	automatic []*subscription
	// unreported is the room not yet given back to the session.
	unreported int
	ended      bool
}

func (c *connection) refusal(cause error, receipt string) output {
	var more []wire.Header
	if c.session == nil {
		more = append(more, wire.Header{Name: "version", Value: wire.Versions})
	}
	return output{frame: wire.AppendError(nil, c.version, fmt.Sprintf("%.2000s", cause), receipt, more...)}
}

func (c *connection) encode(dst []byte, item *output) []byte {
	switch {
	case c.writer.ended:
		return dst
	case item.to == nil:
		c.writer.ended = item.final
		return append(dst, item.frame...)
	case c.evicted.Load():
		return dst
	}
	s, d := item.to, &item.delivery
	content, err := wire.ContentOf(d.Message.Body, s.transformation)
	if err == nil {
		dst, err = c.appendMessage(dst, s, d, content)
	}
	if err != nil {
		c.link.Log.Warn("a message cannot be given to a STOMP client", "id", d.Message.ID, "error", err)
		reason := "it cannot be given to a STOMP client: " + err.Error()
		_ = s.Settle(broker.Settlement{First: d.Tag, Last: d.Tag, Outcome: broker.Reject, Reason: reason}, nil) // else it has gone back already
		c.session.Flush()
	}
	return dst
}

// appendMessage leaves out a message whose subscription has stopped, so that it goes back unseen.
func (c *connection) appendMessage(dst []byte, s *subscription, d *broker.Delivery, content wire.Content) ([]byte, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.stopped {
		return dst, nil
	}
	head := wire.Delivery{Subscription: s.id, Redelivered: d.Attempts > 0}
	switch {
	case s.mode == ackAuto:
	case c.version == wire.V12:
		var text [48]byte
		head.Ack = string(strconv.AppendUint(append(strconv.AppendUint(text[:0], s.number, 10), '-'), d.Tag, 10))
	default:
		head.MessageID = s.unacked.nameFor(d)
	}
	dst, err := wire.AppendMessage(dst, c.version, d.Message, c.names, head, content)
	switch {
	case err != nil:
	case s.mode != ackAuto:
		s.unacked.add(sent{d.Tag, head.MessageID})
	case s.writing == 0:
		c.writer.automatic = append(c.writer.automatic, s)
		fallthrough
	default:
		s.writing = d.Tag
	}
	return dst, err
}

// written follows each write that the socket has taken whole. Only now are ack:auto messages consumed.
func (c *connection) written(size int) {
	w := &c.writer
	for _, s := range w.automatic {
		s.acceptWritten()
	}
	if w.unreported += size; len(w.automatic) > 0 || w.unreported >= broker.WrittenStep {
		size, w.unreported, w.automatic = w.unreported, 0, dropFront(w.automatic, len(w.automatic))
		c.session.Written(size)
	}
	if w.ended {
		c.link.CloseWrite()
	}
}
