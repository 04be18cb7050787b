package client

import (
	"errors"
	"strings"

	"github.com/Azure/go-amqp"
)

// The broker takes any number up to a source's highest for a resend. If it refused
// message 5 and stored 6, and both answers were lost, then 5 would be confirmed when
// it came again, and never stored. So no message may pass one whose refusal we have
// not heard, and plain pipelining will not do.
//
// Instead there is one batch in flight, in which only the last message asks for an
// answer. Refusing any of the others makes the broker detach the link and drop what
// follows, so the last one's confirmation stands for them all. A detach does not say
// which was refused; smaller batches are sent until that one comes last.

// transmit empties the outbox until the Client's life ends.
func (c *Client) transmit() {
	defer c.outbox.abandon()
	t := transmitter{Client: c, limit: batchCount}
	for {
		session, err := c.newSession(c.life)
		if err != nil {
			return
		}
		err = t.sendBatches(session)
		_ = session.Close(wire) // what was unconfirmed is still in line
		if err != nil && c.life.Err() == nil {
			c.options.Log.Info("cannot send to Weir yet", "error", err)
			t.retry.pause(c.life)
		}
	}
}

type transmitter struct {
	*Client
	// limit is the most messages that the next batch may have.
	limit int
	retry backoff
}

// sendBatches returns when the link is lost; with nil if a refusal was the cause.
func (t *transmitter) sendBatches(session *amqp.Session) error {
	link, err := session.NewSender(wire, "", nil)
	if err != nil {
		return err
	}
	for {
		batch := t.outbox.take(t.limit)
		if len(batch) == 0 {
			select {
			case <-t.outbox.filled:
				continue
			case <-t.life.Done():
				return nil
			}
		}
		at, err := write(link, batch)
		_, detached := errors.AsType[*amqp.LinkError](err)
		switch answer := answerIn(err); {
		case err == nil:
			t.outbox.resolve(0, len(batch), nil)
			t.limit, t.retry = min(2*t.limit, batchCount), 0
		case answer == nil, detached && len(batch) == 1:
			return err
		case detached:
			t.limit = len(batch) / 2
			return nil
		default:
			t.outbox.resolve(at, 1, batch[at].outcomeOf(answer))
		}
	}
}

// write returns the place in the batch at which it failed, if it did.
func write(link *amqp.Sender, batch []*Confirmation) (int, error) {
	for at, s := range batch {
		if err := link.Send(wire, s.message, &amqp.SendOptions{Settled: at < len(batch)-1}); err != nil {
			return at, err
		}
	}
	return 0, nil
}

// outcomeOf interprets a refusal. One that depends on the moment, such as a full
// disk, says nothing of an earlier try, which may have been stored.
func (s *Confirmation) outcomeOf(answer *amqp.Error) error {
	lasting := false
	switch answer.Condition {
	case amqp.ErrCondInvalidField, amqp.ErrCondDecodeError, amqp.ErrCondMessageSizeExceeded:
		lasting = true
	case amqp.ErrCondNotFound:
		lasting = !s.isTemporary()
	}
	if lasting || s.tries == 1 {
		return refusalOf(answer)
	}
	return unknown(errors.New("a resend was refused: " + answer.Description))
}

func (s *Confirmation) isTemporary() bool {
	to := *s.message.Properties.To
	return strings.Contains(to, "temp-queue://") || strings.Contains(to, "temp-topic://")
}

// awaitsDisk reports whether the broker is sure to sync before it confirms the message.
// It stores nothing for temporary destinations, or for its own topics.
func (s *Confirmation) awaitsDisk() bool {
	return s.message.Header.Durable && !s.isTemporary() && !strings.Contains(*s.message.Properties.To, "ActiveMQ.")
}
