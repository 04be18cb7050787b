package message

import (
	"bytes"
	"reflect"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"
)

var everyType = Map{
	{"null", nil}, {"bool", true}, {"byte", int8(-1)}, {"char", Char(0xD800)}, {"short", int16(-2)}, {"int", int32(-3)},
	{"long", int64(-4)}, {"float", float32(0.5)}, {"double", 0.25}, {"text😀\x00", "é😀\x00"}, {"bytes", []byte{0, 255}},
	{"map", Map{{"list", []any{"a", Map{}, []any{}}}}}, {"big", strings.Repeat("x", 70_000)},
}

func TestEveryTypeSurvives(t *testing.T) {
	p, err := NewProperties(everyType)
	if err != nil || p.Check() != nil {
		t.Fatal(err, p.Check())
	}
	if fields, err := p.Fields(); err != nil || !reflect.DeepEqual(fields, everyType) {
		t.Errorf("the fields changed: %v", err)
	}
	var values []any
	for _, field := range everyType {
		values = append(values, field.Value)
		if got, ok := p.Get(field.Name); !ok || !reflect.DeepEqual(got, field.Value) {
			t.Errorf("%s is %.40v", field.Name, got)
		}
	}
	stream, _ := AppendStream(nil, values)
	if got, err := DecodeStream(stream); err != nil || !reflect.DeepEqual(got, values) {
		t.Errorf("the stream changed: %v", err)
	}
}

func TestValuesHaveActiveMQsLayout(t *testing.T) {
	got, _ := AppendStream(nil, []any{1.0, float32(1), "\x00", Char('a'), int16(2)})
	want := "\x07\x3F\xF0\x00\x00\x00\x00\x00\x00" + "\x08\x3F\x80\x00\x00" + "\x09\x00\x02\xC0\x80" + "\x03\x00a" + "\x04\x00\x02"
	if string(got) != want {
		t.Errorf("got % x", got)
	}
}

func TestWhatCanBeWrittenCanBeRead(t *testing.T) {
	for _, value := range []any{int32(1), Map{}, []any{}} {
		var err error
		for depth := 0; err == nil; depth++ {
			var p Properties
			if p, err = NewProperties(Map{{"a", value}}); err == nil && p.Check() != nil {
				t.Fatalf("depth %d was written but not read: %v", depth, p.Check())
			}
			if err != nil && depth < MaxDepth {
				t.Fatalf("depth %d: %v", depth, err)
			}
			value = []any{value}
		}
	}
}

func TestUnwritableFieldsAreRefused(t *testing.T) {
	for want, field := range map[string]Field{"type uint8": {"a", uint8(1)}, "limit of 65535": {strings.Repeat("n", 1<<16), nil}} {
		if _, err := NewProperties(Map{field}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestTruncatedPropertiesAreRefused(t *testing.T) {
	p, _ := NewProperties(everyType[:len(everyType)-1])
	for n := 1; n < len(p); n++ {
		if p[:n].Check() == nil {
			t.Errorf("accepted %d of %d bytes", n, len(p))
		}
	}
}

func TestWithAndWithoutLeaveTheOriginal(t *testing.T) {
	p := Properties(nil).With(Field{"a", "1"}, Field{"b", "2"})
	before := bytes.Clone(p)
	got, err := p.With(Field{"a", "3"}, Field{"c", "4"}).Without("b", "absent").Fields()
	if err != nil || !reflect.DeepEqual(got, Map{{"a", "3"}, {"c", "4"}}) {
		t.Errorf("got %v, %v", got, err)
	}
	if p.Without("a", "b") != nil || !bytes.Equal(p, before) {
		t.Error("Without left something, or changed the original")
	}
}

func TestJavaTextRoundTrip(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.StringMatching(`[a\x00é€😀\x{10FFFF}]*`).Draw(t, "text")
		java := AppendJavaText(nil, text)
		if string(FromJavaText(java)) != text || bytes.ContainsFunc(java, func(r rune) bool { return r == 0 || r > 0xFFFF }) {
			t.Fatalf("encoded as % x", java)
		}
	})
	const loneSurrogate = "a\xED\xA0\xBDb"
	if kept := FromJavaText([]byte(loneSurrogate)); utf8.Valid(kept) || string(AppendJavaText(nil, string(kept))) != loneSurrogate {
		t.Errorf("a lone surrogate became % x", kept)
	}
}

func FuzzProperties(f *testing.F) {
	seed, _ := NewProperties(everyType[:len(everyType)-1])
	f.Add([]byte(seed))
	f.Fuzz(func(t *testing.T, data []byte) {
		p := Properties(data)
		if _, err := p.Fields(); (err == nil) != (p.Check() == nil) {
			t.Fatalf("Fields says %v, but Check says %v", err, p.Check())
		}
		changed := p.With(Field{"int", "new"})
		if got, _ := changed.Get("int"); got != "new" || changed.Check() != nil {
			t.Fatalf("With gave %v, %v", got, changed.Check())
		}
	})
}
