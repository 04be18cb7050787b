package client

import (
	"cmp"
	"context"
	"errors"
	"sync/atomic"
)

var errRetry = errors.New("the message is to be retried")

// ReceiveOptions narrow a Receive.
type ReceiveOptions struct {
	// Selector is a rule that the message must match.
	Selector string
}

// Received is a message that must be settled, once: by Accept, Retry or Reject. Each
// returns when the broker has recorded the outcome. After ErrOutcomeUnknown, as when
// the connection was lost in between, the message may come again.
type Received struct {
	Delivery
	listener *Listener
	verdict  chan error
	settled  atomic.Bool
}

// Receive waits for one message from a queue, and fetches none ahead. Each call has
// several round trips to make, so use Listen for a stream. options may be nil.
func (c *Client) Receive(ctx context.Context, queue string, options *ReceiveOptions) (*Received, error) {
	r, arrived := &Received{verdict: make(chan error)}, make(chan *Delivery)
	l := c.newListener(queue, cmp.Or(options, &ReceiveOptions{}).Selector, 1, nil)
	r.listener, l.handle = l, func(_ context.Context, d *Delivery) error {
		defer l.stop()
		select {
		case arrived <- d:
		case <-l.taking.Done():
			return errUntried
		}
		select {
		case verdict := <-r.verdict:
			return verdict
		case <-l.taking.Done():
			return errUntried
		}
	}
	if _, err := c.listen(ctx, l); err != nil {
		return nil, err
	}
	select {
	case d := <-arrived:
		r.Delivery = *d
		return r, nil
	case <-l.done:
		return nil, cmp.Or(l.err, ErrClosed)
	case <-ctx.Done():
		l.stop()
		return nil, context.Cause(ctx)
	}
}

// Accept consumes the message.
func (r *Received) Accept(ctx context.Context) error { return r.settle(ctx, nil) }

// Retry gives the message back, with a failed attempt counted.
func (r *Received) Retry(ctx context.Context) error { return r.settle(ctx, errRetry) }

// Reject dead-letters the message.
func (r *Received) Reject(ctx context.Context, reason string) error {
	return r.settle(ctx, Reject(errors.New(reason)))
}

func (r *Received) settle(ctx context.Context, verdict error) error {
	if r.settled.Swap(true) {
		return refuse("the message has been settled already")
	}
	select {
	case r.verdict <- verdict:
		return r.listener.Close(ctx)
	case <-r.listener.taking.Done():
		return ErrClosed
	}
}
