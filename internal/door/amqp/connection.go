// Package amqp is the door for AMQP 1.0 clients. It translates a connection's
// frames into requests of one broker session, and holds no messaging rules.
//
// Three parties touch a connection. Its reader serves frames one at a time. The
// broker's callbacks only push to the outbox. The writer, which is whoever flushes
// the outbox, numbers deliveries and fits them to the client's windows. What reader
// and writer share is under connection.mu, which may be held while calling the
// broker, but never while flushing or sending a message.
package amqp

import (
	"errors"
	"sync"
	"sync/atomic"

	"github.com/weirmq/weir/internal/broker"
	wire "github.com/weirmq/weir/internal/codec/amqp"
	"github.com/weirmq/weir/internal/door/link"
)

// What one connection may take.
const (
	maxFrameSize = 128 << 10
	maxChannel   = 8<<10 - 1
	maxLinks     = 32 << 10
	// maxUnfinished bounds the bytes of messages whose last frame has not come.
	maxUnfinished = 2 * broker.MaxMessageSize
	// maxUnread bounds the bytes of answers that wait for the client to read.
	maxUnread = 16 << 20
)

// errGoodbye ends a connection whose client has sent a close.
var errGoodbye = errors.New("closed by the client")

type connection struct {
	link   *link.Link
	frames *wire.Reader
	out    *link.Outbox[output]
	// client and frameSize, the largest that the client takes, are fixed by the handshake.
	client    *broker.Session
	frameSize uint32
	unread    atomic.Int64

	// These are the reader's.
	opened       bool
	sessions     map[uint16]*session
	links        int
	unfinished   int
	transactions map[string]*transaction
	lastNumber   int64

	mu     sync.Mutex
	writer writer
}

// Serve speaks AMQP 1.0 on a link until it ends, and closes it.
func Serve(b *broker.Broker, l *link.Link) {
	c := &connection{
		link: l, frames: wire.NewReader(l.Reader, maxFrameSize), frameSize: wire.MinFrameSize,
		sessions: map[uint16]*session{}, transactions: map[string]*transaction{},
	}
	c.out = link.NewOutbox(l, c.encode, 0, c.written)
	l.BeforeRead = func() {
		c.flush()
		c.out.AwaitRoom()
	}
	err := c.greet(b)
	for err == nil {
		err = c.serveFrame()
	}
	c.finish(err)
}

func (c *connection) flush() {
	if c.client != nil {
		c.client.Flush()
	}
	c.out.Flush()
}

// await makes a request and waits until it is durable. Links and sessions begin and
// end this way, which keeps their frames in order however far the client runs ahead.
func (c *connection) await(request func(broker.Done) error) error {
	return broker.Await(func(done broker.Done) error {
		defer c.client.Flush()
		return request(done)
	})
}

// sync waits until all that the client has asked for is durable, and answered.
func (c *connection) sync() error {
	return c.await(func(done broker.Done) error {
		c.client.Sync(done)
		return nil
	})
}

// serveFrame returns an error only if that ends the connection.
func (c *connection) serveFrame() error {
	frame, err := c.frames.Read()
	if err != nil || frame.Body == nil {
		return err
	}
	if c.unread.Load() > maxUnread {
		return wire.Errorf(wire.ResourceLimitExceeded, "the client has left %d MiB of answers unread", maxUnread>>20)
	}
	switch body := frame.Body.(type) {
	case *wire.Begin:
		return c.begin(frame.Channel, body)
	case *wire.Close:
		c.closeSenders(body.Error == nil)
		return errGoodbye
	}
	s := c.sessions[frame.Channel]
	if s == nil {
		return wire.Errorf(wire.IllegalState, "%s came on channel %d, which has no session", wire.Name(frame.Body), frame.Channel)
	}
	return s.serve(frame)
}

func (c *connection) closeSenders(orderly bool) {
	for _, s := range c.sessions {
		s.closeSenders(orderly)
	}
}

// Flush implements broker.Peer.
func (c *connection) Flush() { c.out.Flush() }

// Evicted implements broker.Peer. Sends that are unanswered stay so, which is how
// AMQP says that their outcome is unknown.
func (c *connection) Evicted(reason error) { c.close(reason) }

// close sends the last frame, with its cause if there is one. Any goroutine may call it.
func (c *connection) close(cause error) {
	frame, _ := wire.AppendFrame(nil, 0, &wire.Close{Error: explain(cause, wire.MinFrameSize)}) // it has only text
	c.out.Push(output{kind: lastFrame, frame: frame}, 0)
	c.out.Close()
}

func (c *connection) finish(cause error) {
	switch {
	case errors.Is(cause, errGoodbye):
		cause = nil
	case link.IsHangUp(cause):
		cause = wire.Errorf(wire.ConnectionForced, "the connection's input has ended")
	case !isFatal(cause):
		c.link.Log.Warn("closing a connection", "protocol", "amqp", "error", cause)
	}
	switch {
	case c.client != nil:
		c.closeSenders(false)
		// Confirmations that are on their way go out first.
		c.client.Close(broker.SeenAll, func(err error) { c.close(errors.Join(err, cause)) })
	case c.opened:
		c.close(cause)
	default:
		c.out.Close()
	}
	c.out.Flush()
	<-c.out.Finished()
}
