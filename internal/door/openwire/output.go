package openwire

import (
	"errors"
	"log/slog"
	"time"

	"github.com/weirmq/weir/internal/body"
	"github.com/weirmq/weir/internal/broker"
	wire "github.com/weirmq/weir/internal/codec/openwire"
	"github.com/weirmq/weir/internal/message"
)

// output is one item in the outbox. With no field but correlation set, it is a plain Response.
type output struct {
	correlation int32
	command     wire.Command
	// consumer gets the delivery, which has no Message at the end of a pull or a browse.
	consumer *consumer
	delivery broker.Delivery
	// version and session tell the writer of a change, in step with what it writes.
	version int
	session *broker.Session
}

func (c *connection) send(command wire.Command) { c.out.Push(output{command: command}, 0) }

func (c *connection) respond(to wire.Header) {
	if to.ResponseRequired {
		c.out.Push(output{correlation: to.ID}, 0)
	}
}

// done returns what answers a command once it is durable; nil if no answer is wanted.
func (c *connection) done(to wire.Header) broker.Done {
	if !to.ResponseRequired {
		return nil
	}
	return c.doneWith(output{correlation: to.ID})
}

// doneWith leaves a request unanswered if the broker stops first: the socket
// closes, and that is how OpenWire says that the outcome is unknown.
func (c *connection) doneWith(answer output) broker.Done {
	return func(err error) {
		if err == nil {
			c.out.Push(answer, 0)
		}
	}
}

func (c *connection) refuse(to wire.Header, err error) {
	exception := wire.Exception{Class: classOf(err), Message: err.Error()}
	if to.ResponseRequired {
		c.link.Log.Debug("request refused", "error", err)
		c.send(&wire.ExceptionResponse{CorrelationID: to.ID, Exception: exception})
		return
	}
	// The client may have no listener for it, so the log has it too; less and less often, lest it flood.
	if c.unheardRefusals++; c.unheardRefusals&(c.unheardRefusals-1) == 0 {
		c.link.Log.Warn("a request that wanted no answer was refused", "error", err, "so_far", c.unheardRefusals)
	}
	c.send(&wire.ConnectionError{Exception: exception})
}

func isFatal(err error) bool {
	return err != nil && (errors.Is(err, broker.ErrClosed) || errors.Is(err, broker.ErrOutcomeUnknown))
}

// classed is an error with its Java class.
type classed struct {
	error
	class string
}

func classOf(err error) string {
	var known classed
	switch {
	case errors.As(err, &known):
		return known.class
	case errors.Is(err, broker.ErrInvalidDestination), errors.Is(err, broker.ErrNotFound):
		return wire.ClassInvalidDestination
	case errors.Is(err, broker.ErrInvalidSelector):
		return wire.ClassInvalidSelector
	case errors.Is(err, broker.ErrClientIDInUse):
		return wire.ClassInvalidClientID
	case errors.Is(err, broker.ErrFull):
		return wire.ClassResourceAllocation
	case errors.Is(err, broker.ErrRolledBack):
		return wire.ClassTransactionRolledBack
	}
	return wire.ClassJMSException
}

// writer turns outputs into frames. Only the outbox calls it.
type writer struct {
	encoder  wire.Encoder
	session  *broker.Session
	log      *slog.Logger
	response wire.Response
	dispatch wire.MessageDispatch
}

func (w *writer) encode(dst []byte, item *output) []byte {
	command := item.command
	switch {
	case item.consumer != nil:
		return w.appendDelivery(dst, item.consumer, &item.delivery)
	case item.version != 0:
		w.encoder.Version = item.version
		return dst
	case item.session != nil:
		w.session = item.session
		return dst
	case command == nil:
		w.response.CorrelationID, command = item.correlation, &w.response
	}
	dst, err := w.encoder.Append(dst, command)
	if err != nil {
		w.log.Error("cannot encode a command", "error", err)
	}
	return dst
}

func (w *writer) appendDelivery(dst []byte, to *consumer, d *broker.Delivery) []byte {
	w.dispatch = wire.MessageDispatch{Consumer: to.id, Destination: to.destination}
	var err error
	if d.Message != nil {
		w.dispatch.Destination, w.dispatch.RedeliveryCounter = d.Message.Destination, int32(d.Attempts)
		w.dispatch.Message = wire.Message{
			BrokerSequence: int64(d.Tag), RedeliveryCounter: int32(d.Attempts), FirstInGroup: d.FirstInGroup,
			BrokerOutTime: max(time.Now().UnixMilli(), d.Message.EnqueuedAt), Data: announcement(d.Message.Body),
		}
		w.dispatch.Message.Envelope, err = inOpenWireForm(d)
	}
	if err == nil {
		dst, err = w.encoder.Append(dst, &w.dispatch)
	}
	if w.dispatch.Message.Envelope = nil; err != nil {
		w.log.Warn("a message cannot be given to an OpenWire client", "error", err)
		if d.Message != nil {
			to.undeliverable(d.Tag, err)
		}
	}
	return dst
}

func inOpenWireForm(d *broker.Delivery) (*message.Message, error) {
	if d.Message.Body.Encoding == message.OpenWire && !d.Managed {
		return d.Message, nil
	}
	m := *d.Message
	if d.Managed {
		// With this property, a client does not discard on arrival a message that its own policy has given up on.
		m.Properties = m.Properties.With(message.Field{Name: "redeliveryDelay", Value: int64(0)})
	}
	var err error
	m.Body, err = body.ToOpenWire(m.Body)
	return &m, err
}

// announcement returns the command that an advisory carries, or nil for another body.
func announcement(content message.Body) wire.Command {
	a, ok := content.Advisory()
	if !ok {
		return nil
	}
	connection := wire.ConnectionID(a.Connection)
	consumer := wire.ConsumerID{Connection: a.Connection, Session: a.Session, Value: a.Number}
	producer := message.Producer{Connection: a.Connection, Session: a.Session, Number: a.Number}
	switch a.Event {
	case message.DestinationAdded:
		return &wire.DestinationInfo{Connection: connection, Destination: a.Destination, Op: wire.DestinationAdd}
	case message.DestinationRemoved:
		return &wire.DestinationInfo{Connection: connection, Destination: a.Destination, Op: wire.DestinationRemove}
	case message.ConsumerAdded:
		return &wire.ConsumerInfo{Consumer: consumer, Destination: a.Destination, Selector: a.Selector, ClientID: a.ClientID, Subscription: a.Subscription}
	case message.ConsumerRemoved:
		return &wire.RemoveInfo{Object: consumer}
	case message.ProducerAdded:
		return &wire.ProducerInfo{Producer: producer, Destination: a.Destination}
	case message.ProducerRemoved:
		return &wire.RemoveInfo{Object: producer}
	case message.ConnectionAdded:
		return &wire.ConnectionInfo{Connection: connection, ClientID: a.ClientID, User: a.User, ClientIP: "tcp://" + a.Address}
	default:
		return &wire.RemoveInfo{Object: connection}
	}
}
