package stomp

import (
	"math"
	"strings"
	"testing"

	"github.com/weirmq/weir/internal/body"
	"github.com/weirmq/weir/internal/message"
)

func sentAs(transformation, text string) *message.Message {
	f := &Frame{Command: Send, Headers: []Header{{"destination", "q"}, {"transformation", transformation}}, Body: []byte(text)}
	return must(DecodeMessage(f, Names{}))
}

func TestContentOfEachKind(t *testing.T) {
	for want, b := range map[string]message.Body{
		"é": must(body.ToOpenWire(body.Text("é"))), "": {}, "{}": {Kind: message.MapBody}, "[]": {Kind: message.StreamBody},
		`{"k":1.0}`: must(body.Map(message.Map{{Name: "k", Value: 1.0}})), `[1,null]`: must(body.Stream([]any{int8(1), nil})),
	} {
		content := must(ContentOf(b, ""))
		wantEqual(t, []any{string(content.Data), content.Binary}, []any{want, false})
	}
	wantEqual(t, must(ContentOf(message.Body{Kind: message.ObjectBody, Data: []byte{0xac}}, "jms-object-json")), Content{[]byte{0xac}, true, objectHeaders})
	_, err := ContentOf(message.Body{Kind: message.BlobBody}, "")
	wantError(t, err, "blob")
}

func TestMapsTakeXStreamsForm(t *testing.T) {
	b := must(body.Map(message.Map{{Name: "k1", Value: "v1"}, {Name: "k2", Value: int64(2)}}))
	wantEqual(t, string(must(ContentOf(b, mapAsJSON)).Data), `{"map":{"entry":[{"string":["k1","v1"]},{"string":"k2","long":2}]}}`)
	wantEqual(t, strings.Join(strings.Fields(string(must(ContentOf(b, mapAsXML)).Data)), ""),
		"<map><entry><string>k1</string><string>v1</string></entry><entry><string>k2</string><long>2</long></entry></map>")
}

func TestTransformedMapsKeepTheirTypes(t *testing.T) {
	for _, fields := range []message.Map{nil, {
		{Name: "s", Value: " <a>&\"é\"\n"}, {Name: "digits", Value: "007"}, {Name: "", Value: ""}, {Name: "t", Value: true},
		{Name: "b", Value: int8(-1)}, {Name: "h", Value: int16(2)}, {Name: "i", Value: int32(3)}, {Name: "l", Value: int64(math.MaxInt64)},
		{Name: "f", Value: float32(0.1)}, {Name: "d", Value: math.Inf(-1)}, {Name: "c", Value: message.Char('é')}, {Name: "null"},
		{Name: "raw", Value: []byte{0, 0xff}}, {Name: "m", Value: message.Map{{Name: "list", Value: []any{"a", "b", int32(1)}}}},
	}} {
		b := must(body.Map(fields))
		for _, transformation := range []string{mapAsJSON, mapAsXML} {
			wantEqual(t, sentAs(transformation, string(must(ContentOf(b, transformation)).Data)).Body, b)
		}
	}
}

func TestOtherSpellingsOfAMap(t *testing.T) {
	for text, value := range map[string]any{
		`{"map":{"entry":{"string":["k",5]}}}`: "5", `{"map":[{"entry":[{"int":5,"string":"k"}]}]}`: int32(5), `{"k":5}`: int32(5),
	} {
		wantEqual(t, sentAs(mapAsJSON, text).Body, must(body.Map(message.Map{{Name: "k", Value: value}})))
	}
}

func TestTextThatIsNoMapGoesOnWithTheReason(t *testing.T) {
	entry := func(value string) string { return "<map><entry><string>k</string>" + value + "</entry></map>" }
	for cause, sent := range map[string][2]string{
		"invalid JSON": {mapAsJSON, "{"}, "not an object": {mapAsJSON, "[]"}, "invalid XML": {mapAsXML, "<map>"},
		"not a map": {mapAsXML, "<pojo/>"}, "a string and a value": {mapAsXML, entry("")}, `"byte"`: {mapAsXML, entry("<byte>300</byte>")},
		"nest more":    {mapAsXML, entry(strings.Repeat("<list>", 99) + strings.Repeat("</list>", 99))},
		"the limit is": {mapAsJSON, strings.Repeat(" ", maxTransformed+1)}, "no Java objects": {"jms-object-xml", "<pojo/>"},
	} {
		m := sentAs(sent[0], sent[1])
		reason, _ := m.Properties.Get("transformation-error")
		if text, _ := reason.(string); !strings.Contains(text, cause) || string(m.Body.Data) != sent[1] || m.Body.Kind != message.TextBody {
			t.Errorf("got the reason %q, want the text unchanged and one about %q", reason, cause)
		}
	}
}

func TestCutWritten(t *testing.T) {
	written := [][]byte{
		AppendBeat(nil), AppendError(nil, V12, "a\x00\n\nb", ""), AppendFrame(nil, V10, &Frame{Command: Connected}),
		AppendFrame(nil, V10, &Frame{Command: Message, Headers: []Header{{"k", "\ncontent-length:1"}}, Body: []byte("\n\ncontent-length:1\n\n")}),
		AppendBrowseEnd(nil, V11, "s", "/queue/q"), AppendBeat(nil),
	}
	var frame, rest []byte
	for _, frame := range written {
		rest = append(rest, frame...)
	}
	for _, want := range written {
		frame, rest = CutWritten(rest)
		wantEqual(t, frame, want)
	}
}
