package server

import (
	"errors"
	"net"
	"time"

	wire "github.com/weirmq/weir/internal/codec/openwire"
	"github.com/weirmq/weir/internal/door/link"
	"github.com/weirmq/weir/internal/door/openwire"
)

func (s *Server) accept(listener net.Listener) {
	for {
		conn, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil { // most often, too many open files
			s.log.Error("cannot accept a connection", "error", err)
			time.Sleep(250 * time.Millisecond)
			continue
		}
		s.serving.Go(func() { s.serve(conn, s.chooseDoor) })
	}
}

// serve runs a door on a connection, which a stopping server cuts short.
func (s *Server) serve(conn net.Conn, door func(*link.Link)) {
	l := link.New(conn, s.log)
	defer l.Close()
	s.mu.Lock()
	stopping := s.links == nil
	if !stopping {
		s.links[l] = struct{}{}
	}
	s.mu.Unlock()
	if stopping {
		return
	}
	door(l)
	s.mu.Lock()
	delete(s.links, l)
	s.mu.Unlock()
}

// chooseDoor tells the protocol by the first bytes.
func (s *Server) chooseDoor(l *link.Link) {
	first, err := l.Peek(1)
	if err != nil {
		return
	}
	if first[0] == 0 {
		if first, _ = l.Peek(wire.HandshakeSize); wire.IsHandshake(first) {
			openwire.Serve(s.Broker, l)
			return
		}
	}
	l.Log.Warn("closing a connection that speaks no known protocol")
}
