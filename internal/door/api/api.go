// Package api is the HTTP door: the routes that package schema lists, their OpenAPI
// description, health checks and metrics.
//
// Sends, repairs and polls share one session. Only a named receiver or an event
// stream, which holds messages over time, is a connection of its own.
package api

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"net/http"
	"net/url"
	"reflect"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/weirmq/weir/internal/broker"
	"github.com/weirmq/weir/internal/door/api/schema"
	"github.com/weirmq/weir/internal/message"
)

const (
	protocol        = "http"
	destinationPath = "/v1/destinations/{destination}"
	jsonType        = "application/json"
)

// API serves a broker over HTTP. Guard must stand before it.
type API struct {
	broker  *broker.Broker
	mux     *http.ServeMux
	huma    huma.API
	started time.Time
	// session is opened by the first request that needs it, under the name sharedName.
	session     func() (*broker.Session, error)
	sharedName  string
	receivers   receivers
	keys        keysInUse
	lastRequest atomic.Int64
}

// New returns the API of a broker. It lasts until the broker stops.
func New(b *broker.Broker) *API {
	a := &API{broker: b, mux: http.NewServeMux(), started: time.Now(), sharedName: connectionName(rand.Text()[:12])}
	a.session = sync.OnceValues(func() (*broker.Session, error) {
		return b.Connect(broker.Identity{Connection: a.sharedName, Protocol: protocol}, nil)
	})
	a.huma = humago.New(a.mux, config())
	a.addSending()
	a.addReceiving()
	a.addBrowsing()
	a.addRepairs()
	a.addStatistics()
	a.addDefinitions()
	a.addMonitoring()
	go func() {
		<-b.Stopped()
		for _, rc := range a.receivers.all() {
			rc.close()
		}
	}()
	return a
}

func connectionName(id string) string { return "ID:http-" + id }

func config() huma.Config {
	c := huma.DefaultConfig("Weir", version())
	c.Info.Description = "Send, receive, inspect and repair the messages of a Weir broker."
	// The docs page would load scripts from the network, and the hook adds a field to every body.
	c.DocsPath, c.SchemasPath, c.CreateHooks = "", "", nil
	c.RejectUnknownQueryParameters = true
	format := huma.DefaultJSONFormat
	format.Unmarshal = func(data []byte, v any) error { return json.Unmarshal(withoutByteOrderMark(data), v) }
	c.Formats = map[string]huma.Format{jsonType: format, "json": format}
	return c
}

func withoutByteOrderMark(data []byte) []byte { return bytes.TrimPrefix(data, []byte("\uFEFF")) }

// exchange gives the routes that read or write by hand their request and response.
type exchange struct {
	w           http.ResponseWriter
	r           *http.Request
	contentType string
}

type exchangeKey struct{}

func exchangeOf(ctx context.Context) *exchange { return ctx.Value(exchangeKey{}).(*exchange) }

func (a *API) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	// No answer may be run or rendered by a browser, since it can hold a message's text.
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Content-Security-Policy", "default-src 'none'; sandbox")
	w.Header().Set("Cache-Control", "no-store")
	if p := a.checkRoute(w, r); p != nil {
		writeProblem(w, p)
		return
	}
	x := &exchange{w, r, r.Header.Get("Content-Type")}
	r.Header.Set("Content-Type", jsonType) // curl -d says that JSON is a form
	a.mux.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), exchangeKey{}, x)))
}

// checkRoute refuses what the mux would redirect, or answer in plain text.
func (a *API) checkRoute(w http.ResponseWriter, r *http.Request) *schema.Problem {
	if p := checkParameters(r); p != nil {
		return p
	}
	doubled := strings.Contains(r.URL.EscapedPath(), "//")
	if _, pattern := a.mux.Handler(r); pattern != "" && !doubled {
		return nil
	}
	var allowed []string
	for _, method := range []string{http.MethodGet, http.MethodPost, http.MethodDelete} {
		if _, pattern := a.mux.Handler(&http.Request{Method: method, URL: r.URL}); pattern != "" && !doubled {
			allowed = append(allowed, method)
		}
	}
	if len(allowed) == 0 {
		return hinted(problem(http.StatusNotFound, "there is no route %.200s", r.URL.EscapedPath()),
			"/openapi.json lists the routes. Write each slash in a name as %2F: topic:%2F%2Fprices.")
	}
	w.Header().Set("Allow", strings.Join(allowed, ", "))
	return hinted(problem(http.StatusMethodNotAllowed, "this route does not take %.20s", r.Method), "Use "+strings.Join(allowed, " or ")+".")
}

// checkParameters refuses those that huma would drop in silence, which would widen a change or make a trial real.
func checkParameters(r *http.Request) *schema.Problem {
	query, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return hinted(invalid("the query is malformed: %v", err), "Percent-encode each value, as curl --url-query does.")
	}
	isEmpty := func(name string) bool { return query.Has(name) && query.Get(name) == "" }
	switch {
	case isEmpty("dry_run"):
		return hinted(invalid("dry_run is empty"), "Write dry_run=true, or leave it out to make the change.")
	case r.Method != http.MethodDelete:
		return nil
	case isEmpty("subscription"):
		return hinted(invalid("subscription is empty"), "Name one, or leave it out to delete the whole destination.")
	case r.ContentLength != 0:
		return hinted(invalid("DELETE takes no body"), "Put dry_run and subscription in the query.")
	}
	return nil
}

// route registers a handler, gives it the shared session, and turns its errors into problems.
func route[I, O any](a *API, op huma.Operation, handle func(context.Context, *broker.Session, *I) (*O, error)) {
	op.MaxBodyBytes, op.BodyReadTimeout = schema.MaxRequestBytes, transferTimeout
	// Huma would read and validate a body that it was told of, so it is told afterwards.
	readByHand := op.RequestBody
	op.RequestBody = nil
	huma.Register(a.huma, op, func(ctx context.Context, in *I) (out *O, err error) {
		s, err := a.session()
		if err == nil {
			out, err = handle(ctx, s, in)
		}
		if err != nil {
			return nil, problemOf(err)
		}
		return out, nil
	})
	if readByHand != nil {
		a.huma.OpenAPI().Paths[op.Path].Post.RequestBody = readByHand
	}
}

// operation reads a pattern such as "GET /v1/version".
func operation(id, pattern, summary string) huma.Operation {
	method, path, _ := strings.Cut(pattern, " ")
	return huma.Operation{OperationID: id, Method: method, Path: path, Summary: summary}
}

// content describes a body that a route reads or writes by hand.
func content[T any](a *API, mediaTypes ...string) map[string]*huma.MediaType {
	described := map[string]*huma.MediaType{}
	for _, mediaType := range mediaTypes {
		described[mediaType] = &huma.MediaType{Schema: a.huma.OpenAPI().Components.Schemas.Schema(reflect.TypeFor[T](), true, "")}
	}
	return described
}

func reading[T any](a *API, op huma.Operation) huma.Operation {
	op.RequestBody = &huma.RequestBody{Required: true, Content: content[T](a, jsonType)}
	return op
}

func writing[T any](a *API, op huma.Operation, mediaTypes ...string) huma.Operation {
	op.Responses = map[string]*huma.Response{"200": {Description: "OK", Content: content[T](a, mediaTypes...)}}
	return op
}

// answer is a response that huma writes.
type answer[T any] struct{ Body T }

func answerWith[T any](body T) *answer[T] { return &answer[T]{body} }

// byHand is a response that write makes through the exchange.
func byHand(write func()) *huma.StreamResponse {
	return &huma.StreamResponse{Body: func(huma.Context) { write() }}
}

// Named is the destination in a route's path. Huma reads only exported embedded types.
type Named struct {
	Destination string `path:"destination" example:"orders" doc:"queue://orders, topic://prices, or a bare name: the queue, or the topic if only that exists. Percent-encode it."`
}

// resolve reads a destination's name in any of its forms.
func resolve(s *broker.Session, text string) message.Destination {
	return resolveTarget(s, text, "").Destination
}

// resolveTarget takes a bare name that comes with a subscription for a topic's, unless only a queue has it.
func resolveTarget(s *broker.Session, text, subscription string) broker.Target {
	d := message.ParseDestination(text, 0)
	if d.IsZero() {
		d = resolveBare(s, text, subscription != "")
	}
	return broker.Target{Destination: d, Subscription: subscription}
}

func resolveBare(s *broker.Session, text string, subscribed bool) message.Destination {
	if name, ok := strings.CutPrefix(text, "/queue/"); ok {
		return message.Destination{Kind: message.Queue, Name: name}
	}
	if name, ok := strings.CutPrefix(text, "/topic/"); ok {
		return message.Destination{Kind: message.Topic, Name: name}
	}
	queue, topic := message.Destination{Kind: message.Queue, Name: text}, message.Destination{Kind: message.Topic, Name: text}
	if isQueue := s.Exists(queue); subscribed && !isQueue || (subscribed || !isQueue) && s.Exists(topic) {
		return topic
	}
	return queue
}
