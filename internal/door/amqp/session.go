package amqp

import (
	"math"
	"sync/atomic"

	wire "github.com/weirmq/weir/internal/codec/amqp"
)

const (
	// window is the session window that clients get. It need hold nobody back,
	// because the reader stops reading while the store is behind.
	window = math.MaxInt32
	// windowRenewal is the number of frames after which it is told again.
	windowRenewal = 1 << 24
)

// session is an AMQP session. Its channel and its links' handles are those that the client chose.
type session struct {
	*connection
	channel      uint16
	nextIncoming atomic.Uint32

	// These are the reader's. ending is set while the client has yet to answer an end.
	ending    bool
	receivers map[uint32]*receiver

	// The rest is under mu, but the reader may read senders without it.
	senders map[uint32]*sender
	// nextTransfer numbers frames, of which the client takes room more. nextDelivery numbers messages.
	nextTransfer, room uint32
	nextDelivery       int64
	// parked is what waits for room, in order.
	parked    []parcel
	unsettled unsettled
}

func (c *connection) begin(channel uint16, request *wire.Begin) error {
	switch {
	case channel > maxChannel:
		return wire.Errorf(wire.FramingError, "channel %d is above the limit of %d", channel, maxChannel)
	case c.sessions[channel] != nil:
		return wire.Errorf(wire.IllegalState, "channel %d has a session already", channel)
	case request.RemoteChannel.Set:
		return wire.Errorf(wire.IllegalState, "a begin answers one that the broker never sent")
	}
	s := &session{connection: c, channel: channel, room: request.IncomingWindow, receivers: map[uint32]*receiver{}, senders: map[uint32]*sender{}}
	s.nextIncoming.Store(request.NextOutgoingID)
	c.sessions[channel] = s
	s.say(&wire.Begin{RemoteChannel: wire.Some(channel), IncomingWindow: window, OutgoingWindow: window})
	return nil
}

func (s *session) say(body wire.Composite) { s.send(s.channel, body) }

func (s *session) serve(frame wire.Frame) error {
	if request, ok := frame.Body.(*wire.End); ok {
		err := s.end(nil, request.Error == nil)
		delete(s.sessions, s.channel)
		return err
	}
	if s.ending {
		s.passOver(frame.Body)
		return nil
	}
	switch body := frame.Body.(type) {
	case *wire.Transfer:
		return s.transfer(body, frame.Payload)
	case *wire.Disposition:
		return s.disposition(body)
	case *wire.Flow:
		return s.flow(body)
	case *wire.Attach:
		return s.attach(body)
	case *wire.Detach:
		return s.detach(body)
	}
	return wire.Errorf(wire.IllegalState, "%s came on a connection that is open", wire.Name(frame.Body))
}

// passOver drops a frame that came too late. A transaction that it was part of must not commit without it.
func (s *session) passOver(body wire.Composite) {
	var state wire.DeliveryState
	switch body := body.(type) {
	case *wire.Transfer:
		state = body.State
	case *wire.Disposition:
		state = body.State
	}
	within, _ := state.(*wire.TransactionalState)
	s.doom(within, errCutShort)
}

// fail ends the session for a fault of the client's.
func (s *session) fail(condition wire.Symbol, format string, args ...any) error {
	cause := wire.Errorf(condition, format, args...)
	s.link.Log.Debug("ending a session", "protocol", "amqp", "error", cause)
	return s.end(cause, false)
}

func (s *session) unattached(handle uint32) error {
	return s.fail(wire.UnattachedHandle, "no link is attached with the handle %d", handle)
}

func (s *session) end(cause error, orderly bool) error {
	if s.ending {
		return nil
	}
	s.ending = true
	s.closeSenders(orderly)
	for _, l := range s.senders {
		l.forget()
	}
	for _, l := range s.receivers {
		l.forget()
	}
	if err := s.sync(); err != nil {
		return err
	}
	s.say(&wire.End{Error: explain(cause, s.frameSize)})
	return nil
}

func (s *session) closeSenders(orderly bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, l := range s.senders {
		l.close(orderly)
	}
	s.dropDetached()
}

func (s *session) flow(f *wire.Flow) error {
	from, to := s.senders[f.Handle.Value], s.receivers[f.Handle.Value]
	if !f.Handle.Set {
		from, to = nil, nil
	} else if from == nil && to == nil {
		return s.unattached(f.Handle.Value)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	// Frames on their way to the client use up the window that it gives.
	s.room = f.IncomingWindow - min(f.IncomingWindow, s.nextTransfer-f.NextIncomingID.Value)
	if len(s.parked) > 0 && s.room > 0 {
		s.out.Push(output{kind: reopened, session: s}, 0)
	}
	if from != nil {
		from.takeCredit(f)
	}
	switch {
	case !f.Echo:
	case from != nil:
		s.out.Push(output{kind: senderFlow, sender: from}, 0)
	case to != nil:
		to.renewCredit()
	default:
		s.out.Push(output{kind: sessionFlow, session: s}, 0)
	}
	return nil
}

// appendFlow completes a flow with the session's state.
func (s *session) appendFlow(dst []byte, f wire.Flow) []byte {
	f.NextIncomingID, f.IncomingWindow = wire.Some(s.nextIncoming.Load()), window
	f.NextOutgoingID, f.OutgoingWindow = s.nextTransfer, window
	s.writer.flow = f
	return appendFrame(dst, s.channel, &s.writer.flow)
}

// widen returns the count nearest to near that has the low 32 bits of serial.
func widen(serial uint32, near int64) int64 { return near + int64(int32(serial-uint32(near))) }
