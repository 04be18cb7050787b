package amqp

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/weirmq/weir/internal/message"
)

var (
	failure  = &Error{NotFound, "no such queue", Map{{Symbol("k"), []byte("v")}}}
	transfer = &Transfer{Handle: 1, DeliveryID: Some[uint32](700), DeliveryTag: []byte("tag"), MessageFormat: Some[uint32](0)}
	accept   = &Disposition{Role: RoleReceiver, First: 700, Last: Some[uint32](799), Settled: true, State: &Accepted{}}
	credit   = &Flow{Some[uint32](0), 1, 2, 3, Some[uint32](4), Some[uint32](5), Some[uint32](6), Some[uint32](7), true, true, nil}
	bodies   = []Composite{
		nil, transfer, accept, credit, &Open{}, &End{}, &End{failure}, &Close{failure}, &Detach{1, true, failure},
		&Open{"c", "h", Some[uint32](512), Some[uint16](0), 9, []Symbol{"en"}, []Symbol{"de"}, []Symbol{AnonymousRelay, Shared}, []Symbol{Global}, failure.Info},
		&Begin{RemoteChannel: Some[uint16](0), IncomingWindow: 1 << 31, HandleMax: Some[uint32](9)},
		&Attach{
			Name: "l", Role: RoleReceiver, SndSettleMode: Some(SendUnsettled), RcvSettleMode: Some(ReceiveSecond),
			Source: &Source{Terminus{"q", 2, ExpireNever, 1, true, failure.Info}, DistributeCopy, FilterSet("a = 1", true), &Released{}, []Symbol{"o"}, []Symbol{"topic"}},
			Target: &Target{}, InitialDeliveryCount: Some[uint32](0), MaxMessageSize: 1 << 40,
		},
		&Attach{Coordinator: &Coordinator{[]Symbol{LocalTransactions}}},
		&Transfer{More: true, Aborted: true, State: &TransactionalState{TxnID: []byte{1}}},
		&Disposition{State: &TransactionalState{[]byte{1}, &Rejected{failure}}},
		&Disposition{State: &Modified{true, true, failure.Info}}, &Disposition{State: &Declared{[]byte{1}}}, &Disposition{State: &Received{1, 2}},
		&SASLMechanisms{[]Symbol{Plain, Anonymous}}, &SASLInit{Plain, PlainResponse("u", "p"), "h"},
		&SASLChallenge{[]byte{}}, &SASLResponse{[]byte{1}}, &SASLOutcome{},
	}
)

func readerOf(wire []byte) *Reader { return NewReader(bufio.NewReader(bytes.NewReader(wire)), 1<<16) }

func framed(body string) []byte {
	size := frameHead + len(body)
	return append([]byte{0, 0, byte(size >> 8), byte(size), 2, 0, 0, 0}, body...)
}

func TestFramesRoundTripByteByByte(t *testing.T) {
	var wire []byte
	for i, body := range bodies {
		wire = must(AppendFrame(wire, uint16(300+i), body))
	}
	r := NewReader(bufio.NewReaderSize(iotest.OneByteReader(bytes.NewReader(wire)), 32), MinFrameSize)
	for i, body := range bodies {
		frame := must(r.Read())
		wantEqual(t, []any{frame.Channel, frame.Body, len(frame.Payload)}, []any{uint16(300 + i), body, 0})
	}
	_, err := r.Read()
	wantEqual(t, err, io.EOF)
}

func TestFrameBytes(t *testing.T) {
	wantEqual(t, must(AppendFrame(nil, 0, accept)), framed("\x00\x53\x15\xc0\x11\x05\x41\x70\x00\x00\x02\xbc\x70\x00\x00\x03\x1f\x41\x00\x53\x24\x45"))
	wantEqual(t, string(must(AppendFrame(nil, 0, &SASLOutcome{}))), "\x00\x00\x00\x10\x02\x01\x00\x00\x00\x53\x44\xc0\x03\x01\x50\x00")
}

func TestOtherSpellings(t *testing.T) {
	for wire, want := range map[string]Composite{
		"\x00\xa3\x0damqp:end:list\x45":                                              &End{},
		"\x00\x80\x00\x00\x00\x00\x00\x00\x00\x17\xc0\x03\x02\x40\x41":               &End{},
		"\x00\x53\x16\xd0\x00\x00\x00\x08\x00\x00\x00\x02\x50\x07\x56\x01":           &Detach{Handle: 7, Closed: true},
		"\x00\x53\x10\xc0\x0d\x08\xa1\x01c\x40\x40\x40\x40\x40\x40\xa3\x01s":         &Open{ContainerID: "c", OfferedCapabilities: []Symbol{"s"}},
		"\x00\x53\x15\xc0\x1b\x05\x41\x43\x40\x40\x00\xa3\x12amqp:released:list\x45": &Disposition{Role: true, State: &Released{}},
	} {
		wantEqual(t, must(readerOf(framed(wire)).Read()).Body, want)
	}
}

func TestTruncatedFrames(t *testing.T) {
	for _, body := range bodies {
		wire := must(AppendFrame(nil, 0, body))
		for cut := 1; cut < len(wire); cut++ {
			_, err := readerOf(wire[:cut]).Read()
			wantEqual(t, err, io.ErrUnexpectedEOF)
			if cut > frameHead {
				short := bytes.Clone(wire[:cut])
				short[2], short[3] = byte(cut>>8), byte(cut)
				_, err = readerOf(short).Read()
				wantError(t, err, string(DecodeError))
			}
		}
	}
}

func TestMalformedFrames(t *testing.T) {
	var deep DeliveryState
	for range 2 * MaxDepth {
		deep = &TransactionalState{[]byte{}, deep}
	}
	for cause, wire := range map[string][]byte{
		"above the limit of 65536":                       []byte("\x7f\xff\xff\xf0\x02\x00\x00\x00"),
		"a frame of 4 bytes":                             []byte("\x00\x00\x00\x04\x02\x00\x00\x00"),
		"body at byte 1020":                              []byte("\x00\x00\x00\x08\xff\x00\x00\x00"),
		"unknown frame type 7":                           []byte("\x00\x00\x00\x08\x02\x07\x00\x00"),
		"descriptor 0x6f":                                framed("\x00\x53\x6f\x45"),
		"0x44 does not start a frame of type 0":          framed("\x00\x53\x44\x45"),
		`unknown descriptor "x"`:                         framed("\x00\xa3\x01x\x45"),
		"begin remote-channel: got type code 0x3f":       framed("\x00\x53\x11\xc0\x02\x01\x3f"),
		"begin next-outgoing-id: got type code 0xa1":     framed("\x00\x53\x11\xc0\x07\x04\x40\xa1\x01x\x43\x43"),
		"65536 is above the limit of 65535":              framed("\x00\x53\x11\xc0\x06\x01\x70\x00\x01\x00\x00"),
		"detach handle: this mandatory field is missing": framed("\x00\x53\x16\x45"),
		"close error: accepted does not belong here":     framed("\x00\x53\x18\xc0\x05\x01\x00\x53\x24\x45"),
		"nest more than":                                 must(AppendFrame(nil, 0, &Disposition{State: deep})),
	} {
		_, err := readerOf(wire).Read()
		wantError(t, err, cause)
		if refusal, ok := errors.AsType[*Error](err); !ok || len(refusal.Description) > 300 {
			t.Errorf("%v is not an Error that fits the smallest frame", err)
		}
	}
}

func TestKeptFieldsOutliveTheBuffer(t *testing.T) {
	state := &TransactionalState{[]byte("txn"), &Rejected{failure}}
	wire := must(AppendFrame(nil, 0, &Disposition{State: state}))
	wire = must(AppendFrame(wire, 0, &Open{ContainerID: strings.Repeat("x", 100)}))
	r := NewReader(bufio.NewReaderSize(bytes.NewReader(wire), 128), MinFrameSize)
	kept := must(r.Read()).Body.(*Disposition).State
	must(r.Read())
	wantEqual(t, kept, state)
}

func TestTransfersAreCutToTheFrameSize(t *testing.T) {
	for size := range 1100 {
		payload, next := bytes.Repeat([]byte{byte(size)}, size), *transfer
		var wire, got []byte
		for rest := payload; wire == nil || len(rest) > 0; {
			var err error
			if wire, rest, err = AppendTransfer(wire, 0, &next, rest, MinFrameSize); err != nil {
				t.Fatal(err)
			}
		}
		r := readerOf(wire)
		r.MaxFrameSize = MinFrameSize
		for more := true; more; {
			frame := must(r.Read())
			got, more = append(got, frame.Payload...), frame.Body.(*Transfer).More
		}
		wantEqual(t, string(got), string(payload))
	}
	_, _, err := AppendTransfer(nil, 0, &Transfer{}, []byte("x"), 10)
	wantError(t, err, "no room")
}

func TestProtocolHeaders(t *testing.T) {
	wantEqual(t, string(AppendProtocol(nil, ProtocolSASL)), "AMQP\x03\x01\x00\x00")
	wantEqual(t, must(ReadProtocol(strings.NewReader("AMQP\x03\x01\x00\x00"))), ProtocolSASL)
	_, err := ReadProtocol(strings.NewReader("AMQP\x00\x00\x09\x01"))
	wantEqual(t, errors.Is(err, ErrProtocol), true)
}

func TestPlain(t *testing.T) {
	user, password, err := ParsePlain(PlainResponse("u", "p"))
	wantEqual(t, []any{user, password, err}, []any{"u", "p", nil})
	_, _, err = ParsePlain([]byte("u"))
	wantError(t, err, "three fields")
}

func TestControlMessages(t *testing.T) {
	for _, c := range []Composite{&Declare{}, &Discharge{[]byte{1}, true}} {
		wantEqual(t, must(DecodeControl(must(AppendControl(nil, c)))), c)
	}
	wantEqual(t, must(DecodeControl([]byte("\x00\x53\x70\x45\x00\x53\x77\x00\xa3\x11amqp:declare:list\x45"))), &Declare{})
	_, err := DecodeControl(must(AppendControl(nil, &End{})))
	wantError(t, err, "not end")
	_, err = DecodeControl(nil)
	wantError(t, err, "amqp-value")
}

func TestFilters(t *testing.T) {
	known := append(FilterSet("a = 1", true), Entry{Symbol("any"), Described{selectorName, "b"}})
	set := append(Map{{Symbol("other"), Described{[]any{}, "x"}}, {Symbol("bare"), "x"}}, known...)
	wantEqual(t, must(ParseFilters(set)), Filters{"(a = 1) AND (b)", true, known})
	_, err := ParseFilters(Map{{Symbol("s"), Described{selectorCode, true}}})
	wantError(t, err, string(InvalidField))
}

func TestAddresses(t *testing.T) {
	topic := KindOf([]Symbol{Shared, KindCapability(message.Topic)})
	for address, want := range map[string]string{"": "", "a": "topic://a", "queue://a": "queue://a", "/queue/a": "queue://a", "temp-queue://a": "temp-queue://a"} {
		wantEqual(t, ParseAddress(address, topic).String(), want)
	}
}

func FuzzFrame(f *testing.F) {
	for _, body := range bodies {
		f.Add(must(AppendFrame(nil, 1, body)))
	}
	f.Fuzz(func(t *testing.T, wire []byte) {
		frame, err := readerOf(wire).Read()
		if err != nil {
			return
		}
		first := must(AppendFrame(nil, frame.Channel, frame.Body))
		r := readerOf(first)
		r.MaxFrameSize = 1 << 30
		wantEqual(t, must(AppendFrame(nil, frame.Channel, must(r.Read()).Body)), first)
	})
}

func BenchmarkFrame(b *testing.B) {
	for _, body := range []Composite{transfer, accept, credit} {
		wire := must(AppendFrame(nil, 0, body))
		b.Run("append "+Name(body), func(b *testing.B) {
			for b.Loop() {
				wire = must(AppendFrame(wire[:0], 0, body))
			}
		})
		b.Run("read "+Name(body), func(b *testing.B) {
			many, source := bytes.Repeat(wire, 1000), new(bytes.Reader)
			r := NewReader(bufio.NewReader(source), MinFrameSize)
			for i := 0; b.Loop(); i++ {
				if i%1000 == 0 {
					source.Reset(many)
				}
				must(r.Read())
			}
		})
	}
}
