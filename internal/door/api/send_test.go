package api_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/weirmq/weir/internal/body"
	"github.com/weirmq/weir/internal/broker"
	"github.com/weirmq/weir/internal/door/api/schema"
	"github.com/weirmq/weir/internal/message"
)

func TestRawSend(t *testing.T) {
	w := start(t)
	sent := call[schema.Sent](w, "POST q/messages?type=order&property=a=1&property=b=x,y=z&correlation_id=c&reply_to=/topic/r&group=g&priority=0&ttl=1h",
		`{"id": 1}`, "Content-Type", "application/x-www-form-urlencoded")
	m := w.receive("q", "")[0]
	equal(t, m.Content, schema.Content{
		Kind: "json", Body: []byte(`{"id": 1}`), Type: "order", Properties: []byte(`{"a":"1","b":"x,y=z"}`), CorrelationID: "c", ReplyTo: "topic://r", Group: "g",
	})
	equal(t, []any{m.ID, m.Destination, m.Priority, m.Persistent, m.EnqueuedAt.Location()}, []any{sent.ID, "queue://q", 0, true, time.UTC})
	equal(t, m.ExpiresAt.Sub(m.EnqueuedAt).Round(time.Hour), time.Hour)

	for _, c := range []struct{ contentType, sent, kind, want string }{
		{"", "", "text", `""`},
		{"text/plain; charset=utf-8", "é\r\n", "text", `"é\r\n"`},
		{"application/soap+xml", "<a/>", "text", `"<a/>"`},
		{"application/json", "{\r\n\"a\":1}", "json", `{  "a":1}`},
		{"image/png", "\xff\x00", "bytes", `"/wA="`},
		{"application/octet-stream", "", "bytes", `""`},
	} {
		w.ok("POST raw/messages?persistent=false", c.sent, "Content-Type", c.contentType)
		m := w.receive("raw", "")[0]
		equal(t, []any{m.Kind, string(m.Body), m.Persistent}, []any{c.kind, c.want, false})
	}
}

func TestContentComesBackAsItWasSent(t *testing.T) {
	w := start(t)
	for _, sent := range []string{
		`{"kind":"text","body":"a \"b\"\n😀"}`,
		`{"kind":"text","body":null}`,
		`{"kind":"json","body":"quoted"}`,
		`{"kind":"json","body":null}`,
		`{"kind":"json","body":[9007199254740993,1.50]}`,
		`{"kind":"none","body":null,"group":"g","group_sequence":-1}`,
		`{"kind":"bytes","body":"AAEC"}`,
		`{"kind":"object","body":"rO0ABQ=="}`,
		`{"kind":"map","body":{}}`,
		`{"kind":"map","body":{"z":1,"l":9007199254740993,"in":{"f":0.1,"d":2.0},"nan":"NaN"},"body_types":{"l":"long","in":{"f":"float"},"nan":"double"}}`,
		`{"kind":"stream","body":[1,"x","AQ==",true,null],"body_types":["byte","char","bytes",null,null]}`,
	} {
		want := decode[schema.Content](t, []byte(sent))
		want.Properties, want.PropertyTypes = []byte(`{"n":5,"s":-3,"t":"x"}`), []byte(`{"n":"long","s":"short"}`)
		w.ok("POST q/send", "\uFEFF"+toJSON(want))
		got := w.receive("q", "")[0]
		equal(t, toJSON(got.Content), toJSON(want))
		w.settle(schema.Accept, got)
	}
}

func TestTypesReachTheCore(t *testing.T) {
	w := start(t)
	w.ok("POST q/send", `{"kind":"map","body":{"a":1,"b":"9007199254740993","c":2},"body_types":{"b":"long","c":"double"},"properties":{"p":7},"property_types":{"p":"long"}}`)
	var stored *message.Message
	equal(t, w.core().Browse(t.Context(), broker.Selection{Target: broker.Target{Destination: queue("q")}}, "", func(m broker.Waiting) bool {
		stored = m.Message
		return true
	}), nil)
	entries, _ := body.Decode(stored.Body)
	property, _ := stored.Properties.Get("p")
	equal(t, entries, any(message.Map{{Name: "a", Value: int32(1)}, {Name: "b", Value: int64(9007199254740993)}, {Name: "c", Value: 2.0}}))
	equal(t, property, any(int64(7)))
}

func TestExactText(t *testing.T) {
	w := start(t)
	deep := strings.Repeat("[", 20_000) + strings.Repeat("]", 20_000)
	sent := []string{" {\"a\": 1}\n", `"x"`, "12", "[" + strings.Repeat("[],", 100) + "1]", `{"a":1,"a":2}`, deep, "12 apples"}
	w.send("q", sent...)
	equal(t, texts(w.browse("q/messages?exact=true")), sent)
	var kinds []string
	for _, m := range w.browse("q/messages") {
		kinds = append(kinds, m.Kind)
	}
	equal(t, kinds, []string{"json", "json", "json", "json", "text", "text", "text"})
	equal(t, texts(w.receive("q", `{"count":9,"exact":true}`)), sent)
}

func TestOtherDoorsBodies(t *testing.T) {
	w := start(t)
	plain, _ := body.Map(message.Map{{Name: "n", Value: int64(1)}})
	openWire, _ := body.ToOpenWire(plain)
	s := w.core()
	for _, b := range []message.Body{openWire, body.Text("a\xff"), {Kind: message.MapBody, Data: []byte{9}}} {
		m := &message.Message{Destination: queue("q"), Body: b, Expiration: 1 << 62}
		equal(t, broker.Await(func(done broker.Done) error { return s.Send(m, broker.Mark{}, nil, done) }), nil)
	}
	got := w.receive("q", `{"count":3}`)
	equal(t, string(got[0].Body)+string(got[0].BodyTypes), `{"n":1}{"n":"long"}`)
	equal(t, got[1].Raw, []byte("a\xff"))
	equal(t, []any{got[2].Raw, got[2].BodyError != ""}, []any{[]byte{9}, true})
}

func TestBatchIsWholeOrNothing(t *testing.T) {
	w := start(t)
	w.ok("POST a/batch", `{"messages":[{"body":"1","properties":{"p":1}},{"body":{"k":2},"destination":"b","properties":{"p":1},"property_types":{"p":"byte"}}]}`)
	p := w.refused(400, "messages[1]", "POST a/batch", `{"messages":[{"body":"3"},{"body":"4","destination":"x.*"}]}`)
	equal(t, p.Errors[0].Location, "body.messages[1]")
	w.refused(400, "messages[1]: priority", "POST a/batch", `{"messages":[{"body":"5"},{"priority":10}]}`)
	equal(t, texts(w.browse("a/messages")), []string{"1"})
	equal(t, string(w.browse("b/messages")[0].PropertyTypes), `{"p":"byte"}`)
	equal(t, call[schema.Overview](w, "GET /v1/overview", "").TransactionBytes, 0)
}

func TestIdempotencyKeyOutlastsARestart(t *testing.T) {
	w := start(t)
	sendAll := func() string {
		return string(w.ok("POST q/batch", batchOf("a", "b", "c"), schema.IdempotencyKey, "k1")) +
			string(w.ok("POST q/send", `{"body":"d"}`, schema.IdempotencyKey, "k2")) +
			string(w.ok("POST q/messages?type=t", "e", schema.IdempotencyKey, "k3"))
	}
	first := sendAll()
	equal(t, sendAll(), first)
	w = w.restart()
	equal(t, sendAll(), first)
	w.refused(422, "k1", "POST q/batch", batchOf("a", "b", "c", "x"), schema.IdempotencyKey, "k1")
	w.refused(422, "k3", "POST q/messages?type=u", "e", schema.IdempotencyKey, "k3")
	equal(t, texts(w.browse("q/messages")), []string{"a", "b", "c", "d", "e"})
	w.ok("POST other/send", `{"body":"d"}`, schema.IdempotencyKey, "k2")
	equal(t, w.stats("other").Ready, 1)
}

func TestNames(t *testing.T) {
	w := start(t)
	for _, name := range []string{"a/b//c/", ".", "..", "/", "é ?#%2F+&;", "<script>", "messages", "a\\\"b"} {
		w.ok("POST "+schema.Path(name)+"/messages", "x")
		equal(t, w.receive(schema.Path(name), "")[0].Destination, "queue://"+name)
	}
	w.send(topic("t"), "x")
	equal(t, w.stats("t").Destination, "topic://t")
	w.send(schema.Path("/queue/t"), "x")
	equal(t, w.stats("t").Destination, "queue://t")
	equal(t, w.stats(schema.Path("/topic/t")).Destination, "topic://t")
}

func TestBadSends(t *testing.T) {
	w := start(t)
	for sent, detail := range map[string]string{
		``:                               "invalid JSON",
		`{"body":"a"} x`:                 "invalid JSON at byte",
		"{\"body\":\"\xff\"}":            "UTF-8",
		`{"bdy":1}`:                      "bdy: unknown",
		`{"priority":"5"}`:               "priority: the value has the wrong type",
		`{"priority":-1}`:                "from 0 to 9",
		`{"ttl":"soon"}`:                 "not a length of time",
		`{"kind":"xml"}`:                 "not one of the kinds",
		`{"kind":"none","body":1}`:       "has no body",
		`{"kind":"text","body":1}`:       "expected a string",
		`{"kind":"bytes","body":"*"}`:    "base64",
		`{"kind":"map","body":[]}`:       "expected an object",
		`{"kind":"stream","body":{}}`:    "expected an array",
		`{"body":{},"body_types":{}}`:    "needs the kind",
		`{"properties":[1]}`:             "expected an object",
		`{"property_types":{"a":"int"}}`: "no value",
		`{"properties":{"a":300},"property_types":{"a":"byte"}}`:  "does not fit the type byte",
		`{"properties":{"a":1.5},"property_types":{"a":"long"}}`:  "does not fit the type long",
		`{"properties":{"a":"ab"},"property_types":{"a":"char"}}`: "does not fit the type char",
		`{"properties":{"a":1},"property_types":{"a":"uint"}}`:    "not one of the types",
		`{"kind":"stream","body":[],"body_types":["int"]}`:        "shape",
		`{"properties":{"AMQ_SCHEDULED_CRON":"never"}}`:           "crontab",
		`{"body":` + strings.Repeat("[", 20_000):                  "depth",
	} {
		w.refused(400, detail, "POST q/send", sent)
	}
	w.refused(400, "no messages", "POST q/batch", `{"messages":[]}`)
	w.refused(400, "array", "POST q/batch", `{"messages":{}}`)
	w.refused(400, "invalid JSON", "POST q/batch", `{"messages":[{}`)
	w.refused(400, "messages[1].bdy", "POST q/batch", `{"messages":[{},{"bdy":1}]}`)
	w.refused(400, "UTF-8", "POST q/messages", "\xff")
	w.refused(400, "UTF-8", "POST q/messages?type=%ff", "x")
	w.refused(400, "gzip", "POST q/messages", "x", "Content-Encoding", "gzip")
	w.refused(400, "NAME=VALUE", "POST q/messages?property=a", "x")
	w.refused(400, "query.dealy", "POST q/messages?dealy=1s", "x")
	w.refused(400, "length of time", "POST q/messages?delay=5", "x")
	w.refused(400, "control character", "POST a%0Ab/messages", "x")
	w.refused(400, "limit", "POST "+strings.Repeat("n", 2000)+"/messages", "x")
	equal(t, call[schema.Destinations](w, "GET /v1/destinations", "").Total, 0)
}

func TestLimits(t *testing.T) {
	w := start(t)
	many := func(count int) string { return `{"messages":[` + strings.Repeat("{},", count-1) + `{}]}` }
	equal(t, len(call[schema.SentBatch](w, "POST q/batch", many(schema.MaxCount)).IDs), schema.MaxCount)
	w.refused(413, "at most 10000", "POST q/batch", many(schema.MaxCount+1))
	w.refused(413, "limit is 10000", "POST /v1/settle", `{"leases":[`+strings.Repeat(`"a.1",`, schema.MaxCount)+`"a.1"]}`)
	w.refused(413, "too large", "POST /v1/definitions", strings.Repeat(" ", schema.MaxRequestBytes+1))
	w.refused(400, "count", "POST q/receive", `{"count":10001}`)
	w.refused(400, "limit is 5m", "POST q/receive", `{"wait":"6m"}`)
	w.refused(400, "limit is 5m", "POST q/request", `{"wait":"forever"}`)
	w.refused(400, "limit is 12h", "POST q/receive", `{"lease":"1d"}`)
	w.refused(400, "limit", "GET q/messages?limit=10001", "")

	// A length past the limit is refused before any of the body comes.
	for route, limit := range map[string]int{"messages": broker.MaxMessageSize, "batch": schema.MaxSendBytes} {
		conn, err := net.Dial("tcp", w.server.HTTP)
		equal(t, err, nil)
		fmt.Fprintf(conn, "POST /v1/destinations/q/%s HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n", route, limit+1)
		response, err := http.ReadResponse(bufio.NewReader(conn), nil)
		equal(t, err, nil)
		equal(t, response.StatusCode, 413)
		_, _ = response.Body.Close(), conn.Close()
	}
}

func TestRequestAndReply(t *testing.T) {
	w := start(t)
	replied := w.background(w.request("POST service/request", `{"body":"ping","wait":"1m"}`))
	request := w.receive("service", `{"wait":"1m"}`)[0]
	w.ok("POST "+schema.Path(request.ReplyTo)+"/send", `{"body":{"pong":true},"correlation_id":"`+request.CorrelationID+`"}`)
	got := <-replied
	w.checkDescribed(w.request("POST service/request", ""), "", got)
	reply := decode[schema.Message](t, got.body)
	equal(t, []any{reply.Body, reply.CorrelationID}, []any{json.RawMessage(`{"pong":true}`), request.CorrelationID})
	w.refused(404, "does not exist", "POST "+schema.Path(request.ReplyTo)+"/send", `{}`)

	equal(t, w.refused(504, "no reply", "POST nobody/request", `{"body":"ping","wait":"10ms"}`).Code, schema.CodeNoReply)
	equal(t, call[schema.Destinations](w, "GET /v1/destinations?kind=temp-queue", "").Total, 0)
}

func TestOneOfTheRequestsThatRaceForAKeyIsSent(t *testing.T) {
	const keys, rivals, size = 40, 4, 500
	w := start(t)
	for key := range keys {
		var replies []<-chan reply
		for rival := range rivals {
			batch := batchOf(slices.Repeat([]string{strconv.Itoa(rival)}, size)...)
			replies = append(replies, w.background(w.request("POST q/batch", batch, "Idempotency-Key", strconv.Itoa(key))))
		}
		for _, answered := range replies {
			<-answered
		}
	}
	equal(t, w.stats("q").Ready, keys*size)
}
