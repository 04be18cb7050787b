package main

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/weirmq/weir/internal/codec/amqp"
	"github.com/weirmq/weir/internal/message"
)

const (
	sendingLink = iota
	receivingLink
	// wideWindow leaves flow control to the links.
	wideWindow = math.MaxInt32
	// frameSize is the largest that Weir takes.
	frameSize = 128 << 10
)

// amqpClient pipelines each batch, and waits for every outcome.
// Weir keeps a sender's credit far above one batch, so that is not counted.
type amqpClient struct {
	wire
	frames  *amqp.Reader
	payload []byte
	// sent and received count deliveries, and framesIn the transfers that carried the latter.
	sent, received, framesIn uint32
	prefetch                 uint32
}

func connectAMQP(ctx context.Context, b *broker, name string) (client, error) {
	conn, err := b.dial(ctx)
	if err != nil {
		return nil, err
	}
	c := &amqpClient{wire: newWire(conn)}
	c.frames = amqp.NewReader(c.in, frameSize)
	c.out = amqp.AppendProtocol(nil, amqp.ProtocolAMQP)
	c.post(&amqp.Open{ContainerID: name, MaxFrameSize: amqp.Some[uint32](frameSize)})
	c.post(&amqp.Begin{IncomingWindow: wideWindow, OutgoingWindow: wideWindow})
	c.post(&amqp.Attach{
		Name: "out", Handle: sendingLink, InitialDeliveryCount: amqp.Some[uint32](0), Target: &amqp.Target{Terminus: amqp.Terminus{Address: queue}},
	})
	if err := c.flush(); err != nil {
		return nil, err
	}
	if _, err := amqp.ReadProtocol(c.in); err != nil {
		return nil, err
	}
	_, _, err = awaitFrame[*amqp.Flow](c)
	return c, err
}

func (c *amqpClient) post(body amqp.Composite) { c.put(amqp.AppendFrame(c.out, 0, body)) }

func awaitFrame[T amqp.Composite](c *amqpClient) (none T, payload []byte, _ error) {
	for {
		frame, err := c.frames.Read()
		if err != nil {
			return none, nil, err
		}
		switch body := frame.Body.(type) {
		case *amqp.Detach, *amqp.End, *amqp.Close:
			return none, nil, fmt.Errorf("the broker said %s %+v", amqp.Name(body), body)
		case T:
			return body, frame.Payload, nil
		}
	}
}

func (c *amqpClient) send(bodies [][]byte) (err error) {
	// The headers are those that the OpenWire client sends.
	m := &message.Message{Destination: destination, Persistent: true, Priority: message.DefaultPriority, Timestamp: time.Now().UnixMilli()}
	var t amqp.Transfer
	for _, text := range bodies {
		m.Label = message.Label{Producer: message.Producer{Connection: "ID:bench-sender", Session: 1, Number: 1}, Sequence: int64(c.sent)}
		if c.payload, err = amqp.AppendMessage(c.payload[:0], m, 0, amqp.BytesBody(message.TextBody, text)); err != nil {
			return err
		}
		t.DeliveryID, t.MessageFormat = amqp.Some(c.sent), amqp.Some[uint32](0)
		t.DeliveryTag = binary.BigEndian.AppendUint32(t.DeliveryTag[:0], c.sent)
		c.sent++
		for rest := c.payload; len(rest) > 0; {
			if c.out, rest, err = amqp.AppendTransfer(c.out, 0, &t, rest, frameSize); err != nil {
				return err
			}
		}
	}
	if err := c.flush(); err != nil {
		return err
	}
	for open := len(bodies); open > 0; {
		d, _, err := awaitFrame[*amqp.Disposition](c)
		if err != nil {
			return err
		}
		if _, ok := d.State.(*amqp.Accepted); !ok {
			return fmt.Errorf("the outcome is %+v", d.State)
		}
		open -= int(d.Last.Or(d.First)-d.First) + 1
	}
	return nil
}

func (c *amqpClient) subscribe(prefetch int) error {
	c.prefetch = uint32(prefetch)
	c.post(&amqp.Attach{Name: "in", Handle: receivingLink, Role: amqp.RoleReceiver, Source: &amqp.Source{Terminus: amqp.Terminus{Address: queue}}})
	if err := c.renewCredit(); err != nil {
		return err
	}
	_, _, err := awaitFrame[*amqp.Attach](c)
	return err
}

func (c *amqpClient) renewCredit() error {
	c.post(&amqp.Flow{
		NextIncomingID: amqp.Some(c.framesIn), IncomingWindow: wideWindow, OutgoingWindow: wideWindow,
		Handle: amqp.Some[uint32](receivingLink), DeliveryCount: amqp.Some(c.received), LinkCredit: amqp.Some(c.prefetch),
	})
	return c.flush()
}

func (c *amqpClient) receive(count int, check func([]byte) error) error {
	first := c.received
	for range count {
		c.payload = c.payload[:0]
		for more := true; more; c.framesIn++ {
			t, part, err := awaitFrame[*amqp.Transfer](c)
			if err != nil {
				return err
			}
			c.payload, more = append(c.payload, part...), t.More
		}
		m, err := amqp.DecodeMessage(c.payload)
		if err != nil {
			return err
		}
		text, err := amqp.BodyBytes(m.Body.Data)
		if err = errors.Join(err, check(text)); err != nil {
			return err
		}
		c.received++
	}
	c.post(&amqp.Disposition{Role: amqp.RoleReceiver, First: first, Last: amqp.Some(c.received - 1), Settled: true, State: &amqp.Accepted{}})
	return c.renewCredit()
}
