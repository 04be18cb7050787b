package stomp

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"reflect"
	"strings"
	"testing"
	"testing/iotest"
	"time"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func wantEqual(t *testing.T, got, want any) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %#v\nwant %#v", got, want)
	}
}

func wantError(t *testing.T, err error, cause string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), cause) {
		t.Errorf("got the error %v, want one about %q", err, cause)
	}
}

func readerOf(v Version, in io.Reader) *Reader {
	r := NewReader(bufio.NewReader(in))
	r.Version = v
	return r
}

func parse(v Version, wire string) (*Frame, error) {
	return readerOf(v, strings.NewReader(wire)).Read()
}

var frames = []struct {
	version Version
	wire    string
	want    Frame
}{
	{V12, "SEND\nk\\c:a\\cb\\nc\\\\n\\r\n\nx\x00", Frame{Send, []Header{{"k:", "a:b\nc\\n\r"}}, []byte("x"), false}},
	{V11, "SEND\nk: 12:30 \\t\\\n\n\x00", Frame{Send, []Header{{"k", ` 12:30 \t\`}}, []byte{}, false}},
	{V10, "SEND\n k : a\\cb \n\n\x00", Frame{Send, []Header{{"k", `a\cb`}}, []byte{}, false}},
	{V10, "STOMP\naccept-version:1.2\npasscode:a\\n \n\n\x00", Frame{Stomp, []Header{{"accept-version", "1.2"}, {"passcode", `a\n `}}, []byte{}, false}},
	{V12, "SEND\r\nk:v\r\n\r\na\r\n\x00", Frame{Send, []Header{{"k", "v"}}, []byte("a\r\n"), false}},
	{V12, "SEND\ncontent-length:3\ncontent-length:1\n\n\x00\n\x00\x00", Frame{Send, []Header{{contentLength, "3"}, {contentLength, "1"}}, []byte("\x00\n\x00"), true}},
	{V12, "SEND\ncontent-length:0\n\n\x00", Frame{Send, []Header{{contentLength, "0"}}, []byte{}, true}},
	{V11, "ACK\ncontent-length:9\n\n\x00", Frame{Ack, []Header{{contentLength, "9"}}, []byte{}, false}},
	{V12, "PUBLISH\n\n\x00", Frame{"PUBLISH", nil, []byte{}, false}},
}

func TestRead(t *testing.T) {
	for _, test := range frames {
		wantEqual(t, *must(parse(test.version, "\r\n\n"+test.wire)), test.want)
		wantEqual(t, *must(readerOf(test.version, iotest.OneByteReader(strings.NewReader(test.wire))).Read()), test.want)
		for cut := 1; cut < len(test.wire); cut++ {
			_, err := parse(test.version, test.wire[:cut])
			wantEqual(t, err, io.ErrUnexpectedEOF)
		}
	}
}

func TestBeatsAndTrailingLineEnds(t *testing.T) {
	r := readerOf(V12, io.MultiReader(strings.NewReader("ACK\n\n\x00\n"), strings.NewReader("\r\n\n")))
	wantEqual(t, []any{must(r.Read()).Command, r.in.Buffered()}, []any{Ack, 0})
	wantEqual(t, must(r.Read()).Command, Beat)
	_, err := r.Read()
	wantEqual(t, err, io.EOF)
}

func TestLargeFrames(t *testing.T) {
	for _, sized := range []bool{false, true} {
		sent := &Frame{Send, []Header{{"k", strings.Repeat("v", 30_000)}}, bytes.Repeat([]byte("0123456"), 200_000), sized}
		got := must(parse(V12, string(AppendFrame(nil, V12, sent))))
		wantEqual(t, []bool{bytes.Equal(got.Body, sent.Body), got.Get("k") == sent.Get("k"), got.Sized}, []bool{true, true, sized})
	}
}

// Each input stops where it must be refused, so waiting for more would give another error.
func TestRefusals(t *testing.T) {
	for wire, cause := range map[string]string{
		"\x00":                                   "not the start of a command",
		"GET /":                                  "not the start of a command",
		strings.Repeat("A", 17):                  "not the start of a command",
		"SEND\nk\n\n":                            "has no colon",
		"SEND\nk:v\x00":                          "a NUL comes before",
		"SEND\nk:" + strings.Repeat("x", 64<<10): "limit of 65536 bytes",
		"SEND\n" + strings.Repeat("k:v\n", 1001): "more than 1000 headers",
		"SEND\n" + strings.Repeat(strings.Repeat("k", 1000)+":\n", 300): "limit of 262144 bytes",
		"SEND\ncontent-length:2147483632\n\n":                           "above the limit",
		"SEND\ncontent-length:18446744073709551617\n\n":                 "not a count",
		"SEND\ncontent-length:-1\n\n":                                   "not a count",
		"SEND\ncontent-length:2\n\nabc":                                 "no NUL follows the 2 bytes",
		"SEND\n\n" + strings.Repeat("x", 10_001):                        "limit of 10000 bytes",
	} {
		r := readerOf(V12, strings.NewReader(wire))
		r.Limits.Body = 10_000
		_, err := r.Read()
		wantError(t, err, cause)
		wantEqual(t, errors.Is(err, ErrFraming), true)
	}
	f, _ := parse(V12, "SEND\nreceipt:r\ncontent-length:x\n\n")
	wantEqual(t, f.Get("receipt"), "r")
}

type readFunc func([]byte) (int, error)

func (f readFunc) Read(p []byte) (int, error) { return f(p) }

func TestAClaimedLengthIsNotAllocated(t *testing.T) {
	room := 0
	silent := readFunc(func(p []byte) (int, error) { room = max(room, cap(p)); return 0, io.EOF })
	_, err := readerOf(V12, io.MultiReader(strings.NewReader("SEND\ncontent-length:60000000\n\n"+strings.Repeat("x", 2000)), silent)).Read()
	wantEqual(t, []any{err, room <= 16_000}, []any{io.ErrUnexpectedEOF, true})
}

func TestWrite(t *testing.T) {
	f := &Frame{Command: Message, Headers: []Header{{"a:b", "c:d\ne\\f\r\x00é\xff"}, {" Content-Length", "1"}, {"", "x"}}, Body: []byte("x")}
	for v, line := range []string{
		V10: `a\cb:c:d\ne\f\r`, V11: `a\cb:c\cd\ne\\f\\r`, V12: `a\cb:c\cd\ne\\f\r`,
	} {
		wantEqual(t, string(AppendFrame(nil, Version(v), f)), "MESSAGE\n"+line+"\uFFFDé\uFFFD\n\nx\x00")
	}
	wantEqual(t, string(AppendFrame(nil, V12, &Frame{Command: Connected, Headers: []Header{{"session", "ID:1"}}})), "CONNECTED\nsession:ID:1\n\n\x00")
	wantEqual(t, string(AppendFrame(nil, V12, &Frame{})), "\n")
	wantEqual(t, string(AppendReceipt(nil, V12, "a:1")), "RECEIPT\nreceipt-id:a\\c1\n\n\x00")
	wantEqual(t, string(AppendError(nil, V12, "no\n", "r")), "ERROR\nmessage:no\\n\nreceipt-id:r\ncontent-type:text/plain\ncontent-length:3\n\nno\n\x00")
}

func TestNegotiation(t *testing.T) {
	for offer, want := range map[string]Version{"": V10, "1.0": V10, "1.2, 1.0,1.1": V12, "1.1,2.0": V11} {
		wantEqual(t, must(Negotiate(offer)), want)
	}
	_, err := Negotiate("9.9")
	wantError(t, err, Versions)

	own := HeartBeat{time.Second, time.Second}
	send, expect := own.Agree(must(ParseHeartBeat("0, 5000")))
	wantEqual(t, []any{own.String(), send, expect}, []any{"1000,1000", 5 * time.Second, time.Duration(0)})
	_, err = ParseHeartBeat("-1,0")
	wantError(t, err, "heart-beat")
}

func FuzzRead(f *testing.F) {
	for _, test := range frames {
		f.Add(uint8(test.version), test.wire)
	}
	f.Add(uint8(V12), typicalSend)
	f.Fuzz(func(t *testing.T, version uint8, wire string) {
		v := Version(version % 3)
		frame, err := parse(v, wire)
		if err != nil {
			return
		}
		if m, err := DecodeMessage(frame, Names{}); err == nil {
			again := must(parse(v, string(must(AppendMessage(nil, v, m, Names{}, Delivery{}, Content{Data: m.Body.Data})))))
			wantEqual(t, again.Body, frame.Body)
		}
	})
}

func FuzzNoInjection(f *testing.F) {
	f.Add(uint8(V10), "k\nreceipt", "v\n\n\x00SEND\n", []byte("\x00SEND\n\n"))
	f.Add(uint8(V11), "\r", "\r\n\\", []byte("x"))
	f.Add(uint8(V12), "content-length ", "1", []byte("abc"))
	f.Fuzz(func(t *testing.T, version uint8, name, value string, body []byte) {
		v := Version(version % 3)
		r := readerOf(v, bytes.NewReader(AppendFrame(nil, v, &Frame{Command: Message, Headers: []Header{{name, value}}, Body: body})))
		r.Limits.Line, r.Limits.Head = 1<<30, 1<<30
		got := must(r.Read())
		headers := len(got.Headers)
		if got.Sized {
			headers--
		}
		if headers > 1 || got.Sized != hasNUL(body) || !bytes.Equal(got.Body, body) {
			t.Fatalf("read back as %#v", got)
		}
		_, err := r.Read()
		wantEqual(t, err, io.EOF)
	})
}
