// Package stomp is the door for STOMP 1.0 to 1.2 in ActiveMQ's dialect, over TCP
// or WebSocket. It translates frames into requests of one broker session, and
// holds no messaging rules.
package stomp

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/weirmq/weir/internal/broker"
	wire "github.com/weirmq/weir/internal/codec/stomp"
	"github.com/weirmq/weir/internal/door/link"
)

const (
	// maxGreetingBody bounds the body of a frame from a client that has no session yet.
	maxGreetingBody = 4 << 10
	shortestBeat    = 100 * time.Millisecond
	// A client has this long to read its last frames: after DISCONNECT, and after an error that ends the connection.
	lingerAfterGoodbye = 30 * time.Second
	lingerAfterError   = time.Second
)

// errGoodbye ends a connection whose client has sent DISCONNECT.
var errGoodbye = errors.New("goodbye")

// connection's plain fields belong to the goroutine that reads. The session and
// the version do not change once anything has been delivered.
type connection struct {
	link    *link.Link
	reader  *wire.Reader
	out     *link.Outbox[output]
	replies replies
	writer  writer
	// session is nil before CONNECT.
	session *broker.Session
	version wire.Version
	names   wire.Names
	// evicted is set once the broker has taken back all that it delivered.
	evicted atomic.Bool
	// broken is closed once a write has failed.
	broken chan struct{}

	subscriptions    map[uint64]*subscription
	subscriptionIDs  map[string]*subscription
	lastSubscription uint64
	transactions     map[string]*transaction
	// unconfirmed is set while a frame that asked for no receipt may not be durable.
	unconfirmed bool
	// unheardRefusals counts those of frames that asked for no receipt.
	unheardRefusals uint64
}

// Serve speaks STOMP on a link until it ends, and closes it.
func Serve(b *broker.Broker, l *link.Link) {
	c := &connection{
		link: l, reader: wire.NewReader(l.Reader), broken: make(chan struct{}), transactions: map[string]*transaction{},
		subscriptions: map[uint64]*subscription{}, subscriptionIDs: map[string]*subscription{},
	}
	c.out = link.NewOutbox(l, c.encode, 1, c.written)
	c.out.OnBroken = func() { close(c.broken) }
	c.replies.init(c.out)
	l.BeforeRead = c.beforeRead

	f, err := c.greet(b)
	for err == nil {
		if f, err = c.reader.Read(); err == nil {
			err = c.serveFrame(f)
		}
	}
	c.finish(f, err)
}

func (c *connection) flush() {
	if c.session != nil {
		c.session.Flush()
	}
	c.out.Flush()
}

func (c *connection) beforeRead() {
	c.flush()
	c.replies.awaitAtMost(maxPendingReplies)
	c.out.AwaitRoom()
}

// greet answers the first frame, and returns it.
func (c *connection) greet(b *broker.Broker) (*wire.Frame, error) {
	c.reader.Limits.Body = maxGreetingBody
	f, err := c.reader.Read()
	for err == nil && f.Command == wire.Beat {
		f, err = c.reader.Read()
	}
	if err != nil {
		return f, err
	}
	if f.Command != wire.Connect && f.Command != wire.Stomp {
		return f, fmt.Errorf("the first frame must be CONNECT, and it is %s", f.Command)
	}
	version, err := wire.Negotiate(f.Get("accept-version"))
	if err != nil {
		return f, err
	}
	asked, err := wire.ParseHeartBeat(f.Get("heart-beat"))
	if err != nil {
		return f, err
	}
	who := broker.Identity{ClientID: strings.Clone(f.Get("client-id")), Protocol: "stomp", Address: c.link.RemoteAddr()}
	if c.session, err = b.ConnectBatching(who, c); err != nil {
		return f, err
	}
	c.version, c.reader.Version, c.reader.Limits.Body = version, version, broker.MaxMessageSize
	c.names = newTemporaries(c.session).names()

	offered := wire.HeartBeat{Sends: granted(asked.Wants), Wants: granted(asked.Sends)}
	answer := wire.Frame{Command: wire.Connected, Headers: []wire.Header{
		{Name: "version", Value: version.String()}, {Name: "session", Value: c.session.Connection},
		{Name: "server", Value: "Weir"}, {Name: "heart-beat", Value: offered.String()},
	}}
	if id, ok := f.Lookup("request-id"); ok {
		answer.Headers = append(answer.Headers, wire.Header{Name: "response-id", Value: id})
	}
	c.out.Push(output{frame: wire.AppendFrame(nil, version, &answer)}, 0)
	c.link.Established()
	c.startBeats(offered.Agree(asked))
	c.link.Log.Debug("connected", "protocol", "stomp", "client_id", who.ClientID, "version", version)
	return f, nil
}

func granted(interval time.Duration) time.Duration {
	if interval == 0 {
		return 0
	}
	return max(interval, shortestBeat)
}

var beat = wire.AppendBeat(nil)

// startBeats beats a little early, and allows the client to be late.
func (c *connection) startBeats(send, expect time.Duration) {
	var silence time.Duration
	if expect > 0 {
		silence = expect + max(expect, time.Second)
	}
	c.link.KeepAlive(send*4/5, silence, func() {
		c.out.Push(output{frame: beat}, 0)
		c.out.Flush()
	})
}

// serveFrame returns an error only if that ends the connection.
func (c *connection) serveFrame(f *wire.Frame) error {
	receipt, wanted := f.Lookup("receipt")
	switch {
	case f.Command == wire.Beat:
		return nil
	case len(receipt) > broker.MaxNameLength:
		return checkLength("receipt", receipt)
	case f.Command == wire.Disconnect:
		return errGoodbye
	case !wanted:
		c.unconfirmed = true
		err := c.request(f, nil)
		if err == nil || isFatal(err) {
			return err
		}
		// The client may not be listening, so the log has it too; less and less often, lest it flood.
		if c.unheardRefusals++; c.unheardRefusals&(c.unheardRefusals-1) == 0 {
			c.link.Log.Warn("a frame that asked for no receipt was refused", "error", err, "so_far", c.unheardRefusals)
		}
		c.replies.add(c.refusal(err, ""))
		return nil
	}
	if c.unconfirmed { // a receipt speaks for every frame before it
		c.unconfirmed = false
		c.session.Sync(c.replies.hold())
	}
	place := c.replies.reserve(output{frame: wire.AppendReceipt(make([]byte, 0, 24+len(receipt)), c.version, receipt)})
	switch err := c.request(f, c.replies.release(place)); {
	case isFatal(err):
		c.replies.replace(place, output{})
		return err
	case err != nil:
		c.link.Log.Debug("frame refused", "error", err)
		c.replies.replace(place, c.refusal(err, receipt))
	}
	return nil
}

// request carries out a frame. done may be nil, and is not called after an error.
func (c *connection) request(f *wire.Frame, done broker.Done) error {
	switch f.Command {
	case wire.Send:
		return c.send(f, done)
	case wire.Ack, wire.Nack:
		return c.acknowledge(f, done)
	case wire.Subscribe:
		return c.subscribe(f, done)
	case wire.Unsubscribe:
		return c.unsubscribe(f, done)
	case wire.Begin:
		return c.begin(f, done)
	case wire.Commit, wire.Abort:
		return c.end(f, done)
	case wire.Connect, wire.Stomp:
		return errors.New("this socket is connected already")
	default:
		return fmt.Errorf("%s is not a command that a client may send", f.Command)
	}
}

func (c *connection) send(f *wire.Frame, done broker.Done) error {
	tx, err := c.transactionOf(f)
	if err != nil {
		return err
	}
	m, err := wire.DecodeMessage(f, c.names)
	switch {
	case err != nil:
		return c.doom(tx, err)
	case tx != nil:
		return c.session.Send(m, broker.Mark{}, tx.Transaction, done)
	default:
		return c.session.Send(m, broker.Mark{}, nil, done)
	}
}

// confirm is for a request that has nothing to make durable.
func confirm(done broker.Done) {
	if done != nil {
		done(nil)
	}
}

func checkLength(what, value string) error {
	if len(value) > broker.MaxNameLength {
		return fmt.Errorf("%s has %d bytes, and the limit is %d", what, len(value), broker.MaxNameLength)
	}
	return nil
}

// isFatal tells the errors that are no refusal. Closing the socket is how STOMP says that an outcome is unknown.
func isFatal(err error) bool {
	return errors.Is(err, broker.ErrClosed) || errors.Is(err, broker.ErrOutcomeUnknown)
}

// Flush implements broker.Peer.
func (c *connection) Flush() { c.out.Flush() }

// Evicted implements broker.Peer.
func (c *connection) Evicted(error) {
	c.evicted.Store(true)
	c.replies.abandon()
}

// finish ends the connection, after the frame that was its last.
func (c *connection) finish(f *wire.Frame, cause error) {
	var last output
	var linger time.Duration
	receipt, wanted := f.Lookup("receipt")
	goodbye := errors.Is(cause, errGoodbye)
	switch {
	case goodbye:
		if linger = lingerAfterGoodbye; wanted {
			last.frame = wire.AppendReceipt(nil, c.version, receipt)
		}
	case isFatal(cause):
		linger = lingerAfterError
	case !link.IsHangUp(cause):
		c.link.Log.Warn("closing a connection", "protocol", "stomp", "error", cause)
		last, linger = c.refusal(cause, receipt), lingerAfterError
	}
	if c.session != nil {
		// A stopping broker is not the client's failure.
		c.closeSubscriptions(!goodbye && !isFatal(cause), slices.Collect(maps.Values(c.subscriptions))...)
		c.session.Close(broker.SeenNone, c.replies.hold())
	}
	last.final = true
	c.replies.add(last)
	c.flush()
	c.replies.awaitAtMost(0)
	if c.link.BeforeRead = nil; linger > 0 {
		c.out.Flush()
		c.link.AwaitHangUp(linger)
	}
	c.out.Close()
	c.out.Flush()
	<-c.out.Finished()
}
