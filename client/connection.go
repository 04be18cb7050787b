package client

import (
	"cmp"
	"context"
	"math/rand/v2"
	"net"
	"time"

	"github.com/Azure/go-amqp"
)

const (
	firstPause, longestPause = 20 * time.Millisecond, 5 * time.Second
	dialTimeout              = 10 * time.Second
	// idleTimeout is how long a silent broker is believed to be there.
	idleTimeout = 30 * time.Second
	// farewellTimeout bounds the writing of the last frame.
	farewellTimeout = time.Second
	frameSize       = 128 << 10
)

// wire is the context of every write. go-amqp would turn a caller's deadline into
// the socket's, and leave half a message on a link, so callers' contexts bound only
// their own waiting. Closing the connection is what ends a write.
var wire = context.Background()

// backoff is the last pause of a series that doubles.
type backoff time.Duration

// pause reports whether ctx outlasted it. Its length is random, so that clients do not return in step.
func (b *backoff) pause(ctx context.Context) bool {
	length := min(max(2*time.Duration(*b), firstPause), longestPause)
	*b = backoff(length)
	select {
	case <-time.After(length/2 + rand.N(length/2)):
		return true
	case <-ctx.Done():
		return false
	}
}

func (c *Client) dial(ctx context.Context) (*amqp.Conn, net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	socket, err := c.options.Dial(ctx, "tcp", c.address)
	if err != nil {
		return nil, nil, err
	}
	options := amqp.ConnOptions{ContainerID: cmp.Or(c.options.ClientID, c.name), IdleTimeout: idleTimeout, MaxFrameSize: frameSize}
	if c.options.User != "" {
		options.SASLType = amqp.SASLTypePlain(c.options.User, c.options.Password)
	}
	conn, err := amqp.NewConn(ctx, socket, &options)
	if err != nil {
		_ = socket.Close() // it may be closed already
	}
	return conn, socket, err
}

func (c *Client) stayConnected(conn *amqp.Conn, socket net.Conn) {
	for await(c.life, conn.Done()) == nil {
		c.options.Log.Warn("lost the connection to Weir", "address", c.address, "error", conn.Err())
		for retry := backoff(0); ; {
			if !retry.pause(c.life) {
				return
			}
			var err error
			if conn, socket, err = c.dial(c.life); err == nil {
				break
			}
			c.options.Log.Info("cannot reach Weir yet", "address", c.address, "error", err)
		}
		c.options.Log.Info("reconnected to Weir", "address", c.address)
		c.mu.Lock()
		close(c.reconnected)
		c.conn, c.reconnected = conn, make(chan struct{})
		c.mu.Unlock()
	}
	defer time.AfterFunc(farewellTimeout, func() { _ = socket.Close() }).Stop()
	_ = conn.Close() // whatever mattered has had its own answer
}

// newSession waits for a connection, and fails only when ctx ends. Every link gets a
// session of its own: go-amqp can detach a link only in the way that deletes a durable
// subscription, whereas ending its session keeps it.
func (c *Client) newSession(ctx context.Context) (*amqp.Session, error) {
	for retry := backoff(0); ctx.Err() == nil; {
		c.mu.Lock()
		conn, reconnected := c.conn, c.reconnected
		c.mu.Unlock()
		if isClosed(conn.Done()) {
			_ = await(ctx, reconnected) // the loop checks ctx
		} else if session, err := conn.NewSession(wire, nil); err == nil {
			return session, nil
		} else {
			retry.pause(ctx)
		}
	}
	return nil, context.Cause(ctx)
}
