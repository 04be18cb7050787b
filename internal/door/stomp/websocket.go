package stomp

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"
	"unicode/utf8"

	"github.com/coder/websocket"

	wire "github.com/weirmq/weir/internal/codec/stomp"
)

// closeTimeout bounds WebSocket's closing handshake.
const closeTimeout = 5 * time.Second

// WebSocket upgrades a request, and passes the connection to serve, which returns when it has ended.
func WebSocket(serve func(net.Conn)) http.Handler {
	options := &websocket.AcceptOptions{Subprotocols: []string{"v12.stomp", "v11.stomp", "v10.stomp", "stomp"}}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		upgrade := &upgrader{ResponseWriter: w}
		ws, err := websocket.Accept(upgrade, r, options)
		if err != nil {
			return // Accept has answered
		}
		ws.SetReadLimit(-1) // messages are streamed, and the frames in them have limits
		serve(&webConn{socket: upgrade.socket, ws: ws})
		// Either fails only if the client has gone.
		_ = upgrade.socket.SetDeadline(time.Now().Add(closeTimeout))
		_ = ws.Close(websocket.StatusNormalClosure, "")
	})
}

// webConn reads text and binary messages as one stream, and writes a message for
// each frame. Deadlines are the socket's own; with the library's NetConn, one that
// ends a read would end the writing too.
type webConn struct {
	*socket
	ws      *websocket.Conn
	message io.Reader
	closed  atomic.Bool
}

func (c *webConn) Read(into []byte) (n int, err error) {
	for n == 0 && err == nil && !c.closed.Load() {
		if c.message == nil {
			_, c.message, err = c.ws.Reader(context.Background())
		} else if n, err = c.message.Read(into); err == io.EOF { //nolint:errorlint // a wrapped one is the socket's end, not the message's
			c.message, err = nil, nil
		}
	}
	if c.closed.Load() || websocket.CloseStatus(err) != -1 || errors.Is(err, net.ErrClosed) {
		err = io.EOF
	}
	return n, err
}

// Write takes whole frames, as an outbox gives them.
func (c *webConn) Write(frames []byte) (int, error) {
	if c.closed.Load() {
		return 0, net.ErrClosed
	}
	c.gather()
	var err error
	for rest := frames; len(rest) > 0 && err == nil; {
		var frame []byte
		frame, rest = wire.CutWritten(rest)
		kind := websocket.MessageText
		if !utf8.Valid(frame) {
			kind = websocket.MessageBinary
		}
		err = c.ws.Write(context.Background(), kind, frame)
	}
	if err = cmp.Or(err, c.send()); err != nil {
		return 0, err
	}
	return len(frames), nil
}

// Close ends reading and writing. It must not block, so the closing handshake is left to the handler.
func (c *webConn) Close() error {
	c.closed.Store(true)
	return c.SetDeadline(time.Now())
}

// CloseWrite is Close, as the closing handshake does the waiting for the client.
func (c *webConn) CloseWrite() error { return c.Close() }

// upgrader puts a socket between the WebSocket library and the connection that it takes over.
type upgrader struct {
	http.ResponseWriter
	socket *socket
}

func (u *upgrader) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	conn, buffers, err := http.NewResponseController(u.ResponseWriter).Hijack()
	if err != nil {
		return nil, nil, err
	}
	u.socket = &socket{Conn: conn}
	err = buffers.Flush()
	buffers.Writer.Reset(u.socket)
	return u.socket, buffers, err
}

var batches = sync.Pool{New: func() any { return bufio.NewWriterSize(nil, 64<<10) }}

// socket lets a run of messages share a system call, where the library would make one for each.
type socket struct {
	net.Conn
	mu    sync.Mutex
	batch *bufio.Writer
	// failure is kept, since nothing may follow half a message.
	failure error
}

func (s *socket) Write(data []byte) (n int, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.failure != nil:
	case s.batch != nil:
		n, s.failure = s.batch.Write(data)
	default:
		n, s.failure = s.Conn.Write(data)
	}
	return n, s.failure
}

// gather holds writes back until send.
func (s *socket) gather() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.batch = batches.Get().(*bufio.Writer)
	s.batch.Reset(s.Conn)
}

func (s *socket) send() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.failure = cmp.Or(s.failure, s.batch.Flush())
	s.batch.Reset(nil)
	batches.Put(s.batch)
	s.batch = nil
	return s.failure
}
