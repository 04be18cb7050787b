package server

import (
	"errors"
	"net"
	"time"

	wire "github.com/weirmq/weir/internal/codec/openwire"
	"github.com/weirmq/weir/internal/door/amqp"
	"github.com/weirmq/weir/internal/door/link"
	"github.com/weirmq/weir/internal/door/openwire"
	"github.com/weirmq/weir/internal/door/stomp"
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
		go s.serve(conn, s.chooseDoor)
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
		s.serving.Add(1)
	}
	s.mu.Unlock()
	if stopping {
		return
	}
	defer s.serving.Done()
	door(l)
	s.mu.Lock()
	delete(s.links, l)
	s.mu.Unlock()
}

func (s *Server) serveWebSocket(conn net.Conn) {
	s.serve(conn, func(l *link.Link) { stomp.Serve(s.Broker, l) })
}

// chooseDoor tells the protocol by the first bytes.
func (s *Server) chooseDoor(l *link.Link) {
	first, err := l.Peek(1)
	if err != nil {
		return
	}
	switch first[0] {
	case 0:
		if first, _ = l.Peek(wire.HandshakeSize); wire.IsHandshake(first) {
			openwire.Serve(s.Broker, l)
			return
		}
	case 'A':
		amqp.Serve(s.Broker, l)
		return
	case 'C', 'S', '\r', '\n':
		stomp.Serve(s.Broker, l)
		return
	}
	l.Log.Warn("closing a connection that speaks neither OpenWire, AMQP 1.0 nor STOMP")
}
