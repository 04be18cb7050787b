package body_test

import (
	"bytes"
	"compress/zlib"
	"reflect"
	"strings"
	"testing"

	"github.com/weirmq/weir/internal/body"
	"github.com/weirmq/weir/internal/message"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func openWire(kind message.BodyKind, data string) message.Body {
	return message.Body{Kind: kind, Encoding: message.OpenWire, Data: []byte(data)}
}

func deflated(kind message.BodyKind, prefix, data string) message.Body {
	out := bytes.NewBufferString(prefix)
	w := must(zlib.NewWriterLevel(out, zlib.BestSpeed))
	must(w.Write([]byte(data)))
	must(0, w.Close())
	return message.Body{Kind: kind, Encoding: message.OpenWire, Compressed: true, Data: out.Bytes()}
}

func TestBodiesSurviveEachEncoding(t *testing.T) {
	fields, items := message.Map{{Name: "n", Value: int32(1)}}, []any{"😀", true}
	for _, c := range []struct {
		plain    message.Body
		openWire string
		value    any
	}{
		{body.Text("é\x00😀"), "\x00\x00\x00\x0aé\xC0\x80\xED\xA0\xBD\xED\xB8\x80", "é\x00😀"},
		{body.Text(""), "\x00\x00\x00\x00", ""},
		{body.Bytes([]byte{0, 255}), "\x00\xFF", []byte{0, 255}},
		{must(body.Map(fields)), "\x00\x00\x00\x01\x00\x01n\x05\x00\x00\x00\x01", fields},
		{must(body.Stream(items)), "\x09\x00\x06\xED\xA0\xBD\xED\xB8\x80\x01\x01", items},
		{message.Body{Kind: message.TextBody}, "", nil},
		{message.Body{}, "", nil},
	} {
		wire := must(body.ToOpenWire(c.plain))
		if string(wire.Data) != c.openWire || wire.Encoding != message.OpenWire {
			t.Errorf("%#v in OpenWire is %+v", c.value, wire)
		}
		if back := must(body.ToPlain(wire)); !reflect.DeepEqual(back, c.plain) {
			t.Errorf("%#v came back as %+v", c.value, back)
		}
		if got := must(body.Decode(wire)); !reflect.DeepEqual(got, c.value) {
			t.Errorf("decoded %#v, want %#v", got, c.value)
		}
	}
}

func TestDecodeUnusualBodies(t *testing.T) {
	for i, c := range []struct {
		body message.Body
		want any
	}{
		{deflated(message.TextBody, "", "\x00\x00\x00\x02hi"), "hi"},
		{deflated(message.BytesBody, "\x00\x00\x00\x02", "hi"), []byte("hi")},
		{deflated(message.BytesBody, "\x00\x00\x00\x02", "hi\x00\x00"), []byte("hi")},
		{deflated(message.ObjectBody, "", "hi"), []byte("hi")},
		{message.Body{Kind: message.BytesBody, Encoding: message.OpenWire, Compressed: true}, nil},
		{openWire(message.TextBody, "\xFF\xFF\xFF\xFF"), nil},
		{(&message.Advisory{}).Body(), nil},
	} {
		if got := must(body.Decode(c.body)); !reflect.DeepEqual(got, c.want) {
			t.Errorf("body %d is %#v, want %#v", i, got, c.want)
		}
	}
}

func TestConversionsShareMemory(t *testing.T) {
	text, raw := openWire(message.TextBody, "\x00\x00\x00\x02hi"), body.Bytes([]byte("hi"))
	if &must(body.ToPlain(text)).Data[0] != &text.Data[4] || &must(body.ToOpenWire(text)).Data[0] != &text.Data[0] ||
		&must(body.ToOpenWire(raw)).Data[0] != &raw.Data[0] {
		t.Error("a conversion copied bytes that it did not change")
	}
}

func TestMalformedBodiesAreRefused(t *testing.T) {
	cut := deflated(message.MapBody, "", "\x00\x00\x00\x00")
	cut.Data = cut.Data[:len(cut.Data)-6]
	for want, b := range map[string]message.Body{
		"text body: the body ends":  openWire(message.TextBody, "\x00"),
		"a length of 9 exceeds":     openWire(message.TextBody, "\x00\x00\x00\x09hi"),
		"map body: a count":         openWire(message.MapBody, "\x7F\x00\x00\x00"),
		"stream body: unknown":      openWire(message.StreamBody, "\x63"),
		"unexpected EOF":            cut,
		"inflates to more":          deflated(message.BytesBody, "\x7F\x00\x00\x00", "hi"),
		"than the limit of 100 MiB": deflated(message.TextBody, "", strings.Repeat("\x00", body.MaxInflated+1)),
		"unknown body encoding":     {Encoding: 99},
	} {
		if _, err := body.Decode(b); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
