package api_test

import (
	"bytes"
	"flag"
	"fmt"
	"net/url"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/weirmq/weir/internal/door/api/schema"
)

// described has the routes of the OpenAPI document, once a test has read it.
var described []string

// TestMain fails a full run that left a described route untried.
func TestMain(m *testing.M) {
	code := m.Run()
	if flag.Lookup("test.run").Value.String()+flag.Lookup("test.skip").Value.String() == "" && !flag.Lookup("test.failfast").Value.(flag.Getter).Get().(bool) {
		for _, route := range described {
			if _, ok := called.Load(route); !ok {
				fmt.Println("no test succeeded with", route)
				code = 1
			}
		}
	}
	os.Exit(code)
}

func TestOpenAPIDescribesEveryRoute(t *testing.T) {
	w := start(t)
	described = nil
	for path, methods := range w.document.Paths {
		for method, op := range methods {
			described = append(described, strings.ToUpper(method)+" "+path)
			if method == "post" && len(op.RequestBody.Content) == 0 {
				t.Errorf("POST %s has no request body", path)
			}
			if _, ok := op.Responses["default"].Content["application/problem+json"]; !ok && strings.HasPrefix(path, "/v1") {
				t.Errorf("%s %s describes no problem", method, path)
			}
		}
	}
	equal(t, len(described), 28)
	w.refused(404, "no route", "GET /docs", "")
	w.refused(404, "no route", "POST topic://t/messages", "x")
	w.refused(405, "PUT", "PUT q/messages", "x")
	equal(t, w.do("PUT q/messages", "").header.Get("Allow"), "GET, POST")
}

func TestGuard(t *testing.T) {
	w := start(t)
	for _, route := range []string{"POST q/messages", "GET /v1/destinations", "GET /metrics", "GET /openapi.json", "GET /stomp", "GET /nothing"} {
		for _, origin := range []string{"http://other.example", "null", "http://127.0.0.1:1", "http://" + w.server.HTTP + ".other.example"} {
			w.refused(403, "origin", route, "", "Origin", origin)
		}
		for _, host := range []string{"other.example", "localhost.other.example:8161", "127.0.0.1.other.example"} {
			w.refused(403, "loopback", route, "", "Host", host, "Origin", "http://"+host)
		}
	}
	w.refused(403, "another site", "GET q/events", "", "Sec-Fetch-Site", "cross-site")
	w.refused(403, "origin", "GET /healthz", "", "Origin", "http://other.example")
	for _, host := range []string{"localhost", "LOCALHOST:1", "[::1]:8161", "127.0.0.1"} {
		equal(t, call[schema.Destinations](w, "GET /v1/destinations", "", "Host", host, "Origin", "http://"+host, "Sec-Fetch-Site", "same-origin").Total, 0)
	}
	equal(t, string(w.ok("GET /healthz?probe=1", "", "Host", "node.example"))+string(w.ok("GET /readyz", "", "Host", "node.example")), "ok\nok\n")
}

func TestABrowserWouldRunNoMessage(t *testing.T) {
	w := start(t)
	w.ok("POST q/messages", "<script>alert(1)</script>", "Content-Type", "text/html")
	header := w.do("GET q/messages", "", "Accept", "text/html").header
	equal(t, []string{header.Get("Content-Type"), header.Get("X-Content-Type-Options"), header.Get("Content-Security-Policy")},
		[]string{"application/json", "nosniff", "default-src 'none'; sandbox"})
}

func (w *weir) browseAll(path string) (all []schema.Message, pages int) {
	for cursor := ""; pages == 0 || cursor != ""; pages++ {
		page := call[schema.Messages](w, "GET "+path+"&cursor="+cursor, "")
		all, cursor = append(all, page.Messages...), page.Next
	}
	return all, pages
}

func TestBrowse(t *testing.T) {
	w := start(t)
	sent := numbered(1200)
	ids := w.send("q", sent...)
	w.ok("POST /v1/definitions", `{"queues":[{"name":"q","retry_delay":"1h"}]}`)
	w.settle(schema.Retry, w.receive("q", `{"count":2}`)[1])
	all, pages := w.browseAll("q/messages?limit=600")
	equal(t, []any{texts(all), pages}, []any{sent, 2})
	equal(t, []any{all[0].State, all[1].State, all[1].DueAt.IsZero(), all[2].State}, []any{"in_flight", "delayed", false, "ready"})
	equal(t, texts(w.browse("q/messages?ids="+ids[7]+","+ids[1100])), []string{"m7", "m1100"})
	equal(t, len(w.browse("q/messages?where="+url.QueryEscape("JMSPriority > 4"))), 0)
	equal(t, len(w.browse("q/messages?since=2000-01-01T00:00:00Z&until=2001-01-01T00:00:00Z")), 0)
	equal(t, w.stats("q").Ready, 1198)
	w.refused(404, "does not exist", "GET none/messages", "")
	w.refused(400, "cursor", "GET q/messages?cursor=x", "")
	w.refused(400, "decimal", "GET q/messages?ids=x", "")
	w.refused(400, "selector", "GET q/messages?where=%3E", "")
}

func TestDelayed(t *testing.T) {
	w := start(t)
	w.ok("POST q/batch", `{"messages":[{"body":"c","delay":"2h"},{"body":"a","delay":"1h"},{"body":"x","delay":"1h","destination":"other"},{"body":"b","delay":"1h","type":"t"},
		{"body":"d","delay":"3h","properties":{"AMQ_SCHEDULED_PERIOD":1000,"AMQ_SCHEDULED_REPEAT":5}}]}`)
	all, pages := w.browseAll("q/delayed?limit=1")
	equal(t, []any{texts(all), pages, all[3].Repeats, w.stats("q").Delayed}, []any{[]string{"a", "b", "c", "d"}, 4, int64(5), int64(4)})
	equal(t, call[schema.Repaired](w, "POST q/cancel", `{"dry_run":true}`).Count, 4)
	equal(t, call[schema.Repaired](w, "POST q/cancel", `{"where":"JMSType = 't'"}`).Count, 1)
	equal(t, call[schema.Repaired](w, "POST q/cancel", `{"limit":2}`).Count, 2)
	equal(t, texts(append(w.browse("q/delayed"), w.browse("other/delayed")...)), []string{"d", "x"})
	w.ok("POST q/messages?delay=10ms", "soon")
	equal(t, texts(w.receive("q", `{"wait":"1m"}`)), []string{"soon"})
	w.refused(404, "does not exist", "POST none/cancel", "")
	w.refused(400, "cursor", "GET q/delayed?cursor=x", "")
}

func TestRepairs(t *testing.T) {
	w := start(t)
	repair := func(line, request string, want int) {
		t.Helper()
		equal(t, call[schema.Repaired](w, "POST "+line, request), schema.Repaired{Count: want, Done: true})
	}
	ids := w.sendCounted("q", 4)
	w.settle(schema.Reject, w.receive("q", "")...)
	repair("q/retry", `{"dry_run":true}`, 1)
	repair("q/retry", "", 1)
	repair("q/move", `{"to":"other","where":"n > 2","dry_run":true}`, 2)
	repair("q/move", `{"to":"other","where":"n > 2"}`, 2)
	equal(t, texts(w.browse("other/messages")), []string{`{"n":3}`, `{"n":4}`})
	repair("q/purge", `{"ids":["`+ids[1]+`"]}`, 1)
	repair("q/replay", `{"where":"n = 2"}`, 1)
	equal(t, texts(w.browse("q/messages")), []string{`{"n":1}`, `{"n":2}`})
	w.receive("q", "")
	equal(t, call[schema.Repaired](w, "POST q/purge", ""), schema.Repaired{Count: 1, InFlight: 1, Done: true})

	w.refused(400, "needs to", "POST other/move", "")
	w.refused(400, "only move", "POST other/purge", `{"to":"q"}`)
	w.refused(400, "ids", "POST other/purge", `{"ids":[]}`)
	w.refused(400, "left out", "POST other/purge", `{"where":""}`)
	w.refused(400, "left out", "POST other/purge", `{"where":" "}`)
	w.refused(400, "dryrun", "POST other/purge", `{"dryrun":true}`)
	w.refused(400, "dry_run", "POST other/purge?dry_run=true", "")
	w.refused(400, "selector", "POST other/purge", `{"where":">","progress":true}`)
	w.refused(404, "does not exist", "POST none/purge", "")
	equal(t, w.stats("other").Ready, 2)
}

func TestRepairProgress(t *testing.T) {
	w := start(t)
	w.send("q", numbered(2000)...)
	lines := slices.Collect(bytes.Lines(w.ok("POST q/purge", `{"progress":true}`)))
	if first := decode[schema.Repaired](t, lines[0]); first.Done || first.Count == 0 || first.Count == 2000 {
		t.Errorf("the first line is %s", lines[0])
	}
	equal(t, decode[schema.Repaired](t, lines[len(lines)-1]), schema.Repaired{Count: 2000, Done: true})
}

func TestDefinitions(t *testing.T) {
	w := start(t)
	const definitions = `{"queues":[{"name":"orders.>","max_attempts":6,"retry_delay":"2s","retry_backoff":1.5,"max_retry_delay":"1m","dead_letter":"dead","retention":"forever"},` +
		`{"name":"orders.eu","retention":"0s"}],"topics":[{"name":"sales","subscriptions":[{"name":"large","where":"amount > 1000"}]}]}`
	planned := call[schema.Applied](w, "POST /v1/definitions?dry_run=true", definitions)
	equal(t, len(planned.Changes[0].Fields), 6)
	equal(t, planned.Changes[1], schema.Change{Destination: "queue://orders.eu", Created: true, Fields: []schema.FieldChange{{Name: "retention", After: "0s"}}})
	equal(t, string(w.ok("GET /v1/definitions", "")), "{}\n")
	equal(t, call[schema.Applied](w, "POST /v1/definitions", "\uFEFF"+definitions), planned)
	equal(t, call[schema.Applied](w, "POST /v1/definitions", definitions).Changes, []schema.Change{})
	equal(t, toJSON(w.stats("orders.eu").Settings), `{"max_attempts":6,"retry_delay":"2s","retry_backoff":1.5,"max_retry_delay":"1m","dead_letter":"dead","retention":"0s"}`)

	for mistake, location := range map[string]string{
		`{"queues":[{"name":"new"},{"name":"b","max_attempts":0}]}`:                         "body.queues[1]",
		`{"queues":[{"name":"new"},{"name":"new"}]}`:                                        "body.queues[1]",
		`{"queues":[{"name":"topic://t"}]}`:                                                 "body.queues[0]",
		`{"queues":[{"name":"new","retries":1}]}`:                                           "body.queues[0].retries",
		`{"topics":[{"name":"t","subscriptions":[{"name":"a"},{"name":"b","where":">"}]}]}`: "body.topics[0].subscriptions[1]",
	} {
		equal(t, w.refused(400, "", "POST /v1/definitions", mistake).Errors[0].Location, location)
	}
	equal(t, string(w.restart().ok("GET /v1/definitions", "")), definitions+"\n")
}

func TestDelete(t *testing.T) {
	w := start(t)
	w.ok("POST /v1/definitions", `{"topics":[{"name":"t","subscriptions":[{"name":"a"},{"name":"b"}]}]}`)
	for _, name := range []string{"t", "q.1", "q.2"} {
		w.send(name, "x", "y")
	}
	w.refused(400, "empty", "DELETE t?subscription=", "")
	w.refused(400, "no body", "DELETE t", `{"dry_run":true}`)
	w.refused(400, "dry_run is empty", "DELETE t?dry_run=", "")
	w.refused(400, "dry_run is empty", "DELETE t?dry_run", "")
	w.refused(400, "malformed", "DELETE t?subscription=a;b", "")
	w.refused(404, "does not exist", "DELETE t?subscription=c", "")
	equal(t, call[schema.Deleted](w, "DELETE t?subscription=a", ""), schema.Deleted{Destinations: []string{"topic://t"}, Subscription: "a", Messages: 2})
	equal(t, len(w.stats("t").Subscriptions), 1)
	equal(t, call[schema.Deleted](w, "DELETE q.*?dry_run=true", ""), schema.Deleted{Destinations: []string{"queue://q.1", "queue://q.2"}, Messages: 4})
	held := w.receive("q.1", `{"receiver":"r"}`)
	w.refused(409, "consumers", "DELETE q.*", "")
	w.settle(schema.Accept, held...)
	equal(t, call[schema.Deleted](w, "DELETE q.*", "").Messages, 3)
	w.refused(404, "does not exist", "DELETE q.1", "")
	w.refused(404, "does not exist", "GET q.2", "")
}

func TestStatistics(t *testing.T) {
	w := start(t)
	w.receive("b", `{"subscription":"s","wait":"0s"}`)
	for _, name := range []string{"a.1", "a.2", "queue:%2F%2Fb", topic("b")} {
		w.ok("POST "+name+"/batch", `{"messages":[{"type":"x"},{"type":"x"},{}]}`)
	}
	list := func(query string) (names []string) {
		for cursor := ""; names == nil || cursor != ""; {
			page := call[schema.Destinations](w, "GET /v1/destinations?limit=1&"+query+"&cursor="+url.QueryEscape(cursor), "")
			names, cursor = append(names, page.Destinations[0].Destination), page.Next
		}
		return names
	}
	equal(t, list(""), []string{"queue://a.1", "queue://a.2", "queue://b", "topic://b"})
	equal(t, list("match=a.*"), []string{"queue://a.1", "queue://a.2"})
	equal(t, list("search=B&kind=topic"), []string{"topic://b"})
	w.refused(400, "cursor", "GET /v1/destinations?cursor=x", "")

	stats := w.stats("b?subscription=s")
	equal(t, []any{stats.Ready, stats.ByType, stats.OldestAgeMS > 0}, []any{int64(3), map[string]int64{"x": 2, "": 1}, true})
	w.core()
	equal(t, w.connections()[0].ClientID, "core")
	overview := call[schema.Overview](w, "GET /v1/overview", "")
	equal(t, []int{overview.Connections, overview.Destinations}, []int{1, 4})
	equal(t, strings.HasPrefix(call[schema.Version](w, "GET /v1/version", "").Go, "go"), true)

	metrics := string(w.ok("GET /metrics", ""))
	for _, want := range []string{
		`weir_destination_messages{destination="queue://a.1",state="ready"} 3`, `weir_destination_enqueued_total{destination="topic://b"} 3`, "weir_connections 1\n",
		`weir_destination_oldest_message_age_seconds{destination="queue://b"} `, `weir_subscription_oldest_message_age_seconds{destination="topic://b",subscription="s"} `,
	} {
		if !strings.Contains(metrics, want) || strings.Contains(metrics, want+"0\n") {
			t.Errorf("the metrics lack %s", want)
		}
	}
}
