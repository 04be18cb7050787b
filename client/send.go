package client

import (
	"context"

	"github.com/Azure/go-amqp"
)

// Send puts a message on a queue, and returns once the broker has confirmed it. It
// waits through reconnections for as long as ctx lasts. If ctx ends before the message
// has left, it never will; if later, the error is ErrOutcomeUnknown, and the Client
// goes on trying, in order and without a duplicate.
func (c *Client) Send(ctx context.Context, queue string, m Message) error {
	sent, err := c.SendAsync(ctx, queue, m)
	if err != nil {
		return err
	}
	if err := await(ctx, sent.done); err != nil && c.outbox.withdraw(sent, err) {
		return err
	}
	return sent.Wait(ctx)
}

// Publish is Send for a topic.
func (c *Client) Publish(ctx context.Context, topic string, m Message) error {
	return c.Send(ctx, topicAddress(topic), m)
}

// SendAsync puts a message in line and returns, so that many can share a round trip and
// a write to disk. ctx bounds only the wait for room, when 4,096 messages or 16 MiB are
// unconfirmed. A refused message does not stop those behind it, so wait for each Confirmation.
func (c *Client) SendAsync(ctx context.Context, queue string, m Message) (*Confirmation, error) {
	return c.enqueue(ctx, queue, c.newID(), &m)
}

// PublishAsync is SendAsync for a topic.
func (c *Client) PublishAsync(ctx context.Context, topic string, m Message) (*Confirmation, error) {
	return c.SendAsync(ctx, topicAddress(topic), m)
}

func (c *Client) enqueue(ctx context.Context, to, id string, m *Message) (*Confirmation, error) {
	encoded, size, err := m.encode(queueAddress(to), id)
	if err != nil {
		return nil, err
	}
	encoded.Annotations["x-opt-weir-source"] = c.name
	sent := &Confirmation{message: encoded, size: size, done: make(chan struct{})}
	if err := c.outbox.add(ctx, sent); err != nil {
		return nil, err
	}
	return sent, nil
}

// Confirmation is the outcome of a send, once there is one.
type Confirmation struct {
	message *amqp.Message
	size    int
	// tries counts the times that the message was taken for the wire.
	tries int
	done  chan struct{}
	err   error
}

// Wait returns nil once the broker has confirmed the message. If ctx ends first the
// error is ErrOutcomeUnknown; the send goes on, and Wait may be called again.
func (s *Confirmation) Wait(ctx context.Context) error {
	if err := await(ctx, s.done); err != nil {
		return unknown(err)
	}
	return s.err
}
