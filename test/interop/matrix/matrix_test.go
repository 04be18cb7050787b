//go:build interop

// Package matrix sends each kind of body through each door, and reads it through every door.
package matrix

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/weirmq/weir/test/weirtest"
)

func TestMain(m *testing.M) { weirtest.Main(m) }

// note describes a message in no protocol's terms. Beside the headers it has "kind", and either
// "body" (base64 for bytes and objects) or an "entry.NAME" for each value of a map or stream.
// Those, and each "property.NAME", are written TYPE:VALUE. A stream's names are its indexes.
type note map[string]string

const (
	entry    = "entry."
	property = "property."
	awkward  = "naïve 😀 a:b\\c"
	// lifetime is the time to live that senders give. Readers report "expires", in milliseconds.
	lifetime = time.Hour
)

var everyType = []string{
	"boolean:true", "byte:-128", "short:-32768", "int:2147483647", "long:9007199254740993", "long:5",
	"float:1.5", "double:0.1", "string:" + awkward, "string:12", "char:é", "bytes:AP+A", "null:",
}

// samples returns a message for each kind of body, with every header and type of property.
func samples() map[string]note {
	encode := func(data string) string { return base64.StdEncoding.EncodeToString([]byte(data)) }
	all := map[string]note{
		"text":   {"kind": "text", "body": awkward + "\r\nline two\n"},
		"nul":    {"kind": "text", "body": "before\x00after 😀"},
		"empty":  {"kind": "text", "body": ""},
		"json":   {"kind": "text", "body": `{"id": 9007199254740993,  "price": 1.50, "note": "\u00e9 😀"}`},
		"bytes":  {"kind": "bytes", "body": encode("\x00\xff\x80\n\n\x00")},
		"object": {"kind": "object", "body": encode("\xac\xed\x00\x05t\x00\x05hello\x79")},
		"map":    {"kind": "map"},
		"stream": {"kind": "stream"},
		"none":   {"kind": "none"},
	}
	for i, value := range everyType {
		all["map"][fmt.Sprint(entry, "e", i)], all["stream"][fmt.Sprint(entry, i)] = value, value
	}
	for _, n := range all {
		maps.Copy(n, note{
			"correlation-id": "order:17 é", "type": "order.créé", "reply-to": "topic://replies", "group": "customer 7",
			"priority": "7", "persistent": "true",
		})
		for i, value := range everyType {
			if kind, _ := split(value); !slices.Contains([]string{"char", "bytes", "null"}, kind) { // JMS has no such properties
				n[fmt.Sprint(property, "p", i)] = value
			}
		}
	}
	return all
}

func split(typed string) (kind, text string) {
	kind, text, _ = strings.Cut(typed, ":")
	return kind, text
}

// values returns the entries or the properties.
func (n note) values(prefix string) map[string]string {
	found := map[string]string{}
	for key, value := range n {
		if name, ok := strings.CutPrefix(key, prefix); ok {
			found[name] = value
		}
	}
	return found
}

// door is a real client. Each note names its "queue".
type door struct {
	name    string
	send    func(*testing.T, *weirtest.Server, []note)
	receive func(*testing.T, *weirtest.Server, []note) []note
	// fit, if set, narrows a note to what the door can send, and reports whether it can send it at all.
	fit func(note) bool
	// show, if set, changes a note to the form that the door documents.
	show func(note)
}

var doors = []door{
	{name: "openwire", send: java("").send, receive: java("").receive},
	{name: "compressed", send: java("?jms.useCompression=true").send},
	{name: "amqp", send: python("amqp").send, receive: python("amqp").receive},
	{name: "stomp", send: python("stomp").send, receive: receiveSTOMP, fit: fitSTOMP, show: showSTOMP},
	{name: "http", send: sendHTTP, receive: receiveHTTP},
	{name: "cli", send: sendCLI, receive: receiveCLI, fit: fitCLI},
}

func TestMatrix(t *testing.T) {
	broker := weirtest.Start(t)
	readers := slices.DeleteFunc(slices.Clone(doors), func(d door) bool { return d.receive == nil })
	due := map[string][]note{}
	start := time.Now()
	for _, from := range doors {
		var notes []note
		for _, to := range readers {
			for name, n := range samples() {
				if to.name == "openwire" && (from.name == "openwire" || from.name == "compressed") {
					dropEmoji(n)
				}
				if n["queue"] = from.name + "." + to.name + "." + name; from.fit == nil || from.fit(n) {
					notes, due[to.name] = append(notes, n), append(due[to.name], n)
				}
			}
		}
		from.send(t, broker, notes)
	}
	earliest, latest := start.Add(lifetime).UnixMilli(), time.Now().Add(lifetime).UnixMilli()

	for _, to := range readers {
		received := to.receive(t, broker, due[to.name])
		if len(received) != len(due[to.name]) {
			t.Fatalf("%s received %d messages of %d", to.name, len(received), len(due[to.name]))
		}
		for i, want := range due[to.name] {
			t.Run(want["queue"], func(t *testing.T) {
				got := received[i]
				if at, _ := strconv.ParseInt(got["expires"], 10, 64); at < earliest || at > latest {
					t.Errorf("expires is %q, want %d to %d", got["expires"], earliest, latest)
				}
				delete(got, "expires")
				if to.show != nil {
					to.show(want)
				}
				compare(t, got, want)
			})
		}
	}
}

// dropEmoji avoids a fault of the Java client: it writes properties and map values in Java's
// modified UTF-8, and reads them as standard UTF-8. Between its kind, Weir passes the bytes unchanged.
func dropEmoji(n note) {
	for key, value := range n {
		if strings.HasPrefix(key, property) || strings.HasPrefix(key, entry) && n["kind"] == "map" {
			n[key] = strings.ReplaceAll(value, "😀", "")
		}
	}
}

func compare(t *testing.T, got, want note) {
	t.Helper()
	for key, value := range want {
		if have, ok := got[key]; !ok || have != value {
			t.Errorf("%s is %q (present: %t), want %q", key, have, ok, value)
		}
	}
	for key, value := range got {
		if _, ok := want[key]; !ok {
			t.Errorf("%s is %q, and was not sent", key, value)
		}
	}
}

// fitSTOMP leaves text, bytes and maps, with properties that are strings.
func fitSTOMP(n note) bool {
	for name, value := range n.values(property) {
		_, text := split(value)
		n[property+name] = "string:" + text
	}
	return slices.Contains([]string{"text", "bytes", "map"}, n["kind"])
}

func showSTOMP(n note) {
	fitSTOMP(n)
	switch n["kind"] {
	case "map", "stream":
		body, _ := toJSON(n.values(entry), n["kind"] == "stream")
		n["kind"], n["body"], n["content-type"] = "text", string(must(json.Marshal(body))), "application/json"
		maps.DeleteFunc(n, func(key, _ string) bool { return strings.HasPrefix(key, entry) })
	case "object":
		n["kind"], n["content-type"] = "bytes", "application/x-java-serialized-object"
	case "none":
		n["kind"], n["body"] = "text", ""
	}
}

// receiveSTOMP sorts the names in JSON objects, since senders' maps have no order.
func receiveSTOMP(t *testing.T, broker *weirtest.Server, due []note) []note {
	notes := python("stomp").receive(t, broker, due)
	for _, n := range notes {
		if n["content-type"] == "application/json" {
			n["body"] = string(must(json.Marshal(decode[any]([]byte(n["body"])))))
		}
	}
	return notes
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
