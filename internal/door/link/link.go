// Package link is what the doors share for one client's socket: buffered input,
// batched output and keep-alive. An idle link has one goroutine, its reader.
package link

import (
	"bufio"
	"errors"
	"io"
	"log/slog"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// HandshakeTimeout is how long a client has, from connecting, to finish its handshake.
	HandshakeTimeout = 10 * time.Second
	readBufferSize   = 32 << 10
	// lingerTimeout bounds the writing of last words to a client that does not read.
	lingerTimeout = 2 * time.Second
)

// ErrSilent is the read error of a link that KeepAlive has given up on.
var ErrSilent = errors.New("the client sent nothing, not even a keep-alive, for too long")

// Link is one client's connection. One goroutine reads it.
type Link struct {
	*bufio.Reader
	// Log names the client's address.
	Log *slog.Logger
	// BeforeRead, if set, runs each time the buffered input has run out.
	BeforeRead func()

	conn net.Conn
	// reads is odd while the reader waits for input, and changes with every read.
	reads           atomic.Uint64
	wrote           atomic.Bool
	silent, stopped atomic.Bool

	mu     sync.Mutex
	ticker *time.Timer
	closed bool
}

// New takes over a connection, which must finish its handshake within HandshakeTimeout.
func New(conn net.Conn, log *slog.Logger) *Link {
	l := &Link{conn: conn, Log: log.With("client", conn.RemoteAddr().String())}
	l.Reader = bufio.NewReaderSize(source{l}, readBufferSize)
	_ = conn.SetReadDeadline(time.Now().Add(HandshakeTimeout)) // on a closed connection, the first read fails
	return l
}

// Established lifts the handshake's time limit.
func (l *Link) Established() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.stopped.Load() {
		_ = l.conn.SetReadDeadline(time.Time{})
	}
}

// StopReading ends the input as if the client had hung up, and lets the output finish.
func (l *Link) StopReading() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.stopped.Store(true)
	_ = l.conn.SetReadDeadline(time.Now())
	_ = l.conn.SetWriteDeadline(time.Now().Add(lingerTimeout))
}

// RemoteAddr returns the client's address.
func (l *Link) RemoteAddr() string { return l.conn.RemoteAddr().String() }

// LocalAddr returns the address that the client connected to.
func (l *Link) LocalAddr() string { return l.conn.LocalAddr().String() }

// source does not embed the Link, whose WriteTo would then call itself for ever.
type source struct{ link *Link }

func (from source) Read(into []byte) (int, error) {
	s := from.link
	if s.BeforeRead != nil {
		s.BeforeRead()
	}
	s.reads.Add(1)
	n, err := s.conn.Read(into)
	s.reads.Add(1)
	switch {
	case err == nil:
	case s.silent.Load():
		err = ErrSilent
	case s.stopped.Load():
		err = io.EOF
	}
	return n, err
}

// Next returns the next n bytes, which are valid until the following read. Memory
// is taken as the bytes arrive, so a false length costs nothing.
func (l *Link) Next(n int) ([]byte, error) {
	if n <= readBufferSize {
		data, err := l.Peek(n)
		if err != nil {
			return nil, err
		}
		_, err = l.Discard(n)
		return data, err
	}
	var data []byte
	for len(data) < n {
		have := len(data)
		data = slices.Grow(data, min(n-have, max(3*have, 256<<10)))
		data = data[:min(n, cap(data))]
		if _, err := io.ReadFull(l, data[have:]); err != nil {
			return nil, err
		}
	}
	return data, nil
}

// KeepAlive calls beat whenever nothing would otherwise be written for beatEvery,
// and closes the link when the reader has waited for silence. 0 turns either off.
// Time for which the broker holds the reader back is not silence.
func (l *Link) KeepAlive(beatEvery, silence time.Duration, beat func()) {
	tick := beatEvery / 2
	if tick <= 0 || silence > 0 && silence/4 < tick {
		tick = silence / 4
	}
	if tick <= 0 {
		return
	}
	tick = max(tick, 10*time.Millisecond)
	var lastRead uint64
	var waited time.Duration
	l.mu.Lock()
	defer l.mu.Unlock()
	l.ticker = time.AfterFunc(tick, func() {
		l.mu.Lock()
		if reads := l.reads.Load(); reads == lastRead && reads%2 == 1 {
			waited += tick
		} else {
			lastRead, waited = reads, 0
		}
		dead := silence > 0 && waited >= silence
		if !l.closed {
			l.ticker.Reset(tick)
		}
		l.mu.Unlock()
		switch {
		case dead:
			l.silent.Store(true)
			l.Close()
		case beatEvery > 0 && !l.wrote.Swap(false):
			beat()
		}
	})
}

// Close closes the socket at once, which ends a read or a write under way.
func (l *Link) Close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed = true; l.ticker != nil {
		l.ticker.Stop()
	}
	_ = l.conn.Close() // there is nobody left to tell
}

// IsHangUp reports whether a read error only says that one side has closed the connection.
func IsHangUp(err error) bool {
	var failure *net.OpError
	return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.As(err, &failure) && !failure.Timeout()
}
