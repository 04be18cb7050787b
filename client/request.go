package client

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"
)

const (
	defaultReplyQueue = "weir.replies"
	// replyGrace is how long a reply outlives its request's deadline. In that time a
	// caller that has given up discards it, so that it does not become a dead letter.
	replyGrace = time.Minute
)

// Call is an open request. It lasts until Close, or the end of the context that it was made with.
type Call struct {
	ctx     context.Context
	cancel  context.CancelCauseFunc
	sent    *Confirmation
	replies *Listener
	arrived chan struct{}

	mu     sync.Mutex
	unread []*Delivery
	// seen has the ids of the replies so far, which come again if their acceptance is lost.
	seen map[string]bool
}

// Request sends m to a queue, or to "topic://name" to ask many, and returns without waiting.
// It replaces m's ReplyTo and CorrelationID, and m expires no later than ctx's deadline.
//
// Replies wait in a durable queue, so the Call outlasts lost connections and restarts of
// the broker. A responder may correlate by the request's correlation id or its message id.
func (c *Client) Request(ctx context.Context, destination string, m Message) (*Call, error) {
	id := c.newID()
	m.CorrelationID, m.ReplyTo = id, queueAddress(cmp.Or(c.options.ReplyQueue, defaultReplyQueue))
	if deadline, ok := ctx.Deadline(); ok && (m.ExpiresAt.IsZero() || deadline.Before(m.ExpiresAt)) {
		m.ExpiresAt = deadline
	}
	call := &Call{arrived: make(chan struct{}, 1), seen: map[string]bool{}}
	call.ctx, call.cancel = context.WithCancelCause(ctx)
	c.mu.Lock()
	if c.replies == nil || isClosed(c.replies.done) {
		c.replies = c.newListener(m.ReplyTo, "JMSCorrelationID LIKE 'ID:"+c.name+":%'", 0, c.routeReply)
		go c.replies.run()
	}
	call.replies, c.calls[id] = c.replies, call
	c.mu.Unlock()

	sent, err := c.enqueue(ctx, destination, id, &m)
	context.AfterFunc(call.ctx, func() {
		c.mu.Lock()
		delete(c.calls, id)
		c.mu.Unlock()
		c.outbox.withdraw(sent, context.Cause(call.ctx))
	})
	if err != nil {
		call.Close()
		return nil, err
	}
	call.sent = sent
	return call, nil
}

// Ask makes a Request, and waits for its first reply.
func (c *Client) Ask(ctx context.Context, destination string, m Message) (*Delivery, error) {
	call, err := c.Request(ctx, destination, m)
	if err != nil {
		return nil, err
	}
	defer call.Close()
	return call.Next(ctx)
}

// Reply sends m to whoever made the request, as Send does. It may be called several times.
// The error is ErrNotFound if the requester used a temporary queue, and has gone.
func (c *Client) Reply(ctx context.Context, request *Delivery, m Message) error {
	if request.ReplyTo == "" {
		return refuse("the message has no ReplyTo")
	}
	m.CorrelationID = cmp.Or(request.CorrelationID, request.ID)
	if m.ExpiresAt.IsZero() && !request.ExpiresAt.IsZero() {
		m.ExpiresAt = request.ExpiresAt.Add(replyGrace)
	}
	return c.Send(ctx, request.ReplyTo, m)
}

// routeReply discards a reply whose Call has ended.
func (c *Client) routeReply(_ context.Context, reply *Delivery) error {
	c.mu.Lock()
	call := c.calls[reply.CorrelationID]
	c.mu.Unlock()
	if call == nil {
		return nil
	}
	call.mu.Lock()
	defer call.mu.Unlock()
	if reply.ID == "" || !call.seen[reply.ID] {
		call.seen[reply.ID], call.unread = true, append(call.unread, reply)
		signal(call.arrived)
	}
	return nil
}

// Next returns the next reply. Those that came in time can be read after the Call has
// ended; then the error is its context's, or ErrClosed. Neither says whether the
// request was served. If the request was refused, Next returns that.
func (call *Call) Next(ctx context.Context) (*Delivery, error) {
	var err error
	for sent := call.sent.done; ; {
		if reply := call.pop(); reply != nil {
			return reply, nil
		} else if err != nil {
			return nil, err
		}
		select {
		case <-call.arrived:
		case <-sent:
			if sent = nil; !errors.Is(call.sent.err, ErrOutcomeUnknown) { // otherwise a reply may yet come
				err = call.sent.err
			}
		case <-call.replies.done:
			err = cmp.Or(call.replies.err, ErrClosed)
		case <-call.ctx.Done():
			err = context.Cause(call.ctx)
		case <-ctx.Done():
			err = context.Cause(ctx)
		}
	}
}

func (call *Call) pop() (reply *Delivery) {
	call.mu.Lock()
	defer call.mu.Unlock()
	if len(call.unread) == 0 {
		return nil
	}
	reply, call.unread[0] = call.unread[0], nil
	if call.unread = call.unread[1:]; len(call.unread) > 0 {
		signal(call.arrived) // for another goroutine in Next
	}
	return reply
}

// Close ends the Call. Later replies are discarded, and a request that has not yet left never does.
func (call *Call) Close() { call.cancel(ErrClosed) }
