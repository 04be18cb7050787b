package client

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/Azure/go-amqp"
)

const defaultPrefetch = 100

// Handler takes a Listener's messages, one at a time. Returning nil consumes the message.
// An error has it delivered again, until the destination's max_attempts dead-letters it;
// see also Reject. ctx is cancelled when a Close stops waiting.
type Handler func(ctx context.Context, d *Delivery) error

// ListenOptions narrow and pace a Listener.
type ListenOptions struct {
	// Selector is a rule, such as "region = 'eu'", that messages must match.
	Selector string
	// Prefetch is the most messages that the Listener holds, 100 by default.
	// Those that it holds pass one that is retried, so use 1 for strict order.
	Prefetch int
}

// SubscribeOptions describe a subscription. With none, it hears what is published while it is connected.
type SubscribeOptions struct {
	// Selector and Prefetch are as in ListenOptions.
	Selector string
	Prefetch int
	// Name identifies a subscription that is Durable or Shared.
	Name string
	// Durable keeps messages while nobody listens. Unless it is also Shared, the
	// subscription belongs to Options.ClientID, which must be set.
	Durable bool
	// Shared divides the messages among all the listeners that give this Name, in any Client.
	Shared bool
}

// Listen hands a queue's messages to handle until the Listener or the Client is closed. To handle
// several at once, call it several times. ctx bounds only the start. options may be nil.
func (c *Client) Listen(ctx context.Context, queue string, handle Handler, options *ListenOptions) (*Listener, error) {
	o := cmp.Or(options, &ListenOptions{})
	return c.listen(ctx, c.newListener(queue, o.Selector, o.Prefetch, handle))
}

// Subscribe is Listen for a topic. If ctx ends first, a durable subscription may still have been made.
func (c *Client) Subscribe(ctx context.Context, topic string, handle Handler, options *SubscribeOptions) (*Listener, error) {
	o := cmp.Or(options, &SubscribeOptions{})
	switch {
	case (o.Durable || o.Shared) != (o.Name != ""):
		return nil, refuse("a subscription needs a Name if it is Durable or Shared, and cannot have one otherwise")
	case strings.Contains(o.Name, "|"):
		return nil, refuse("the subscription's name %q may not contain |", o.Name)
	case o.Durable && !o.Shared && c.options.ClientID == "":
		return nil, refuse("a Durable subscription needs Options.ClientID to be found again, unless it is Shared")
	}
	l := c.newListener(topicAddress(topic), o.Selector, o.Prefetch, handle)
	if l.link.Name = o.Name; o.Durable {
		l.link.SourceDurability, l.link.SourceExpiryPolicy = amqp.DurabilityUnsettledState, amqp.ExpiryPolicyNever
	}
	if o.Shared {
		l.link.SourceCapabilities = []string{"shared", "global"}
	}
	return c.listen(ctx, l)
}

// Listener feeds a Handler, and resumes after a lost connection.
type Listener struct {
	client   *Client
	address  string
	link     amqp.ReceiverOptions
	prefetch int
	handle   Handler

	// taking ends when no further message is wanted, and handling when the handler should give up.
	taking, handling context.Context
	stop, abort      context.CancelFunc
	attached, done   chan struct{}
	// err is why the Listener ended by itself, and doubt why its last outcomes may be lost.
	err, doubt error
}

func (c *Client) newListener(address, selector string, prefetch int, handle Handler) *Listener {
	l := &Listener{
		client: c, address: queueAddress(address), link: amqp.ReceiverOptions{Credit: -1}, prefetch: cmp.Or(prefetch, defaultPrefetch), handle: handle,
		attached: make(chan struct{}), done: make(chan struct{}),
	}
	if selector != "" {
		l.link.Filters = []amqp.LinkFilter{amqp.NewSelectorFilter(selector)}
	}
	l.handling, l.abort = context.WithCancel(c.life)
	l.taking, l.stop = context.WithCancel(l.handling)
	return l
}

// listen starts l, and waits until the broker has taken it.
func (c *Client) listen(ctx context.Context, l *Listener) (*Listener, error) {
	c.mu.Lock()
	var err error
	switch {
	case c.closing:
		err = ErrClosed
	case l.handle == nil || l.prefetch < 0:
		err = refuse("a listener needs a handler, and a Prefetch that is not negative")
	default:
		if err = context.Cause(ctx); err == nil {
			c.listeners[l] = struct{}{}
			go l.run()
		}
	}
	c.mu.Unlock()
	if err == nil {
		select {
		case <-l.attached:
		case <-l.done:
		case <-ctx.Done():
		}
		if isClosed(l.attached) {
			return l, nil
		}
		err = cmp.Or(l.Err(), context.Cause(ctx), ErrClosed)
	}
	l.abort()
	return nil, err
}

// Close waits for the running handler, gives back the messages that were fetched ahead, and
// returns once the broker has recorded every outcome. A durable subscription stays. After
// ErrOutcomeUnknown the last messages may come again. A handler must not wait for its own Close.
func (l *Listener) Close(ctx context.Context) error {
	l.stop()
	if err := await(ctx, l.done); err != nil {
		l.abort()
		return unknown(err)
	}
	return l.doubt
}

// Done is closed when the Listener has ended.
func (l *Listener) Done() <-chan struct{} { return l.done }

// Err says why the Listener ended by itself, as when its destination is deleted. It is nil otherwise.
func (l *Listener) Err() error {
	if !isClosed(l.done) {
		return nil
	}
	return l.err
}

func (l *Listener) run() {
	c := l.client
	defer func() {
		c.mu.Lock()
		delete(c.listeners, l)
		c.mu.Unlock()
		close(l.done)
		l.abort()
	}()
	for retry := backoff(0); ; {
		session, err := c.newSession(l.taking)
		if err != nil {
			return
		}
		handled, err := l.consume(session)
		if err = cmp.Or(err, session.Close(wire)); l.taking.Err() != nil {
			if err != nil && handled > 0 {
				l.doubt = unknown(err)
			}
			return
		}
		// Once it has run, a refusal may pass: the lost connection can still hold its subscription.
		// But to attach to a deleted destination would make it again.
		if answer := answerIn(err); answer != nil && (!isClosed(l.attached) || errors.Is(refusalOf(answer), ErrNotFound)) {
			if l.err = refusalOf(answer); isClosed(l.attached) {
				c.options.Log.Error("a listener has ended", "destination", l.address, "error", l.err)
			}
			return
		}
		c.options.Log.Warn("a listener was interrupted", "destination", l.address, "error", err)
		if handled > 0 || isLost(err) {
			retry = 0
		}
		retry.pause(l.taking)
	}
}
