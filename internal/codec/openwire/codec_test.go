package openwire

import (
	"bytes"
	"fmt"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/weirmq/weir/internal/message"
)

func TestEveryCommandSurvivesEachVersion(t *testing.T) {
	seen := map[typeCode]bool{}
	for version := MinVersion; version <= MaxVersion; version++ {
		decoder := Decoder{Version: version} // one for all, so that a stale field shows
		for _, want := range samples(version) {
			frame := encode(t, version, want)
			seen[typeCode(frame[0])] = true
			got, err := decoder.Decode(frame)
			if err != nil {
				t.Fatal(err)
			}
			clear(frame)
			wantEqual(t, got, want)
		}
	}
	for code, known := range types {
		if known.create != nil && !seen[typeCode(code)] {
			t.Errorf("no sample of %s", known.name)
		}
	}
}

func TestTruncatedOrPaddedFrameIsRefused(t *testing.T) {
	var decoder Decoder
	for _, command := range samples(MaxVersion) {
		frame := encode(t, MaxVersion, command)
		for n := 1; n < len(frame); n++ {
			_, err := decoder.Decode(frame[:n])
			wantError(t, err, command.code().String())
		}
		_, err := decoder.Decode(append(frame, 0))
		wantError(t, err, "1 bytes follow")
	}
	_, err := decoder.Decode(nil)
	wantError(t, err, "empty")
}

func TestFalseLengthsAllocateLittle(t *testing.T) {
	var decoder Decoder
	var before, after runtime.MemStats
	for _, command := range samples(MaxVersion) {
		frame := encode(t, MaxVersion, command)
		runtime.ReadMemStats(&before)
		for at := 1; at < len(frame); at++ {
			for _, length := range []string{"\x7f\xff\xff\xff", "\xff\xff\xff\xff", "\x01\x7f\xff"} {
				damaged := bytes.Clone(frame)
				copy(damaged[at:], length)
				_, _ = decoder.Decode(damaged) // a changed number is no error
			}
		}
		runtime.ReadMemStats(&after)
		if each := (after.TotalAlloc - before.TotalAlloc) / uint64(3*len(frame)); each > 8<<10 {
			t.Errorf("%T: %d bytes allocated for each damaged frame", command, each)
		}
	}
}

func TestMalformedFrameNamesTheCause(t *testing.T) {
	const head = "\x00\x00\x00\x01\x00"
	advisory := encode(t, MaxVersion, &Message{Envelope: &message.Message{}, Data: &KeepAliveInfo{}})
	keepAlive := bytes.IndexByte(advisory, byte(typeKeepAliveInfo))
	opening := string(advisory[1:keepAlive])
	for frame, want := range map[string]string{
		"\x63":                         "type 99: it is not a supported command",
		"\x78\x00":                     "ConnectionID: it is not a supported command",
		"\x01ActiveXX":                 `does not start with "ActiveMQ"`,
		"\x04" + head + "\x01\x64":     "found Queue in place of SessionID",
		"\x0c" + head + "\x01\x6e":     "found MessageID in place of the id",
		"\x17" + opening + "\x0d":      "nested type 13",
		"\x0e" + head + "\x01\xff\xff": "65535 bytes at offset 9",
		"\x21" + head + "\x00\x00\x00\x00\x01\x7f\xff":                     "32767 elements where at most 0 fit",
		strings.Repeat("\x17"+opening, 100):                                "nest more than",
		"\x01ActiveMQ\x00\x00\x00\x0c\x01\x00\x00\x00\x04\x7f\xff\xff\xff": "options are malformed",
	} {
		_, err := new(Decoder).Decode([]byte(frame))
		wantError(t, err, want)
	}
}

func TestUnwritableCommandLeavesBufferAlone(t *testing.T) {
	with := func(change func(*message.Message)) Command {
		m := plainMessage(message.TextBody, nil)
		change(m.Envelope)
		return m
	}
	replyTo := func(name string) Command {
		return with(func(e *message.Message) { e.ReplyTo = message.Destination{Kind: message.Queue, Name: name} })
	}
	loop := plainMessage(message.NoBody, nil)
	loop.Data = loop
	var encoder Encoder
	for want, command := range map[string]Command{
		"65536 bytes":               with(func(e *message.Message) { e.CorrelationID = strings.Repeat("a", 65536) }),
		"80000 bytes":               with(func(e *message.Message) { e.Type = strings.Repeat("\x00", 40000) }),
		"in place of a destination": with(func(e *message.Message) { e.Destination.Kind = 9 }),
		"blob is malformed":         with(func(e *message.Message) { e.Body.Kind, e.Native = message.BlobBody, []byte("other") }),
		`name " "`:                  replyTo(" "),
		`name "a?b=%zz"`:            replyTo("a?b=%zz"),
		`name "a,topic://"`:         replyTo("a,topic://"),
		"no envelope":               &Message{},
		"nest more than":            loop,
		"string is not the id":      &RemoveInfo{Object: "text"},
		"32768 elements":            &DataArrayResponse{Transactions: make([]TransactionID, 32768)},
		"nil":                       nil,
	} {
		out, err := encoder.Append([]byte("kept"), command)
		wantError(t, err, want)
		wantEqual(t, string(out), "kept")
	}
	out, err := encoder.Append([]byte("kept"), &KeepAliveInfo{})
	wantEqual(t, err, nil)
	wantEqual(t, string(out), "kept\x00\x00\x00\x06\x0a\x00\x00\x00\x00\x00")
}

// awkwardTexts maps what another protocol may put in a header to what a client reads.
var awkwardTexts = map[string]string{
	"\xff":                     "\uFFFD",
	"eight by\xc3":             "eight by\uFFFD",
	"\x00longer than eight":    "\x00longer than eight",
	"😀\xf0\x9f\x98\uFFFD":      "😀\uFFFD\uFFFD\uFFFD\uFFFD",
	"lone \xed\xa0\x80":        "lone \xed\xa0\x80",
	strings.Repeat("a", 65535): strings.Repeat("a", 65535),
}

func TestHeadersBecomeValidJavaText(t *testing.T) {
	for text, want := range awkwardTexts {
		frame := encode(t, MaxVersion, &ControlCommand{Command: text})
		if bytes.IndexByte(frame[9:], 0) >= 0 || bytes.IndexByte(frame[9:], 0xF0) >= 0 {
			t.Errorf("%q was written as %q", text, frame[9:])
		}
		wantEqual(t, decode(t, MaxVersion, frame), &ControlCommand{Command: want})
	}
}

func TestExceptionIsAlwaysSafeToSend(t *testing.T) {
	sent := &ExceptionResponse{Exception: Exception{"com.example.Other", strings.Repeat("\xff", 1<<17) + "xaErrorCode:-4"}}
	got := decode(t, MaxVersion, encode(t, MaxVersion, sent)).(*ExceptionResponse).Exception
	wantEqual(t, got.Class, ClassJMSException)
	wantEqual(t, strings.HasSuffix(got.Message, "xaErrorCode:-4"), true)
	wantEqual(t, sent.Exception.Class, "com.example.Other")
}

func TestMessageIsAdjustedOnlyOnTheWire(t *testing.T) {
	envelope := message.Message{
		ID: 77, EnqueuedAt: 5, Priority: 200, Label: message.Label{Text: "ID:amqp"}, Properties: message.Properties{}, Native: []byte("other"),
		Body: message.Body{Kind: message.AdvisoryBody, Data: []byte("private"), Compressed: true},
	}
	shared := envelope
	sent := &Message{Envelope: &shared}
	var wg sync.WaitGroup
	for range 4 {
		wg.Go(func() { _, _ = new(Encoder).Append(nil, sent) }) // for the race detector
	}
	wg.Wait()
	for version, text := range map[int]string{9: "", 10: "ID:amqp"} {
		wantEqual(t, *decode(t, version, encode(t, version, sent)).(*Message).Envelope, message.Message{
			Priority: 9, Body: message.Body{Encoding: message.OpenWire},
			Label: message.Label{Text: text, Producer: message.Producer{Connection: standInConnection}, Sequence: 77},
		})
	}
	wantEqual(t, shared, envelope)
}

func TestPriorityIsClampedWhenRead(t *testing.T) {
	frame := encode(t, MaxVersion, &Message{Envelope: &message.Message{Priority: 7}})
	at := bytes.IndexByte(frame, 7)
	for wire, want := range map[byte]uint8{0xFF: 0, 10: 9, 127: 9} {
		frame[at] = wire
		wantEqual(t, decode(t, MaxVersion, frame).(*Message).Envelope.Priority, want)
	}
}

func TestAppendingToBodySparesProperties(t *testing.T) {
	e := decode(t, MaxVersion, encode(t, MaxVersion, kilobyteMessage())).(*Message).Envelope
	_ = append(e.Body.Data, "0123456789"...)
	wantEqual(t, e.Properties, kilobyteMessage().Envelope.Properties)
}

func TestInternerIsBounded(t *testing.T) {
	var in interner
	for i := range 3 * maxInternedCount {
		for range 2 {
			wantEqual(t, in.intern(fmt.Appendf(nil, "\xc0\x80%d", i), &in.header), fmt.Sprintf("\x00%d", i))
		}
	}
	long := strings.Repeat("a", maxInternedLength+1)
	wantEqual(t, in.intern([]byte(long), &in.header), long)
	if len(in.known) > maxInternedCount || in.known[long] != "" {
		t.Errorf("the interner holds %d strings, or a long one", len(in.known))
	}
}

func FuzzDecode(f *testing.F) {
	for version := MinVersion; version <= 10; version++ {
		for _, command := range samples(version) {
			f.Add(encode(f, version, command), version == MinVersion)
		}
	}
	f.Fuzz(func(t *testing.T, frame []byte, oldest bool) {
		version := MaxVersion
		if oldest {
			version = MinVersion
		}
		command, err := (&Decoder{Version: version}).Decode(frame)
		if err != nil {
			return
		}
		// Not all that is read can be written, but all that is written can be read.
		if out, err := (&Encoder{Version: version}).Append(nil, command); err == nil {
			wantEqual(t, decode(t, version, out[PrefixSize:]).Head(), command.Head())
		}
	})
}
