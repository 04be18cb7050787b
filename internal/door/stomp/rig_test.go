package stomp

import (
	"bufio"
	"errors"
	"io"
	"log/slog"
	"net"
	"reflect"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weirmq/weir/internal/broker"
	wire "github.com/weirmq/weir/internal/codec/stomp"
	"github.com/weirmq/weir/internal/door/link"
	"github.com/weirmq/weir/internal/message"
	"github.com/weirmq/weir/internal/store"
	"github.com/weirmq/weir/internal/store/embedded"
)

// patience bounds a wait for something that must happen.
const patience = 30 * time.Second

var silent = slog.New(slog.DiscardHandler)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func wantEqual(t testing.TB, got, want any) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("got  %#v\nwant %#v", got, want)
	}
}

// gate is the real store, whose commits a test can hold up or fail.
type gate struct {
	store.Store
	hold    sync.Mutex
	failing atomic.Bool
}

func (g *gate) Commit(batch *store.Batch) error {
	g.hold.Lock()
	defer g.hold.Unlock()
	if g.failing.Load() {
		return errors.New("the disk has failed")
	}
	return g.Store.Commit(batch)
}

// rig is a broker with this door on a loopback port.
type rig struct {
	t        testing.TB
	broker   *broker.Broker
	store    *gate
	operator *broker.Session
	listener net.Listener
	serving  sync.WaitGroup
}

func newRig(t testing.TB) *rig {
	disk := must(embedded.Open(t.TempDir(), embedded.Options{Log: silent}))
	r := &rig{t: t, store: &gate{Store: disk}, listener: must(net.Listen("tcp", "127.0.0.1:0"))}
	r.broker = must(broker.Open(r.store, broker.Options{}))
	r.operator = must(r.broker.Connect(broker.Identity{}, nil))
	t.Cleanup(func() {
		_ = r.listener.Close()
		r.serving.Wait()
		if err := errors.Join(r.broker.Close(), disk.Close()); err != nil && !r.store.failing.Load() {
			t.Error(err)
		}
	})
	return r
}

func (r *rig) serve(conn net.Conn) { Serve(r.broker, link.New(conn, silent)) }

func (r *rig) dial() *client {
	conn := must(net.Dial("tcp", r.listener.Addr().String()))
	return r.join(conn, must(r.listener.Accept()))
}

// pipe has no buffer, so the door's writes finish only as the client reads.
func (r *rig) pipe() *client { return r.join(net.Pipe()) }

func (r *rig) join(near, far net.Conn) *client {
	c := &client{t: r.t, conn: near, reader: wire.NewReader(bufio.NewReader(near)), served: make(chan struct{})}
	r.serving.Go(func() {
		r.serve(far)
		close(c.served)
	})
	r.t.Cleanup(c.drop)
	return c
}

func (r *rig) connect(headers ...string) *client { return r.dial().connect("1.2", headers...) }

// fill sends persistent messages to /queue/q.
func (r *rig) fill(bodies ...string) {
	c := r.connect()
	for _, text := range bodies {
		c.send("/queue/q", text, "persistent:true")
	}
	c.call(wire.Disconnect)
}

func (r *rig) backlog(queue string) broker.Backlog {
	return must(r.operator.Stats(message.Destination{Kind: message.Queue, Name: queue})).Backlog
}

// waiting returns the bodies in a queue, in flight or not.
func (r *rig) waiting(queue string) (bodies string) {
	c := r.connect()
	c.put(wire.Subscribe, "id:b", "browser:true", "destination:/queue/"+queue)
	for f := c.message(); f.Get("browser") != "end"; f = c.message() {
		bodies += " " + string(f.Body)
	}
	c.call(wire.Disconnect)
	return strings.TrimSpace(bodies)
}

type client struct {
	t      testing.TB
	conn   net.Conn
	reader *wire.Reader
	// inbox has the messages that came before an awaited reply.
	inbox  []*wire.Frame
	served chan struct{}
}

func (c *client) connect(version string, headers ...string) *client {
	c.t.Helper()
	c.put(wire.Connect, append(headers, "accept-version:"+version)...)
	c.reader.Version = must(wire.Negotiate(c.expect(wire.Connected).Get("version")))
	return c
}

// drop hangs up, and waits until the door has finished.
func (c *client) drop() {
	_ = c.conn.Close()
	<-c.served
}

func (c *client) encode(command, body string, headers ...string) []byte {
	f := wire.Frame{Command: command, Body: []byte(body)}
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ":")
		f.Headers = append(f.Headers, wire.Header{Name: name, Value: value})
	}
	return wire.AppendFrame(nil, c.reader.Version, &f)
}

func (c *client) put(command string, headers ...string) {
	must(c.conn.Write(c.encode(command, "", headers...)))
}

func (c *client) send(destination, body string, headers ...string) {
	must(c.conn.Write(c.encode(wire.Send, body, append(headers, "destination:"+destination)...)))
}

func (c *client) read() (*wire.Frame, error) {
	_ = c.conn.SetReadDeadline(time.Now().Add(patience))
	f, err := c.reader.Read()
	return &wire.Frame{Command: f.Command, Headers: append([]wire.Header(nil), f.Headers...), Body: f.Body, Sized: f.Sized}, err
}

func (c *client) expect(command string) *wire.Frame {
	c.t.Helper()
	for {
		switch f, err := c.read(); {
		case err == nil && f.Command == command:
			return f
		case err == nil && f.Command == wire.Message:
			c.inbox = append(c.inbox, f)
		default:
			c.t.Fatalf("got %s %v (error: %v), want %q", f.Command, f.Headers, err, command)
		}
	}
}

func (c *client) call(command string, headers ...string) {
	c.t.Helper()
	c.put(command, append(headers, "receipt:r")...)
	wantEqual(c.t, c.expect(wire.Receipt).Get("receipt-id"), "r")
}

func (c *client) refused(cause, command string, headers ...string) {
	c.t.Helper()
	c.put(command, append(headers, "receipt:bad")...)
	if f := c.expect(wire.Error); !strings.Contains(f.Get("message"), cause) || f.Get("receipt-id") != "bad" {
		c.t.Fatalf("got the error %v, want one about %q", f.Headers, cause)
	}
}

func (c *client) subscribe(destination string, headers ...string) *client {
	c.t.Helper()
	c.call(wire.Subscribe, append(headers, "id:s", "destination:"+destination)...)
	return c
}

func (c *client) message() *wire.Frame {
	c.t.Helper()
	if len(c.inbox) == 0 {
		return c.expect(wire.Message)
	}
	f := c.inbox[0]
	c.inbox = c.inbox[1:]
	return f
}

func (c *client) gets(bodies ...string) (frames []*wire.Frame) {
	c.t.Helper()
	for _, want := range bodies {
		f := c.message()
		wantEqual(c.t, string(f.Body), want)
		frames = append(frames, f)
	}
	return frames
}

// naming returns the headers with which to acknowledge a message.
func (c *client) naming(f *wire.Frame, more ...string) []string {
	switch c.reader.Version {
	case wire.V12:
		return append(more, "id:"+f.Get("ack"))
	case wire.V11:
		more = append(more, "subscription:"+f.Get("subscription"))
	}
	return append(more, "message-id:"+f.Get("message-id"))
}

// ends requires the connection to close with nothing more said.
func (c *client) ends() {
	c.t.Helper()
	if f, err := c.read(); !errors.Is(err, io.EOF) {
		c.t.Fatalf("got %s %v (error: %v), want the connection to end", f.Command, f.Headers, err)
	}
}
