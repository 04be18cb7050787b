package stomp

import (
	"errors"
	"strings"
	"testing"

	"github.com/weirmq/weir/internal/message"
)

var typicalSend = "SEND\ndestination:/queue/orders\npersistent:true\nreceipt:r17\ncontent-type:application/json\nregion:eu\n" +
	"content-length:1024\n\n" + strings.Repeat("x", 1024) + "\x00"

func named(text string) message.Destination { return message.ParseDestination(text, message.Queue) }

var ownNames = Names{
	Resolve: func(local message.Destination) (message.Destination, error) {
		if local.Name == "refused" {
			return message.Destination{}, errors.New("too many")
		}
		return message.Destination{Kind: local.Kind, Name: "own-" + local.Name}, nil
	},
	Local: func(d message.Destination) (string, bool) { return strings.CutPrefix(d.Name, "own-") },
}

func TestNames(t *testing.T) {
	for text, want := range map[string]string{
		"/queue/a/b": "queue://a/b", "/topic/a.>": "topic://a.>", "/temp-queue/r": "temp-queue://own-r",
		"/temp-topic/r": "temp-topic://own-r", "/remote-temp-queue/ID:1": "temp-queue://ID:1", "/remote-temp-topic/1": "temp-topic://1",
		"/topic/a,/topic/b,/queue/c,/temp-queue/r": "topic://a,b,queue://c,temp-queue://own-r",
	} {
		wantEqual(t, must(ownNames.Parse(text)), named(want))
		wantEqual(t, ownNames.Format(named(want)), text)
	}
	wantEqual(t, must(ownNames.Parse(" a , topic://b")), named("a,topic://b"))
	wantEqual(t, must(ownNames.Parse("/queue/a?consumer.exclusive=true")), named("a"))
	wantEqual(t, Names{}.Format(named("temp-queue://own-r")), "/remote-temp-queue/own-r")
	for text, cause := range map[string]string{"": "no name", "/queue/": "no name", "a,": "no name", "/temp-queue/refused": "too many"} {
		_, err := ownNames.Parse(text)
		wantError(t, err, cause)
	}
}

func TestSendToEnvelopeAndBack(t *testing.T) {
	send := "SEND\ndestination:/topic/a\ndestination:b\nreply-to:/temp-queue/r\ncorrelation-id:\ntype:t\npersistent:TRUE\n" +
		"priority:12\nexpires:9\ntimestamp:8\nJMSXGroupID:g\nJMSXGroupSeq:-1\nk:one\nk:two\nAMQ_SCHEDULED_DELAY:1000\n" +
		"receipt:r\ntransaction:tx\nmessage-id:forged\nJMSXUserID:forged\noriginal-destination:forged\nredelivered:true\n" +
		"content-length:3\namq-msg-type:text\n\na\x00b\x00"
	m := must(DecodeMessage(must(parse(V12, send)), ownNames))
	wantEqual(t, m, &message.Message{
		Destination: named("topic://a"), ReplyTo: named("temp-queue://own-r"), Blank: message.HeaderCorrelationID, Type: "t",
		Persistent: true, Priority: 9, Expiration: 9, Timestamp: 8, Group: "g", GroupSequence: -1,
		Properties: must(message.NewProperties(message.Map{{Name: "k", Value: "one"}, {Name: "AMQ_SCHEDULED_DELAY", Value: int64(1000)}})),
		Body:       message.Body{Kind: message.TextBody, Data: []byte("a\x00b")},
	})
	content := Content{Data: m.Body.Data}
	wantEqual(t, must(DecodeMessage(must(parse(V12, string(must(AppendSend(nil, V12, m, ownNames, content))))), ownNames)), m)

	m.Label.Text, m.UserID, m.OriginalDestination = "ID:1", "ann", named("first")
	wire := must(AppendMessage(nil, V12, m, Names{}, Delivery{}, content))
	wantEqual(t, must(DecodeMessage(must(parse(V12, string(wire))), Names{})), m)
}

func TestDefaults(t *testing.T) {
	m := must(DecodeMessage(must(parse(V12, "SEND\ndestination:a\n\n\x00")), Names{}))
	wantEqual(t, []any{m.Priority, m.Persistent, m.Timestamp > 0, m.Body}, []any{uint8(4), false, true, message.Body{Kind: message.TextBody, Data: []byte{}}})
	wantEqual(t, must(DecodeMessage(must(parse(V12, typicalSend)), Names{})).Body.Kind, message.BytesBody)
}

func TestBadHeaders(t *testing.T) {
	for header, cause := range map[string]string{
		"k:v": "SEND needs the header destination", "priority:high": `header priority: "high"`, "expires:-1": "not between",
		"AMQ_SCHEDULED_DELAY:1s": "AMQ_SCHEDULED_DELAY", "amq-msg-type:map": "neither", "reply-to:/topic/": "header reply-to",
	} {
		_, err := DecodeMessage(must(parse(V12, "SEND\n"+header+"\n\n\x00")), Names{})
		wantError(t, err, cause)
	}
}

func TestMessageFrame(t *testing.T) {
	m := &message.Message{Destination: named("a"), Priority: 4, Properties: must(message.NewProperties(message.Map{
		{Name: "n", Value: int32(5)}, {Name: "ok", Value: true}, {Name: "f", Value: 1.5}, {Name: "raw", Value: []byte{0xff}},
		{Name: "list", Value: []any{message.Char('c'), message.Map{}}}, {Name: "null"}, {Name: "content-type", Value: "old"},
		{Name: "reply-to ", Value: "forged"}, {Name: "content-length", Value: "0"}, {Name: "ack", Value: "forged"},
	}))}
	delivery := Delivery{Subscription: "s", Ack: "7", MessageID: "ID:1", Redelivered: true}
	content := Content{Data: []byte("x"), Binary: true, Headers: []Header{{"content-type", "new"}}}
	wantEqual(t, string(must(AppendMessage(nil, V12, m, Names{}, delivery, content))),
		"MESSAGE\nmessage-id:ID\\c1\nsubscription:s\nack:7\nredelivered:true\ndestination:/queue/a\ntimestamp:0\nexpires:0\npriority:4\n"+
			"content-type:new\nn:5\nok:true\nf:1.5\nraw:/w==\nlist:[\"c\",{}]\ncontent-length:1\n\nx\x00")

	m.Properties = m.Properties[:10]
	out, err := AppendMessage([]byte("kept"), V12, m, Names{}, delivery, content)
	wantError(t, err, "damaged")
	wantEqual(t, string(out), "kept")
}

// repeating returns a function that reads the same frame for ever.
func repeating(wire string) func() *Frame {
	at := 0
	r := readerOf(V12, readFunc(func(p []byte) (n int, _ error) {
		for n < len(p) {
			copied := copy(p[n:], wire[at:])
			n, at = n+copied, (at+copied)%len(wire)
		}
		return n, nil
	}))
	return func() *Frame { return must(r.Read()) }
}

func BenchmarkFrames(b *testing.B) {
	send, ack := repeating(typicalSend), repeating("ACK\nid:12345\n\n\x00")
	m := must(DecodeMessage(send(), Names{}))
	m.Label.Text = "ID:weir-1700000000123-1:1:1:1:12345"
	var out []byte
	for name, work := range map[string]func(){
		"read SEND":            func() { send() },
		"read and decode SEND": func() { must(DecodeMessage(send(), Names{})) },
		"read ACK":             func() { ack() },
		"append RECEIPT":       func() { out = AppendReceipt(out[:0], V12, "r17") },
		"append MESSAGE": func() {
			out = must(AppendMessage(out[:0], V12, m, Names{}, Delivery{Subscription: "s", Ack: "12345"}, Content{Data: m.Body.Data, Binary: true}))
		},
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				work()
			}
		})
	}
}
