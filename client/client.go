package client

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/Azure/go-amqp"
)

// Options are a Client's settings. Each has a default.
type Options struct {
	// API is the URL of the HTTP API, such as http://127.0.0.1:8161.
	// Only Stats, Browse, Ensure, Delete and Unsubscribe need it.
	API string
	// User and Password are sent if User is set.
	User, Password string
	// ClientID owns the durable subscriptions that are not shared. It is random by default.
	ClientID string
	// ReplyQueue is where replies wait, "weir.replies" by default. Clients may share
	// one, since each takes only its own replies.
	ReplyQueue string
	// Dial opens the connections that carry messages, with plain TCP by default.
	Dial func(ctx context.Context, network, address string) (net.Conn, error)
	// Log hears of lost connections and failed handlers. It is slog.Default() by default.
	Log *slog.Logger
}

// Client is a connection to a broker that mends itself.
type Client struct {
	address string
	options Options
	// name is unique to this Client. It is the source of its sends, and starts its message ids.
	name   string
	lastID atomic.Uint64
	web    *http.Client
	outbox outbox

	// life ends when Close has finished or given up, and workers then return.
	life    context.Context
	end     context.CancelCauseFunc
	workers sync.WaitGroup

	mu   sync.Mutex
	conn *amqp.Conn
	// reconnected is closed when conn is replaced.
	reconnected chan struct{}
	closing     bool
	listeners   map[*Listener]struct{}
	replies     *Listener
	calls       map[string]*Call
}

// Connect opens a Client to the broker at address, such as "127.0.0.1:61616". It tries
// once; after that the Client reconnects until it is closed. options may be nil.
func Connect(ctx context.Context, address string, options *Options) (*Client, error) {
	c := &Client{
		address: address, options: *cmp.Or(options, &Options{}), name: rand.Text(),
		web:         &http.Client{Transport: &http.Transport{Proxy: http.ProxyFromEnvironment}},
		outbox:      outbox{filled: make(chan struct{}, 1)},
		reconnected: make(chan struct{}), listeners: map[*Listener]struct{}{}, calls: map[string]*Call{},
	}
	c.options.Log = cmp.Or(c.options.Log, slog.Default())
	if c.options.Dial == nil {
		c.options.Dial = new(net.Dialer).DialContext
	}
	conn, socket, err := c.dial(ctx)
	if err != nil {
		return nil, fmt.Errorf("weir: connect to %s: %w", address, err)
	}
	c.conn = conn
	c.life, c.end = context.WithCancelCause(context.Background())
	c.workers.Go(func() { c.stayConnected(conn, socket) })
	c.workers.Go(c.transmit)
	return c, nil
}

// Close lets running handlers finish, gives back the messages that were not handled,
// waits until every send has its answer, and disconnects. If ctx ends first it cancels
// the handlers' contexts, fails the remaining sends, and returns ErrOutcomeUnknown.
func (c *Client) Close(ctx context.Context) error {
	c.mu.Lock()
	c.closing = true
	listeners := slices.Collect(maps.Keys(c.listeners))
	c.mu.Unlock()
	for _, l := range listeners {
		l.stop()
	}
	var errs []error
	for _, l := range listeners {
		errs = append(errs, l.Close(ctx))
	}
	// Handlers may send and make requests to the last, so these end after them.
	errs = append(errs, c.outbox.close(ctx))
	c.mu.Lock()
	replies := c.replies
	c.mu.Unlock()
	if replies != nil {
		_ = replies.Close(ctx) // nobody is left to want a reply
	}
	c.end(ErrClosed)
	c.workers.Wait()
	c.web.CloseIdleConnections()
	return cmp.Or(errs...)
}

func (c *Client) newID() string { return fmt.Sprintf("ID:%s:%d", c.name, c.lastID.Add(1)) }

// await waits for done, and prefers it to a context that has also ended.
func await(ctx context.Context, done <-chan struct{}) error {
	select {
	case <-done:
	case <-ctx.Done():
		if !isClosed(done) {
			return context.Cause(ctx)
		}
	}
	return nil
}

func isClosed(done <-chan struct{}) bool {
	select {
	case <-done:
		return true
	default:
		return false
	}
}

// signal wakes the one reader of a channel with room for one.
func signal(wake chan<- struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}
