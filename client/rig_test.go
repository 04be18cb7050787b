package client_test

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weirmq/weir/client"
	"github.com/weirmq/weir/internal/server"
	"github.com/weirmq/weir/test/weirtest"
)

const anyPort = "127.0.0.1:0"

func TestMain(m *testing.M) { weirtest.Main(m) }

// rig is a broker, and a relay in front of it through which clients connect.
type rig struct {
	testing.TB
	// ctx ends a test that hangs.
	ctx   context.Context
	api   string
	relay *relay
}

func newRig(t testing.TB) *rig { return newRigWith(t, server.Config{}) }

func newRigWith(t testing.TB, config server.Config) *rig {
	config.Data, config.Listen, config.HTTP = t.TempDir(), []string{anyPort}, anyPort
	s, err := server.Start(config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := s.Close(); err != nil {
			t.Error(err)
		}
	})
	return rigFor(t, s.Listen[0], s.HTTP)
}

func rigFor(t testing.TB, address, web string) *rig {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	t.Cleanup(cancel)
	return &rig{TB: t, ctx: ctx, api: "http://" + web, relay: newRelay(t, address)}
}

func (r *rig) connect() *client.Client { return r.connectTo(r.relay.Addr().String(), "") }

// connectDirectly returns a client that the relay cannot disturb.
func (r *rig) connectDirectly() *client.Client { return r.connectTo(r.relay.target, "") }

func (r *rig) connectTo(address, clientID string) *client.Client {
	r.Helper()
	c, err := client.Connect(r.ctx, address, &client.Options{API: r.api, ClientID: clientID, Log: slog.New(slog.DiscardHandler)})
	r.ok(err)
	r.Cleanup(func() { _ = c.Close(r.ctx) })
	return c
}

func (r *rig) ok(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

// fails wants err to be of the kind given, and of no other of the client's kinds.
func (r *rig) fails(err, kind error) {
	r.Helper()
	if !errors.Is(err, kind) {
		r.Fatalf("got the error %v, want %v", err, kind)
	}
	for _, other := range []error{client.ErrRefused, client.ErrOutcomeUnknown} {
		if errors.Is(err, other) && !errors.Is(kind, other) {
			r.Fatalf("got the error %v, which is also %v", err, other)
		}
	}
}

func (r *rig) get(path string) string {
	r.Helper()
	response, err := http.Get(r.api + path)
	r.ok(err)
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	r.ok(err)
	return string(body)
}

func (r *rig) until(what string, reached func() bool) {
	r.Helper()
	for !reached() {
		if r.ctx.Err() != nil {
			r.Fatalf("gave up waiting for %s", what)
		}
		time.Sleep(2 * time.Millisecond)
	}
}

func (r *rig) untilReady(c *client.Client, queue string, count int64) {
	r.Helper()
	r.until("a backlog in "+queue, func() bool {
		stats, _ := c.Stats(r.ctx, queue)
		return stats.Ready == count
	})
}

func (r *rig) sendAsync(c *client.Client, queue string, m client.Message) *client.Confirmation {
	r.Helper()
	sent, err := c.SendAsync(r.ctx, queue, m)
	r.ok(err)
	return sent
}

func (r *rig) take(c *client.Client, queue string) *client.Delivery {
	r.Helper()
	m, err := c.Receive(r.ctx, queue, nil)
	r.ok(err)
	r.ok(m.Accept(r.ctx))
	return &m.Delivery
}

// holds wants a queue to have exactly these text bodies, in order.
func (r *rig) holds(c *client.Client, queue string, want ...string) {
	r.Helper()
	count := 0
	for m, err := range c.Browse(r.ctx, queue, "") {
		r.ok(err)
		if count >= len(want) || string(m.Body) != `"`+want[count]+`"` {
			r.Fatalf("message %d of %s is %s; want %q", count, queue, m.Body, want)
		}
		count++
	}
	if count != len(want) {
		r.Fatalf("%s has %d messages, want %q", queue, count, want)
	}
}

// inbox collects what a handler is given.
type inbox chan *client.Delivery

func newInbox() inbox { return make(inbox, 1000) }

func (in inbox) handle(_ context.Context, d *client.Delivery) error {
	in <- d
	return nil
}

func (r *rig) next(in inbox) *client.Delivery {
	r.Helper()
	select {
	case d := <-in:
		return d
	case <-r.ctx.Done():
		r.Fatal("no message came")
		return nil
	}
}

func (r *rig) hears(in inbox, bodies ...string) {
	r.Helper()
	for _, want := range bodies {
		if got := r.next(in).Body; got != want {
			r.Fatalf("heard %v, want %v", got, want)
		}
	}
}

func text(body string) client.Message { return client.Message{Body: body} }

// relay passes connections on to a broker, and spoils them on demand.
type relay struct {
	net.Listener
	target string
	// down turns new connections away.
	down atomic.Bool

	mu    sync.Mutex
	pipes []*pipe
}

type pipe struct {
	near, far end
}

// end is a socket that loses what is written to it once it is deaf.
type end struct {
	net.Conn
	deaf atomic.Bool
}

func (e *end) Write(data []byte) (int, error) {
	if e.deaf.Load() {
		return len(data), nil
	}
	return e.Conn.Write(data)
}

func (p *pipe) close() { _, _ = p.near.Close(), p.far.Close() }

func newRelay(t testing.TB, target string) *relay {
	listener, err := net.Listen("tcp", anyPort)
	if err != nil {
		t.Fatal(err)
	}
	r := &relay{Listener: listener, target: target}
	var running sync.WaitGroup
	running.Go(func() {
		defer r.cut()
		for near, err := r.Accept(); err == nil; near, err = r.Accept() {
			far, err := net.Dial("tcp", target)
			if err != nil {
				_ = near.Close()
				continue
			}
			p := &pipe{near: end{Conn: near}, far: end{Conn: far}}
			r.mu.Lock()
			if r.pipes = append(r.pipes, p); r.down.Load() {
				p.close()
			}
			r.mu.Unlock()
			running.Go(func() { _, _ = io.Copy(&p.far, near); p.close() })
			running.Go(func() { _, _ = io.Copy(&p.near, far); p.close() })
		}
	})
	t.Cleanup(func() { _ = r.Close(); running.Wait() })
	return r
}

// dropReplies makes the open connections lose all that the broker says.
func (r *relay) dropReplies() { r.each(func(p *pipe) { p.near.deaf.Store(true) }) }

// dropRequests makes them lose all that the clients say.
func (r *relay) dropRequests() { r.each(func(p *pipe) { p.far.deaf.Store(true) }) }

func (r *relay) cut() { r.each((*pipe).close) }

func (r *relay) each(spoil func(*pipe)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, p := range r.pipes {
		spoil(p)
	}
}

// outage cuts every connection, and admits none until restore.
func (r *relay) outage()  { r.down.Store(true); r.cut() }
func (r *relay) restore() { r.down.Store(false) }
