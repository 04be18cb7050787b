package amqp

import (
	"bytes"
	"strings"
	"testing"
	"time"

	goamqp "github.com/Azure/go-amqp"

	"github.com/weirmq/weir/internal/message"
)

var (
	orders  = message.Destination{Kind: message.Queue, Name: "orders"}
	replies = message.Destination{Kind: message.Topic, Name: "replies"}
	created = time.UnixMilli(1700000000123)
	expires = time.UnixMilli(1 << 45)
)

// clientMessage uses every section.
func clientMessage() *goamqp.Message {
	return &goamqp.Message{
		Header:              &goamqp.MessageHeader{Durable: true, Priority: 200},
		DeliveryAnnotations: goamqp.Annotations{"x-hop": "one"},
		Annotations:         goamqp.Annotations{annotationReplyTo: int8(1), "x-opt-n": uint16(5)},
		Properties: &goamqp.MessageProperties{
			MessageID: goamqp.UUID{0xab}, CorrelationID: uint64(42), UserID: []byte("ann"), To: new("elsewhere"),
			Subject: new("order"), ReplyTo: new("replies"), ContentType: new("application/json"),
			AbsoluteExpiryTime: &expires, CreationTime: &created, GroupID: new(""), GroupSequence: new(uint32(3)),
		},
		ApplicationProperties: map[string]any{"n": uint32(7)},
		Data:                  [][]byte{[]byte("{"), []byte("}")},
		Footer:                goamqp.Annotations{"x-sum": "f"},
	}
}

func delivered(t *testing.T, m *message.Message, body message.Body) *goamqp.Message {
	t.Helper()
	got := new(goamqp.Message)
	if err := got.UnmarshalBinary(must(AppendMessage(nil, m, 2, body))); err != nil {
		t.Fatal(err)
	}
	return got
}

func encodeSections(parts ...Described) (wire []byte) {
	for _, part := range parts {
		wire = must(AppendValue(wire, part))
	}
	return wire
}

func section(code uint64, content any) Described { return Described{code, content} }

func TestEnvelopeOfAClientsMessage(t *testing.T) {
	m := must(DecodeMessage(must(clientMessage().MarshalBinary())))
	wantEqual(t, string(must(BodyBytes(m.Body.Data))), "{}")
	m.Native, m.Body.Data = nil, nil
	wantEqual(t, m, &message.Message{
		Destination: message.Destination{Kind: message.Queue, Name: "elsewhere"}, ReplyTo: replies,
		Label:         message.Label{Text: "ID:AMQP_UUID:ab000000-0000-0000-0000-000000000000"},
		CorrelationID: "ID:AMQP_ULONG:42", Type: "order", GroupSequence: 3, UserID: "ann", Blank: message.HeaderGroup,
		Persistent: true, Priority: 9, Timestamp: created.UnixMilli(), Expiration: expires.UnixMilli(),
		Properties: must(message.NewProperties(message.Map{{Name: "n", Value: int64(7)}, {Name: "content-type", Value: "application/json"}})),
		Body:       message.Body{Kind: message.TextBody, Encoding: message.AMQP},
	})
}

func TestUnchangedMessageKeepsItsBytes(t *testing.T) {
	sent := clientMessage()
	m := must(DecodeMessageFor(must(sent.MarshalBinary()), orders))
	sent.DeliveryAnnotations, sent.Header.DeliveryCount = nil, 2
	wantEqual(t, delivered(t, m, m.Body), sent)

	all := Map{}
	for i, test := range encodings {
		all = append(all, Entry{strings.Repeat("p", i), test.value})
	}
	bare := encodeSections(section(codeProperties, []any{nil, nil, "elsewhere"}), section(codeApplication, all), section(codeValue, all))
	m = must(DecodeMessageFor(bare, orders))
	m.Label.Text, m.Timestamp = "ID:the broker's", 1
	if out := must(AppendMessage(nil, m, 0, m.Body)); !bytes.HasSuffix(out, bare) {
		t.Errorf("the bare message was rewritten as %x", out)
	}
}

func TestConsumersSeeTheBrokersChanges(t *testing.T) {
	for name, change := range map[string]func(*message.Message, *goamqp.Message){
		"added property": func(m *message.Message, want *goamqp.Message) {
			m.Properties = m.Properties.With(message.Field{Name: "dlqDeliveryFailureCause", Value: "why"})
			want.ApplicationProperties["dlqDeliveryFailureCause"] = "why"
		},
		"replaced property": func(m *message.Message, want *goamqp.Message) {
			m.Properties, want.ApplicationProperties["n"] = m.Properties.With(message.Field{Name: "n", Value: int64(8)}), int64(8)
		},
		"removed property": func(m *message.Message, want *goamqp.Message) {
			m.Properties, want.ApplicationProperties = m.Properties.Without("n"), nil
		},
		"expiry": func(m *message.Message, want *goamqp.Message) {
			m.Expiration, want.Properties.AbsoluteExpiryTime = 0, nil
		},
		"move": func(m *message.Message, want *goamqp.Message) {
			m.Destination, want.Properties.To, want.Annotations[annotationTo] = replies, new("topic://replies"), int8(1)
		},
		"dead letter": func(m *message.Message, want *goamqp.Message) {
			m.OriginalDestination, m.Destination.Name, want.Properties.To = orders, "DLQ", new("queue://DLQ")
			want.Annotations[annotationTo], want.Annotations[annotationOriginal] = int8(0), "queue://orders"
		},
	} {
		t.Run(name, func(t *testing.T) {
			want := clientMessage()
			m := must(DecodeMessageFor(must(want.MarshalBinary()), orders))
			want.DeliveryAnnotations, want.Header.DeliveryCount = nil, 2
			change(m, want)
			wantEqual(t, delivered(t, m, m.Body), want)
		})
	}
}

func TestDelayAndTimeToLive(t *testing.T) {
	const hour = 3_600_000
	within := func(got, low, high int64) {
		t.Helper()
		if got < low || got > high {
			t.Errorf("%d is not between %d and %d", got, low, high)
		}
	}
	before := time.Now().UnixMilli()
	for _, note := range []Entry{
		{Symbol(annotationDelay), uint32(hour)}, {Symbol(annotationTime), before + hour},
		{Symbol(annotationTime), Timestamp(before + hour)}, {Symbol(annotationTime), float64(before + hour)},
	} {
		m := must(DecodeMessage(encodeSections(section(codeHeader, []any{nil, nil, uint32(hour)}), section(codeAnnotations, Map{note}))))
		delay, _ := m.Properties.Get(propertyDelay)
		m.Properties = m.Properties.Without(propertyDelay)
		got, passed := delivered(t, m, m.Body), time.Now().UnixMilli()-before
		within(delay.(int64), hour-passed, hour)
		within(m.Expiration-before, hour, hour+passed)
		within(got.Header.TTL.Milliseconds(), hour-passed, hour)
		wantEqual(t, []any{len(got.Annotations), len(got.ApplicationProperties), got.Properties == nil}, []any{1, 0, true})
	}
	past := must(DecodeMessage(encodeSections(section(codeAnnotations, Map{{Symbol(annotationTime), before}}))))
	wantEqual(t, past.Properties, message.Properties(nil))
}

func foreignMessage() *message.Message {
	return &message.Message{
		Destination: orders, ReplyTo: replies, Persistent: true, Priority: 7, Timestamp: created.UnixMilli(),
		Label:         message.Label{Producer: message.Producer{Connection: "ID:c", Session: 1, Number: 2}, Sequence: 3},
		CorrelationID: "ID:AMQP_BINARY:00FE", Type: "order",
		Properties: must(message.NewProperties(message.Map{
			{Name: "n", Value: int32(5)}, {Name: "region", Value: "caf\xe9"}, {Name: "content-type", Value: "text/csv"},
		})),
	}
}

func TestMessageFromAnotherProtocol(t *testing.T) {
	wantEqual(t, delivered(t, foreignMessage(), BytesBody(message.TextBody, []byte("Grüße"))), &goamqp.Message{
		Header:      &goamqp.MessageHeader{Durable: true, Priority: 7, DeliveryCount: 2},
		Annotations: goamqp.Annotations{annotationType: int8(5), annotationTo: int8(0), annotationReplyTo: int8(1)},
		Properties: &goamqp.MessageProperties{
			MessageID: "ID:c:1:2:3", CorrelationID: []byte{0, 0xfe}, To: new("queue://orders"), ReplyTo: new("topic://replies"),
			Subject: new("order"), CreationTime: &created, ContentType: new("text/csv"),
		},
		ApplicationProperties: map[string]any{"n": int32(5), "region": "caf\uFFFD", "content-type": "text/csv"},
		Value:                 "Grüße",
	})
	_, err := AppendMessage(nil, foreignMessage(), 0, message.Body{})
	wantError(t, err, "not been converted")
}

func TestIDsKeepTheirType(t *testing.T) {
	for _, id := range []any{"plain", "ID:x", "ID:AMQP_ULONG:1", uint64(1), UUID{1}, []byte{0xfe}} {
		wantEqual(t, parseID(idText(id)), id)
	}
	wantEqual(t, parseID("ID:AMQP_NO_PREFIX:x"), "x")
	wantEqual(t, parseID("ID:AMQP_UUID:nonsense"), "ID:AMQP_UUID:nonsense")
}

func TestBodyKinds(t *testing.T) {
	typed := func(contentType Symbol) Described { return section(codeProperties, []any{6: contentType}) }
	stated := func(n int8) Described { return section(codeAnnotations, Map{{Symbol(annotationType), n}}) }
	data := section(codeData, []byte("x"))
	for want, messages := range map[message.BodyKind][][]Described{
		message.NoBody: {{}, {stated(0), section(codeValue, nil)}},
		message.TextBody: {
			{section(codeValue, "x")}, {section(codeValue, nil)}, {section(codeValue, 1.5)}, {stated(5)}, {stated(5), data},
			{typed("text/plain; charset=UTF-8"), data}, {typed("application/ld+json"), data}, {stated(2), section(codeValue, "x")},
		},
		message.BytesBody: {
			{data}, {section(codeValue, []byte{})}, {stated(3), typed("text/plain"), data},
			{typed("text/plain;charset=utf-16"), data}, {typed("text/plain"), section(codeData, []byte{0xff})},
		},
		message.ObjectBody: {{typed(contentObject), data}},
		message.MapBody:    {{section(codeValue, Map{})}, {stated(2), section(codeValue, nil)}},
		message.StreamBody: {{section(codeValue, []any{})}, {section(codeSequence, []any{})}},
	} {
		for _, parts := range messages {
			if got := must(DecodeMessage(encodeSections(parts...))).Body.Kind; got != want {
				t.Errorf("%v has kind %d, want %d", parts, got, want)
			}
		}
	}
	sequences := encodeSections(section(codeSequence, []any{true}), section(codeSequence, []any{"a"}))
	wantEqual(t, must(BodyValue(sequences)), []any{true, "a"})
}

func TestMalformedMessages(t *testing.T) {
	for cause, parts := range map[string][]Described{
		"amqp-value: the section repeats":  {section(codeValue, nil), section(codeValue, nil)},
		"data: the section repeats":        {section(codeValue, nil), section(codeData, []byte{})},
		"data: got type code 0xa1":         {section(codeData, "x")},
		"not that of a message section":    {section(codeOpen, []any{})},
		"header durable":                   {section(codeHeader, []any{"yes"})},
		"application-properties: got type": {section(codeApplication, Map{{true, true}})},
		"longer than the limit":            {section(codeApplication, Map{{strings.Repeat("k", 1<<16), true}})},
	} {
		_, err := DecodeMessage(encodeSections(parts...))
		wantError(t, err, cause)
	}
}

func TestTruncatedMessages(t *testing.T) {
	wire := must(clientMessage().MarshalBinary())
	boundaries := map[int]bool{}
	for rest := wire; len(rest) > 0; _, rest, _ = DecodeValue(rest) {
		boundaries[len(wire)-len(rest)] = true
	}
	for cut := range wire {
		if _, err := DecodeMessage(wire[:cut]); (err == nil) != boundaries[cut] {
			t.Errorf("cut at %d: got the error %v", cut, err)
		}
	}
	m := must(DecodeMessage(wire))
	m.Native = m.Native[:nativeFixed+1]
	_, err := AppendMessage(nil, m, 0, m.Body)
	wantError(t, err, "damaged")
}

// FuzzMessage checks that whatever is let in can be delivered, converted and dead-lettered.
func FuzzMessage(f *testing.F) {
	f.Add(must(clientMessage().MarshalBinary()))
	for _, test := range encodings {
		f.Add(encodeSections(section(codeApplication, Map{{"k", test.value}}), section(codeValue, test.value)))
	}
	f.Fuzz(func(t *testing.T, wire []byte) {
		m, err := DecodeMessage(wire)
		if err != nil {
			return
		}
		again := must(DecodeMessage(must(AppendMessage(nil, m, 0, m.Body))))
		wantEqual(t, again.Body, m.Body)
		must(BodyBytes(m.Body.Data))
		must(message.AppendMap(nil, message.Map{{Name: "body", Value: must(BodyValue(m.Body.Data))}}))
		m.Properties, m.OriginalDestination, m.Expiration = m.Properties.With(message.Field{Name: "added"}), orders, 0
		if _, ok := must(DecodeMessage(must(AppendMessage(nil, m, 0, m.Body)))).Properties.Get("added"); !ok {
			t.Error("the added property was lost")
		}
	})
}

func BenchmarkMessage(b *testing.B) {
	foreign, body := foreignMessage(), BytesBody(message.TextBody, bytes.Repeat([]byte("x"), 1024))
	wire := must(AppendMessage(nil, foreign, 0, body))
	bare := append(encodeSections(section(codeHeader, []any{true})), body.Data...)
	for name, wire := range map[string][]byte{"decode full": wire, "decode bare": bare} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				must(DecodeMessage(wire))
			}
		})
	}
	for name, m := range map[string]*message.Message{"append native": must(DecodeMessage(wire)), "append foreign": foreign} {
		b.Run(name, func(b *testing.B) {
			var out []byte
			for b.Loop() {
				out = must(AppendMessage(out[:0], m, 0, body))
			}
		})
	}
}
