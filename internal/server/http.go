package server

import (
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/weirmq/weir/internal/door/api"
	"github.com/weirmq/weir/internal/door/link"
	"github.com/weirmq/weir/internal/door/stomp"
)

func (s *Server) serveHTTP(listener net.Listener) {
	webSocket, rest := stomp.WebSocket(s.serveWebSocket), api.New(s.Broker)
	// A ServeMux here would redirect paths that the API explains instead.
	doors := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/stomp" {
			webSocket.ServeHTTP(w, r)
		} else {
			rest.ServeHTTP(w, r)
		}
	})
	s.web = &http.Server{
		Handler: api.Guard(doors), ReadHeaderTimeout: link.HandshakeTimeout, IdleTimeout: 2 * time.Minute,
		ErrorLog: slog.NewLogLogger(s.log.Handler(), slog.LevelWarn),
	}
	s.serving.Go(func() { _ = s.web.Serve(listener) }) // it returns when the listener is closed
}
