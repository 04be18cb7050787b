package api_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"reflect"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/weirmq/weir/internal/broker"
	"github.com/weirmq/weir/internal/door/api/schema"
	"github.com/weirmq/weir/internal/message"
	"github.com/weirmq/weir/internal/server"
)

// weir is a server, and a client that holds every answer to the server's OpenAPI document.
type weir struct {
	testing.TB
	server   *server.Server
	client   *http.Client
	data     string
	stop     func()
	document document
	routes   *http.ServeMux
}

type document struct {
	Paths map[string]map[string]struct {
		RequestBody struct{ Content contents }
		Responses   map[string]struct{ Content contents }
	}
	Components struct{ Schemas map[string]json.RawMessage }
}

type contents map[string]struct{ Schema json.RawMessage }

// called has the routes that have answered with success.
var called sync.Map

func start(t testing.TB) *weir { return startIn(t, t.TempDir()) }

func startIn(t testing.TB, data string) *weir {
	s, err := server.Start(server.Config{Data: data, HTTP: "127.0.0.1:0"})
	if err != nil {
		t.Fatal(err)
	}
	w := &weir{TB: t, server: s, data: data, client: &http.Client{Transport: &http.Transport{}}, routes: http.NewServeMux()}
	w.stop = sync.OnceFunc(func() {
		w.client.CloseIdleConnections()
		if err := s.Close(); err != nil {
			t.Error(err)
		}
	})
	t.Cleanup(w.stop)
	w.document = decode[document](w, w.do("GET /openapi.json", "").body)
	for path, methods := range w.document.Paths {
		for method := range methods {
			w.routes.Handle(strings.ToUpper(method)+" "+path, http.NotFoundHandler())
		}
	}
	return w
}

func (w *weir) restart() *weir {
	w.stop()
	return startIn(w.TB, w.data)
}

// request reads "POST /v1/settle", or "POST orders/send" for a destination's route. Headers come in pairs.
func (w *weir) request(line, body string, headers ...string) *http.Request {
	method, path, _ := strings.Cut(line, " ")
	if !strings.HasPrefix(path, "/") {
		path = "/v1/destinations/" + path
	}
	r, err := http.NewRequestWithContext(w.Context(), method, "http://"+w.server.HTTP+path, strings.NewReader(body))
	if err != nil {
		w.Fatal(err)
	}
	for i := 0; i < len(headers); i += 2 {
		if r.Header.Set(headers[i], headers[i+1]); headers[i] == "Host" {
			r.Host = headers[i+1]
		}
	}
	return r
}

type reply struct {
	status int
	header http.Header
	body   []byte
}

func (w *weir) do(line, body string, headers ...string) reply {
	w.Helper()
	r := w.request(line, body, headers...)
	got := w.roundTrip(r)
	w.checkDescribed(r, body, got)
	return got
}

func (w *weir) roundTrip(r *http.Request) reply {
	w.Helper()
	response, err := w.client.Do(r)
	if err != nil {
		w.Fatal(err)
	}
	defer func() { _ = response.Body.Close() }()
	var body bytes.Buffer
	body.Grow(int(max(response.ContentLength, 0)) + bytes.MinRead)
	if _, err := io.Copy(&body, response.Body); err != nil {
		w.Fatal(err)
	}
	return reply{response.StatusCode, response.Header, body.Bytes()}
}

func (w *weir) checkDescribed(r *http.Request, sent string, got reply) {
	w.Helper()
	_, pattern := w.routes.Handler(r)
	method, path, _ := strings.Cut(pattern, " ")
	op, known := w.document.Paths[path][strings.ToLower(method)]
	if !known || got.status >= 400 {
		if !known && got.status < 400 && r.URL.Path != "/openapi.json" {
			w.Fatalf("%s %s is served, but not described", r.Method, r.URL)
		}
		if got.status >= 400 && r.Method != http.MethodHead {
			w.validate(json.RawMessage(`{"$ref":"#/components/schemas/Problem"}`), got.body)
		}
		return
	}
	called.Store(pattern, true)
	if request, takesJSON := op.RequestBody.Content["application/json"]; takesJSON && sent != "" {
		w.validate(request.Schema, []byte(strings.TrimPrefix(sent, "\uFEFF")))
	}
	response, described := op.Responses[strconv.Itoa(got.status)]
	mediaType, _, _ := strings.Cut(got.header.Get("Content-Type"), ";")
	content, typed := response.Content[mediaType]
	if !described || !typed && len(got.body) > 0 {
		w.Fatalf("%s answered %d with %q, which is not described", pattern, got.status, mediaType)
	}
	if strings.HasSuffix(mediaType, "json") {
		for line := range bytes.Lines(got.body) {
			w.validate(content.Schema, line)
		}
	}
}

// validate uses huma's validator on the schemas as they were served.
func (w *weir) validate(described json.RawMessage, data []byte) {
	w.Helper()
	registry, result := huma.NewMapRegistry("#/components/schemas/", huma.DefaultSchemaNamer), &huma.ValidateResult{}
	var load func(json.RawMessage) *huma.Schema
	load = func(raw json.RawMessage) *huma.Schema {
		s := decode[*huma.Schema](w, raw)
		for _, after := range strings.Split(string(raw), `"#/components/schemas/`)[1:] {
			if name, _, _ := strings.Cut(after, `"`); registry.Map()[name] == nil {
				registry.Map()[name] = load(w.document.Components.Schemas[name])
			}
		}
		s.PrecomputeMessages()
		return s
	}
	huma.Validate(registry, load(described), huma.NewPathBuffer(nil, 0), huma.ModeReadFromServer, decode[any](w, data), result)
	if len(result.Errors) > 0 {
		w.Fatalf("%.300s does not match %s: %.300v", data, described, result.Errors[0])
	}
}

func decode[T any](t testing.TB, data []byte) (value T) {
	t.Helper()
	if err := json.Unmarshal(data, &value); err != nil {
		t.Fatalf("%v in %.300s", err, data)
	}
	return value
}

func (w *weir) ok(line, body string, headers ...string) []byte {
	w.Helper()
	got := w.do(line, body, headers...)
	if got.status >= 300 {
		w.Fatalf("%s: %d %s", line, got.status, got.body)
	}
	return got.body
}

func call[T any](w *weir, line, body string, headers ...string) T {
	w.Helper()
	return decode[T](w, w.ok(line, body, headers...))
}

func (w *weir) refused(status int, detail, line, body string, headers ...string) schema.Problem {
	w.Helper()
	got := w.do(line, body, headers...)
	p := decode[schema.Problem](w, got.body)
	if got.status != status || p.Status != status || !strings.Contains(p.Detail, detail) || p.Hint == "" || got.header.Get("Content-Type") != "application/problem+json" {
		w.Errorf("%s %.100s: got %d %.400s, want %d with %q and a hint", line, body, got.status, got.body, status, detail)
	}
	return p
}

func equal[T any](t testing.TB, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("got %.600s, want %.600s", fmt.Sprintf("%+v", got), fmt.Sprintf("%+v", want))
	}
}

func toJSON(value any) string {
	data, _ := json.Marshal(value)
	return string(data)
}

func topic(name string) string { return url.PathEscape("topic://" + name) }

func batchOf(bodies ...string) string {
	var batch schema.Batch
	for _, text := range bodies {
		batch.Messages = append(batch.Messages, schema.Outgoing{Content: schema.Content{Body: json.RawMessage(toJSON(text))}})
	}
	return toJSON(batch)
}

func (w *weir) send(to string, bodies ...string) []string {
	w.Helper()
	return call[schema.SentBatch](w, "POST "+to+"/batch", batchOf(bodies...)).IDs
}

// sendCounted sends {"n":1} and so on, each as both body and properties.
func (w *weir) sendCounted(to string, count int) []string {
	w.Helper()
	var batch schema.Batch
	for n := range count {
		object := fmt.Appendf(nil, `{"n":%d}`, n+1)
		batch.Messages = append(batch.Messages, schema.Outgoing{Content: schema.Content{Body: object, Properties: object}})
	}
	return call[schema.SentBatch](w, "POST "+to+"/batch", toJSON(batch)).IDs
}

func (w *weir) receive(from, request string) []schema.Message {
	w.Helper()
	return call[schema.Messages](w, "POST "+from+"/receive", request).Messages
}

func (w *weir) browse(path string) []schema.Message {
	w.Helper()
	return call[schema.Messages](w, "GET "+path, "").Messages
}

func settlement(outcome string, messages []schema.Message) string {
	request := schema.Settle{Outcome: outcome}
	for _, m := range messages {
		request.Leases = append(request.Leases, m.Lease)
	}
	return toJSON(request)
}

func (w *weir) settle(outcome string, messages ...schema.Message) {
	w.Helper()
	equal(w, call[schema.Settled](w, "POST /v1/settle", settlement(outcome, messages)), schema.Settled{Settled: len(messages)})
}

func (w *weir) stats(of string) schema.Stats {
	w.Helper()
	return call[schema.Stats](w, "GET "+of, "")
}

func (w *weir) connections() []schema.Connection {
	w.Helper()
	return call[schema.Connections](w, "GET /v1/connections", "").Connections
}

func (w *weir) eventually(what string, holds func() bool) {
	w.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			w.Fatalf("it never happened that %s", what)
		}
	}
}

func (w *weir) awaitConsumers(of string, count int) {
	w.Helper()
	w.eventually("the consumers came or went", func() bool {
		got := w.do("GET "+of, "")
		return got.status == http.StatusOK && decode[schema.Stats](w, got.body).Consumers == count
	})
}

// background makes a request whose reply comes later. Its status is 0 if it fails.
func (w *weir) background(r *http.Request) <-chan reply {
	replied := make(chan reply, 1)
	go func() {
		defer close(replied)
		if response, err := w.client.Do(r); err == nil {
			body, _ := io.ReadAll(response.Body)
			_ = response.Body.Close()
			replied <- reply{response.StatusCode, response.Header, body}
		}
	}()
	return replied
}

// core opens a session as another door would.
func (w *weir) core() *broker.Session {
	s, err := w.server.Broker.Connect(broker.Identity{Protocol: "test", ClientID: "core"}, nil)
	if err != nil {
		w.Fatal(err)
	}
	return s
}

func queue(name string) message.Destination {
	return message.Destination{Kind: message.Queue, Name: name}
}

// texts gives strings without their quotes, and other bodies as JSON.
func texts(messages []schema.Message) []string {
	all := []string{}
	for _, m := range messages {
		text := string(m.Body)
		_ = json.Unmarshal(m.Body, &text)
		all = append(all, text)
	}
	return all
}

func numbered(count int) []string {
	bodies := make([]string, count)
	for i := range bodies {
		bodies[i] = "m" + strconv.Itoa(i)
	}
	return bodies
}
