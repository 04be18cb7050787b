package api_test

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/weirmq/weir/internal/door/api/schema"
)

func TestOutcomes(t *testing.T) {
	w := start(t)
	w.send("q", "accept", "retry", "kept", "release", "reject")
	got := w.receive("q", `{"count":10}`)
	w.settle(schema.Accept, got[0])
	w.settle(schema.Retry, got[1])
	w.settle(schema.Release, got[3])
	w.ok("POST /v1/settle", toJSON(schema.Settle{Leases: []string{got[4].Lease}, Outcome: schema.Reject, Reason: "no such customer"}))
	again := w.receive("q", `{"count":10}`)
	equal(t, texts(again), []string{"retry", "release"})
	equal(t, []int{again[0].Attempts, again[1].Attempts}, []int{1, 0})
	dead := w.browse("ActiveMQ.DLQ/messages")[0]
	equal(t, []any{dead.OriginalDestination, dead.CausedBy, strings.Contains(string(dead.Properties), "no such customer")}, []any{"queue://q", got[4].ID, true})

	mixed := call[schema.Settled](w, "POST /v1/settle", settlement("", []schema.Message{again[1], got[0], got[2], again[0]}))
	equal(t, mixed, schema.Settled{Settled: 3, Lost: []string{got[0].Lease}})
	equal(t, w.stats("q").Backlog, schema.Backlog{ByType: map[string]int64{}, Totals: schema.Totals{Enqueued: 5, Done: 4, Dead: 1}})
	equal(t, w.connections(), []schema.Connection{})
}

func TestAnExpiredLeaseIsAFailedAttempt(t *testing.T) {
	w := start(t)
	w.send("q", "extended", "expired")
	kept := w.receive("q", `{"receiver":"r","lease":"1h"}`)
	first := w.receive("q", `{"receiver":"r","lease":"10ms"}`)
	second := w.receive("q", `{"count":2,"wait":"1m"}`)
	equal(t, []any{texts(second), second[0].Attempts}, []any{[]string{"expired"}, 1})
	equal(t, call[schema.Settled](w, "POST /v1/settle", settlement(schema.Accept, first)).Lost, []string{first[0].Lease})

	w.settle(schema.Extend, kept...)
	w.ok("POST /v1/settle", toJSON(schema.Settle{Leases: []string{kept[0].Lease}, Outcome: schema.Extend, Lease: 1}))
	equal(t, texts(w.receive("q", `{"wait":"1m"}`)), []string{"extended"})
}

func TestBadReceivesAndSettlements(t *testing.T) {
	w := start(t)
	w.refused(400, "selector", "POST q/receive", `{"where":"a >"}`)
	w.refused(400, "selector", "POST q/receive", `{"where":"a >","receiver":"r"}`)
	w.refused(400, "cuont", "POST q/receive", `{"cuont":1}`)
	w.refused(400, "only a topic", "POST queue:%2F%2Fq/receive", `{"subscription":"s"}`)
	w.refused(400, "colon", "POST t/receive", `{"subscription":"a:b"}`)
	w.refused(400, "not a lease", "POST /v1/settle", `{"leases":["42"]}`)
	w.refused(400, "empty", "POST /v1/settle", `{}`)
	w.refused(400, "outcome", "POST /v1/settle", `{"leases":["a.1"],"outcome":"ack"}`)
	w.refused(400, "extend", "POST /v1/settle", `{"leases":["a.1"],"lease":"1m"}`)
	equal(t, w.connections(), []schema.Connection{})
}

func TestLongPoll(t *testing.T) {
	w := start(t)
	equal(t, w.receive("q", `{"wait":"0s"}`), []schema.Message{})
	equal(t, w.receive("q", `{"wait":"5ms"}`), []schema.Message{})
	replied := w.background(w.request("POST q/receive", `{"wait":"5m","count":100,"where":"n > 1"}`))
	w.awaitConsumers("q", 1)
	w.sendCounted("q", 3)
	equal(t, texts(decode[schema.Messages](t, (<-replied).body).Messages), []string{`{"n":2}`, `{"n":3}`})
	equal(t, texts(w.receive("q", `{"wait":"0s"}`)), []string{`{"n":1}`})
}

func TestHangingUpCostsNoAttempt(t *testing.T) {
	w := start(t)
	ctx, hangUp := context.WithCancel(t.Context())
	replied := w.background(w.request("POST q/receive", `{"wait":"5m"}`).WithContext(ctx))
	w.awaitConsumers("q", 1)
	hangUp()
	<-replied
	w.awaitConsumers("q", 0)
	w.send("q", "a")
	equal(t, w.receive("q", "")[0].Attempts, 0)
}

func TestConsecutiveReceivesKeepOrder(t *testing.T) {
	for _, request := range []string{`{"count":70,"wait":"0s"}`, `{"count":70,"wait":"0s","receiver":"r","where":"JMSPriority = 4"}`} {
		w := start(t)
		sent := numbered(1500)
		w.send("q", sent...)
		w = w.restart()
		var got []schema.Message
		for len(got) < len(sent) {
			page := w.receive("q", request)
			w.settle(schema.Accept, page...)
			got = append(got, page...)
		}
		equal(t, texts(got), sent)
	}
}

func TestLargeMessagesComeInBoundedPages(t *testing.T) {
	w := start(t)
	for range 8 {
		w.ok("POST q/messages", strings.Repeat("x", 1<<20))
	}
	if page := call[schema.Messages](w, "GET q/messages", ""); len(page.Messages) != 4 || page.Next == "" {
		t.Fatalf("browsed %d, and next is %q", len(page.Messages), page.Next)
	}
	for left := 8; left > 0; {
		got := len(w.receive("q", `{"count":100,"wait":"1m"}`))
		if left -= got; got == 0 || got > 5 {
			t.Fatalf("received %d at once", got)
		}
	}
}

func TestCompetingReceiversShareEachMessageOnce(t *testing.T) {
	w := start(t)
	sent := numbered(600)
	w.send("q", sent...)
	var got [4][]string
	var workers sync.WaitGroup
	for i := range got {
		workers.Go(func() {
			request := fmt.Sprintf(`{"count":7,"wait":"0s","receiver":%q}`, []string{"", "", "a", "b"}[i])
			for page := w.receive("q", request); len(page) > 0; page = w.receive("q", request) {
				w.settle(schema.Accept, page...)
				got[i] = append(got[i], texts(page)...)
			}
		})
	}
	workers.Wait()
	equal(t, slices.Sorted(slices.Values(slices.Concat(got[:]...))), slices.Sorted(slices.Values(sent)))
}

func TestTopics(t *testing.T) {
	w := start(t)
	replied := w.background(w.request("POST "+topic("t")+"/receive", `{"wait":"5m"}`))
	w.awaitConsumers("t", 1)
	w.send("t", "heard")
	heard := decode[schema.Messages](t, (<-replied).body).Messages
	equal(t, texts(heard), []string{"heard"})
	w.settle(schema.Accept, heard...)
	equal(t, len(w.stats("t").Subscriptions), 0)

	w.receive("t", `{"wait":"0s","receiver":"r"}`)
	w.receive("t", `{"wait":"0s","subscription":"all"}`)
	w.receive("t", `{"wait":"0s","subscription":"big","where":"n > 1"}`)
	w.sendCounted("t", 2)
	equal(t, len(w.receive("t", `{"count":9,"receiver":"r"}`)), 2)
	w = w.restart()
	equal(t, texts(w.receive("t", `{"count":9,"subscription":"big"}`)), []string{`{"n":2}`})
	equal(t, texts(w.receive("t", `{"count":9,"subscription":"all","where":"n = 2"}`)), []string{`{"n":2}`})
	equal(t, texts(w.receive("t", `{"count":9,"subscription":"all"}`)), []string{`{"n":1}`})
}

func TestNamedReceiver(t *testing.T) {
	w := start(t)
	w.send("q", "a")
	held := w.receive("q", `{"receiver":"r/1"}`)
	w.refused(409, "takes from queue://q", "POST other/receive", `{"receiver":"r/1"}`)
	equal(t, w.connections()[0].Consumers, []schema.Consumer{{Destination: "queue://q", Holding: 1}})
	w.ok("DELETE /v1/receivers/r%2F1", "")
	w.ok("DELETE /v1/receivers/r%2F1", "")
	equal(t, len(call[schema.Settled](w, "POST /v1/settle", settlement("", held)).Lost), 1)
	equal(t, w.receive("q", `{"receiver":"r/1"}`)[0].Attempts, 0)

	w.ok("DELETE /v1/connections/"+w.connections()[0].ID, "")
	w.awaitConsumers("q", 0)
	equal(t, w.receive("q", "")[0].Attempts, 1)
	w.ok("DELETE /v1/connections/"+w.connections()[0].ID, "")
	equal(t, []any{w.stats("q").Ready, w.connections()}, []any{int64(1), []schema.Connection{}})
	w.refused(404, "no connection", "DELETE /v1/connections/none", "")
}

type events struct {
	*weir
	lines *bufio.Reader
	io.Closer
	receiver string
}

func (w *weir) events(path string) events {
	r := w.request("GET "+path, "")
	response, err := w.client.Do(r)
	equal(w, err, nil)
	w.Cleanup(func() { _ = response.Body.Close() })
	equal(w, response.StatusCode, http.StatusOK)
	w.checkDescribed(r, "", reply{response.StatusCode, response.Header, nil})
	stream := events{w, bufio.NewReader(response.Body), response.Body, ""}
	stream.receiver = decode[map[string]string](w, stream.next("ready"))["receiver"]
	return stream
}

func (e events) next(want string) []byte {
	e.Helper()
	for name := ""; ; {
		line, err := e.lines.ReadString('\n')
		equal(e, err, nil)
		if text, ok := strings.CutPrefix(line, "event: "); ok {
			name = strings.TrimSpace(text)
		} else if data, ok := strings.CutPrefix(line, "data: "); ok {
			equal(e, name, want)
			return []byte(data)
		}
	}
}

func (e events) message() schema.Message {
	data := e.next("")
	e.validate(json.RawMessage(`{"$ref":"#/components/schemas/Message"}`), data)
	return decode[schema.Message](e, data)
}

func TestEventStreamLosesNothing(t *testing.T) {
	w := start(t)
	stream := w.events("q/events?count=2&lease=1h")
	w.send("q", "{\n\"a\": 1\n}", "b\n\ndata: x", "c", "d")
	got := []schema.Message{stream.message(), stream.message()}
	equal(t, texts(got), []string{`{ "a": 1 }`, "b\n\ndata: x"})
	equal(t, w.stats("q").InFlight, 2)
	w.settle(schema.Accept, got[0])
	third := stream.message()
	equal(t, stream.Close(), nil)
	w.eventually("the stream's end was noticed", func() bool {
		// Until then, a settlement would make room for the next message.
		return w.do("POST q/receive", `{"wait":"0s","receiver":"`+stream.receiver+`"}`).status == http.StatusOK
	})
	w.settle(schema.Accept, got[1])
	w.settle(schema.Release, third)
	equal(t, texts(w.browse("q/messages")), []string{"c", "d"})
	w.refused(400, "limit", "GET q/events?lease=2d", "")
	equal(t, w.roundTrip(w.request("HEAD q/events", "")).status, 400)
}

func TestEventStreamRedeliversAndEnds(t *testing.T) {
	w := start(t)
	stream := w.events("t/events?subscription=s&lease=20ms")
	w.send("t", "a")
	equal(t, []int{stream.message().Attempts, stream.message().Attempts}, []int{0, 1})
	equal(t, stream.Close(), nil)
	w.awaitConsumers("t", 0)

	stream = w.events("q/events")
	w.ok("DELETE /v1/connections/"+w.connections()[0].ID, "")
	equal(t, decode[schema.Problem](t, stream.next("end")).Detail, "an operator closed the connection")
}

func TestListen(t *testing.T) {
	w := start(t)
	const targets = `"targets":[{"destination":"a"},{"destination":"b"}]`
	equal(t, call[schema.Heard](w, "POST /v1/listen", `{"wait":"0s",`+targets+`}`), schema.Heard{Index: -1})
	replied := w.background(w.request("POST /v1/listen", `{"wait":"5m",`+targets+`}`))
	w.send("b", "x")
	want := schema.Heard{Ready: &schema.Target{Destination: "queue://b"}, Index: 1}
	equal(t, decode[schema.Heard](t, (<-replied).body), want)
	equal(t, call[schema.Heard](w, "POST /v1/listen", `{"wait":"0s",`+targets+`}`), want)
	w.refused(400, "targets", "POST /v1/listen", `{"targets":[]}`)
	w.refused(404, "does not exist", "POST /v1/listen", `{"targets":[{"destination":"t","subscription":"s"}]}`)
}

// A poll that outlived the stop would be cut off, and have no answer.
func TestStoppingAnswersWhoeverWaits(t *testing.T) {
	w := start(t)
	w.send("held", "x")
	w.receive("held", "")
	stream := w.events("s/events")
	waiting := []<-chan reply{
		w.background(w.request("POST a/receive", `{"wait":"5m"}`)),
		w.background(w.request("POST a/receive", `{"wait":"5m","receiver":"r"}`)),
		w.background(w.request("POST b/request", `{"wait":"5m"}`)),
		w.background(w.request("POST /v1/listen", `{"wait":"5m","targets":[{"destination":"c"}]}`)),
	}
	w.awaitConsumers("a", 2)
	w.awaitConsumers("b", 0)
	w.awaitConsumers("c", 0)
	w = w.restart()
	for _, replied := range waiting {
		equal(t, (<-replied).status, http.StatusServiceUnavailable)
	}
	equal(t, decode[schema.Problem](t, stream.next("end")).Code, schema.CodeUnavailable)
	equal(t, w.stats("held").Ready, 1)
}
