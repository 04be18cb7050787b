package amqp

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/weirmq/weir/internal/broker"
	wire "github.com/weirmq/weir/internal/codec/amqp"
	"github.com/weirmq/weir/internal/door/link"
	"github.com/weirmq/weir/internal/message"
)

// idleTimeout is how long a client may be silent. It is told half of that, as the specification advises.
const idleTimeout = time.Minute

// greet takes a connection from its first byte through the exchange of opens.
func (c *connection) greet(b *broker.Broker) error {
	protocol, err := wire.ReadProtocol(c.link)
	want := wire.ProtocolSASL
	if err == nil && protocol == wire.ProtocolSASL {
		if err = c.authenticate(); err != nil {
			return err
		}
		want = wire.ProtocolAMQP
		protocol, err = wire.ReadProtocol(c.link)
	}
	switch {
	case err == nil && protocol == wire.ProtocolAMQP:
		c.sendBytes(wire.AppendProtocol(nil, protocol))
		return c.open(b)
	case err == nil:
		err = fmt.Errorf("the client asked for protocol layer %d, which is not offered here", protocol)
	case !errors.Is(err, wire.ErrProtocol):
		return err
	}
	c.sendBytes(wire.AppendProtocol(nil, want))
	return err
}

// expect reads the next frame that has a body, which must be a T.
func expect[T wire.Composite](c *connection) (body T, err error) {
	var frame wire.Frame
	for frame.Body == nil {
		if frame, err = c.frames.Read(); err != nil {
			return body, err
		}
	}
	body, ok := frame.Body.(T)
	if !ok {
		return body, wire.Errorf(wire.IllegalState, "%s came where %s was due", wire.Name(frame.Body), wire.Name(body))
	}
	return body, nil
}

func (c *connection) authenticate() error {
	c.sendBytes(wire.AppendProtocol(nil, wire.ProtocolSASL))
	c.send(0, &wire.SASLMechanisms{Mechanisms: []wire.Symbol{wire.Plain, wire.Anonymous}})
	choice, err := expect[*wire.SASLInit](c)
	if err != nil {
		return err
	}
	switch choice.Mechanism {
	case wire.Anonymous:
	case wire.Plain:
		err = c.readPlain(choice.InitialResponse)
	default:
		err = fmt.Errorf("the SASL mechanism %.40q is not offered; use PLAIN or ANONYMOUS", choice.Mechanism)
	}
	outcome := wire.SASLOutcome{Code: wire.SASLOK}
	if err != nil {
		outcome.Code = wire.SASLBadCredentials
	}
	c.send(0, &outcome)
	return err
}

// readPlain takes any well-formed credentials, since the broker has no users to check them against.
func (c *connection) readPlain(response []byte) error {
	if len(response) == 0 {
		c.send(0, &wire.SASLChallenge{Challenge: []byte{}})
		answer, err := expect[*wire.SASLResponse](c)
		if err != nil {
			return err
		}
		response = answer.Response
	}
	_, _, err := wire.ParsePlain(response)
	return err
}

// open answers with an open even when it refuses, because a close may only follow one.
func (c *connection) open(b *broker.Broker) error {
	request, err := expect[*wire.Open](c)
	if link.IsHangUp(err) {
		return err
	}
	answer := &wire.Open{
		ContainerID: b.ID(), MaxFrameSize: wire.Some[uint32](maxFrameSize), ChannelMax: wire.Some[uint16](maxChannel),
		IdleTimeOut:         uint32(idleTimeout.Milliseconds() / 2),
		OfferedCapabilities: []wire.Symbol{wire.AnonymousRelay, wire.DelayedDelivery, wire.SharedSubscriptions, wire.SoleConnection},
		Properties: wire.Map{
			{Key: wire.Symbol("product"), Value: "Weir"},
			{Key: wire.Symbol("queue-prefix"), Value: message.Destination{Kind: message.Queue}.String()},
			{Key: wire.Symbol("topic-prefix"), Value: message.Destination{Kind: message.Topic}.String()},
		},
	}
	if err == nil {
		err = c.connect(b, request)
	}
	if err != nil {
		answer.Properties = append(answer.Properties, wire.Entry{Key: wire.Symbol("amqp:connection-establishment-failed"), Value: true})
	}
	c.send(0, answer)
	if c.opened = true; err != nil {
		return err
	}
	c.link.Established()
	c.link.KeepAlive(time.Duration(request.IdleTimeOut)*time.Millisecond/2, idleTimeout, func() {
		c.send(0, nil)
		c.out.Flush()
	})
	return nil
}

func (c *connection) connect(b *broker.Broker, request *wire.Open) (err error) {
	size := request.MaxFrameSize.Or(maxFrameSize)
	if size < wire.MinFrameSize {
		return wire.Errorf(wire.InvalidField, "max-frame-size is %d, and must be at least %d", size, wire.MinFrameSize)
	}
	c.frameSize = min(size, maxFrameSize)
	c.client, err = b.ConnectBatching(broker.Identity{
		ClientID: request.ContainerID, SharesClientID: !slices.Contains(request.DesiredCapabilities, wire.SoleConnection),
		Protocol: "amqp", Address: c.link.RemoteAddr(),
	}, c)
	return err
}
