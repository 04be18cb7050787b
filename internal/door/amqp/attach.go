package amqp

import (
	"crypto/rand"

	"github.com/weirmq/weir/internal/broker"
	wire "github.com/weirmq/weir/internal/codec/amqp"
	"github.com/weirmq/weir/internal/message"
)

// endpoint is what the broker's end of a link has in either role.
type endpoint struct {
	*session
	handle uint32
	// detached is set once the link carries nothing more. Whoever sets it owes the
	// client a detach, unless the session ends. A sender's is under mu.
	detached bool
	// temporary is the destination that was made for the link, and goes with it.
	temporary message.Destination
}

func (s *session) attach(request *wire.Attach) error {
	switch {
	case s.senders[request.Handle] != nil || s.receivers[request.Handle] != nil:
		return s.fail(wire.HandleInUse, "a link is attached with the handle %d already", request.Handle)
	case s.links >= maxLinks:
		return s.fail(wire.ResourceLimitExceeded, "a connection may have at most %d links", maxLinks)
	case request.SndSettleMode.Value > wire.SendMixed || request.RcvSettleMode.Value > wire.ReceiveSecond:
		return s.fail(wire.InvalidField, "an attach has an unknown settle mode")
	}
	s.links++
	answer := &wire.Attach{
		Name: request.Name, Handle: request.Handle, Role: !request.Role,
		SndSettleMode: request.SndSettleMode, RcvSettleMode: request.RcvSettleMode,
	}
	if request.Role == wire.RoleSender {
		return s.attachReceiver(request, answer)
	}
	return s.attachSender(request, answer)
}

// refuse follows an attach that has no terminus with the reason.
func (e *endpoint) refuse(answer *wire.Attach, cause error) error {
	if isFatal(cause) {
		return cause
	}
	e.link.Log.Debug("link refused", "protocol", "amqp", "error", cause)
	e.say(answer)
	e.say(e.farewell(true, cause))
	return nil
}

func (e *endpoint) farewell(closed bool, cause error) *wire.Detach {
	return &wire.Detach{Handle: e.handle, Closed: closed, Error: explain(cause, e.frameSize)}
}

// locate returns the destination of a terminus. For a dynamic one it makes a
// temporary destination, and fills in its address.
func (e *endpoint) locate(t *wire.Terminus, capabilities []wire.Symbol) (message.Destination, error) {
	kind := wire.KindOf(capabilities)
	if !t.Dynamic {
		return wire.ParseAddress(t.Address, kind), nil
	}
	made := message.Destination{Kind: message.TempQueue, Name: rand.Text()}
	if kind.IsTopic() {
		made.Kind = message.TempTopic
	}
	if err := e.client.CreateDestination(made, nil); err != nil {
		return message.Destination{}, err
	}
	e.temporary, t.Address = made, made.String()
	return made, nil
}

// release gives up what any link holds.
func (e *endpoint) release() {
	if e.links--; !e.temporary.IsZero() {
		_ = e.client.DeleteDestination(e.temporary, nil) // one that is in use ends with the connection
	}
}

func (s *session) detach(request *wire.Detach) error {
	var answer *wire.Detach
	if l := s.receivers[request.Handle]; l != nil {
		if !l.detached {
			answer = l.farewell(request.Closed, nil)
		}
		l.forget()
	} else if l := s.senders[request.Handle]; l != nil {
		s.mu.Lock()
		owed := !l.detached
		l.close(request.Error == nil)
		s.dropDetached()
		s.mu.Unlock()
		if l.forget(); owed {
			var refusal error
			if request.Closed && l.subscription.Durable {
				if refusal = s.client.Unsubscribe(l.subscription, nil); isFatal(refusal) {
					return refusal
				}
			}
			answer = l.farewell(request.Closed, refusal)
		}
	} else {
		return s.unattached(request.Handle)
	}
	// The answer tells the client that all it did on the link is durable.
	err := s.sync()
	if err == nil && answer != nil {
		s.say(answer)
	}
	return err
}

func (s *session) newProducerID() broker.ProducerID {
	s.lastNumber++
	return broker.ProducerID{Session: int64(s.channel), Number: s.lastNumber}
}
