// Package server assembles a store, a broker and its doors, and starts and stops them.
package server

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/weirmq/weir/internal/broker"
	"github.com/weirmq/weir/internal/door/link"
	"github.com/weirmq/weir/internal/store/embedded"
)

// Config says what to serve, and where.
type Config struct {
	Data string
	// Listen has the addresses for messaging clients, and HTTP that of the API. Port 0 picks a free one.
	Listen []string
	HTTP   string
	// Memory is the bytes for the store's caches and the subscriptions' windows together; 256 MiB by default.
	Memory int64
	// Broker's WindowMemory and Log are set from the fields here.
	Broker broker.Options
	Log    *slog.Logger
	// FS replaces the real file system, for tests that cut the power.
	FS vfs.FS
}

// DefaultMemory is the default of Config.Memory.
const DefaultMemory = 256 << 20

// Server is a running broker.
type Server struct {
	// Listen and HTTP are the addresses in use.
	Listen []string
	HTTP   string
	Broker *broker.Broker

	log       *slog.Logger
	store     *embedded.Store
	listeners []net.Listener
	web       *http.Server
	serving   sync.WaitGroup

	mu sync.Mutex
	// links is nil once the server is stopping.
	links map[*link.Link]struct{}
}

// Start opens the store and then listens, so that an open port means a broker that is ready.
func Start(config Config) (_ *Server, err error) {
	if config.Log == nil {
		config.Log = slog.New(slog.DiscardHandler)
	}
	if config.Memory == 0 {
		config.Memory = DefaultMemory
	}
	addresses, err := loopbackAddresses(append([]string{config.HTTP}, config.Listen...))
	if err != nil {
		return nil, err
	}
	s := &Server{log: config.Log, links: map[*link.Link]struct{}{}}
	defer func() {
		if err != nil {
			err = errors.Join(err, s.Close())
		}
	}()
	// The rest of the budget is for sockets, batches and the garbage collector's headroom.
	config.Broker.WindowMemory, config.Broker.Log = int(config.Memory*3/16), config.Log
	if s.store, err = embedded.Open(config.Data, embedded.Options{FS: config.FS, Memory: config.Memory * 3 / 8, Log: config.Log}); err != nil {
		return nil, err
	}
	if s.Broker, err = broker.Open(s.store, config.Broker); err != nil {
		return nil, err
	}
	for _, address := range addresses {
		listener, err := net.ListenTCP("tcp", address)
		if err != nil {
			return nil, fmt.Errorf("%w; stop what uses that address, or choose another", err)
		}
		s.listeners = append(s.listeners, listener)
	}
	s.HTTP = s.listeners[0].Addr().String()
	s.serveHTTP(s.listeners[0])
	for _, listener := range s.listeners[1:] {
		s.Listen = append(s.Listen, listener.Addr().String())
		s.serving.Go(func() { s.accept(listener) })
	}
	return s, nil
}

// loopbackAddresses resolves addresses, and refuses any that other machines could reach.
func loopbackAddresses(names []string) ([]*net.TCPAddr, error) {
	var addresses []*net.TCPAddr
	for _, name := range names {
		address, err := net.ResolveTCPAddr("tcp", name)
		if err != nil {
			return nil, fmt.Errorf("cannot listen on %q; write it as 127.0.0.1:61616: %w", name, err)
		}
		if !address.IP.IsLoopback() {
			return nil, fmt.Errorf("cannot listen on %q: Weir checks no credentials, so it serves only loopback addresses such as 127.0.0.1", name)
		}
		addresses = append(addresses, address)
	}
	return addresses, nil
}

// Close stops the server once all that it has accepted is durable. It returns the
// broker's failure, if there was one.
func (s *Server) Close() (err error) {
	for _, listener := range s.listeners {
		_ = listener.Close() // nothing is lost with it
	}
	if s.Broker != nil {
		err = s.Broker.Close()
	}
	if s.web != nil {
		ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
		defer cancel()
		if s.web.Shutdown(ctx) != nil {
			_ = s.web.Close() // only requests that would not finish are cut
		}
	}
	s.mu.Lock()
	for l := range s.links {
		l.StopReading()
	}
	s.links = nil
	s.mu.Unlock()
	s.serving.Wait()
	if s.store != nil {
		err = errors.Join(err, s.store.Close())
	}
	return err
}
