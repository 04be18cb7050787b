package amqp

import (
	"bytes"
	"encoding/binary"
	"math"
	"reflect"
	"strings"
	"testing"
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

var encodings = []struct {
	value any
	wire  string
}{
	{nil, "\x40"}, {true, "\x41"}, {false, "\x42"},
	{uint8(255), "\x50\xff"}, {uint16(258), "\x60\x01\x02"},
	{uint32(0), "\x43"}, {uint32(255), "\x52\xff"}, {uint32(256), "\x70\x00\x00\x01\x00"},
	{uint64(0), "\x44"}, {uint64(7), "\x53\x07"}, {uint64(math.MaxUint64), "\x80\xff\xff\xff\xff\xff\xff\xff\xff"},
	{int8(-128), "\x51\x80"}, {int16(-2), "\x61\xff\xfe"}, {int32(-1), "\x54\xff"}, {int32(128), "\x71\x00\x00\x00\x80"},
	{int64(-128), "\x55\x80"}, {int64(-129), "\x81\xff\xff\xff\xff\xff\xff\xff\x7f"},
	{float32(1.5), "\x72\x3f\xc0\x00\x00"}, {1.5, "\x82\x3f\xf8\x00\x00\x00\x00\x00\x00"},
	{Char('é'), "\x73\x00\x00\x00\xe9"}, {Timestamp(1), "\x83\x00\x00\x00\x00\x00\x00\x00\x01"},
	{Decimal32{1, 2, 3, 4}, "\x74\x01\x02\x03\x04"}, {Decimal64{}, "\x84" + strings.Repeat("\x00", 8)},
	{Decimal128{}, "\x94" + strings.Repeat("\x00", 16)}, {UUID{9}, "\x98\x09" + strings.Repeat("\x00", 15)},
	{[]byte{}, "\xa0\x00"}, {"é", "\xa1\x02é"}, {Symbol("s"), "\xa3\x01s"},
	{strings.Repeat("x", 256), "\xb1\x00\x00\x01\x00" + strings.Repeat("x", 256)},
	{[]any{}, "\x45"}, {[]any{nil, true}, "\xc0\x03\x02\x40\x41"},
	{[]any{strings.Repeat("x", 253)}, "\xd0\x00\x00\x01\x03\x00\x00\x00\x01\xa1\xfd" + strings.Repeat("x", 253)},
	{Map{}, "\xc1\x01\x00"}, {Map{{"k", []any{}}}, "\xc1\x05\x02\xa1\x01k\x45"},
	{Array{Items: []any{true, false}}, "\xe0\x04\x02\x56\x01\x00"},
	{Array{Items: []any{nil, nil}}, "\xe0\x02\x02\x40"},
	{Array{Items: []any{}, emptyOf: typeInt}, "\xe0\x02\x00\x71"},
	{Array{Descriptor: uint64(1), Items: []any{int32(1)}}, "\xe0\x09\x01\x00\x53\x01\x71\x00\x00\x00\x01"},
	{Array{Items: []any{[]any{true}}}, "\xe0\x0b\x01\xd0\x00\x00\x00\x05\x00\x00\x00\x01\x41"},
	{Described{Symbol("d"), uint32(1)}, "\x00\xa3\x01d\x52\x01"},
}

func TestValues(t *testing.T) {
	for _, test := range encodings {
		wantEqual(t, string(must(AppendValue(nil, test.value))), test.wire)
		value, rest, err := DecodeValue([]byte(test.wire + "!"))
		wantEqual(t, []any{value, string(rest), err}, []any{test.value, "!", nil})
		for cut := range len(test.wire) {
			if _, _, err := DecodeValue([]byte(test.wire[:cut])); err == nil {
				t.Errorf("%q was read though cut at %d", test.wire, cut)
			}
		}
	}
}

func nestedLists(depth int) string {
	var wire []byte
	for level := depth - 1; level >= 0; level-- {
		wire = append(binary.BigEndian.AppendUint32(append(wire, 0xd0), uint32(9*level+5)), 0, 0, 0, 1)
	}
	return string(wire) + "\x45"
}

var malformedValues = []struct{ wire, cause string }{
	{"\x3f", "unknown type code 0x3f"},
	{"\xb0\x7f\xff\xff\xf0", "exceeds the 0 bytes left"},
	{"\xd0\x00\x00\x00\x04\x7f\xff\xff\xf0", "a count of 2147483632"},
	{"\xd1\x00\x00\x00\x04\x7f\xff\xff\xf0", "a count of 2147483632"},
	{"\xf0\x00\x00\x00\x05\x7f\xff\xff\xf0\x40", "elements of no width"},
	{"\xc0\x15\x02" + strings.Repeat("\xf0\x00\x00\x00\x05\x00\x00\x0f\x00\x41", 2), "elements of no width"},
	{"\xf0\x00\x00\x00\x05\x7f\xff\xff\xf0\x50", "an array of 2147483632 elements"},
	{"\xe0\x02\x01\x3f", "unknown type code 0x3f in an array"},
	{"\xc1\x02\x01\x40", "a key with no value"},
	{"\xc0\x03\x01\xa1\x02ab", "exceeds the 0 bytes left"},
	{nestedLists(3000), "nest more than"},
	{strings.Repeat("\x00\x53\x01", 10_000) + "\x40", "nest more than"},
	{strings.Repeat("\x00", 10_000), "nest more than"},
}

func TestMalformedValues(t *testing.T) {
	for _, test := range malformedValues {
		_, _, err := DecodeValue([]byte(test.wire))
		wantError(t, err, test.cause)
		_, err = DecodeMessage([]byte("\x00\x53\x77" + test.wire))
		wantError(t, err, test.cause)
	}
}

func TestALongArrayIsHandedOnButNotExpanded(t *testing.T) {
	wire := binary.BigEndian.AppendUint32([]byte("\x00\x53\x77\xf0"), MaxValues+6)
	wire = append(append(binary.BigEndian.AppendUint32(wire, MaxValues+1), typeUbyte), make([]byte, MaxValues+1)...)
	_, err := BodyValue(must(DecodeMessage(wire)).Body.Data)
	wantError(t, err, "more than 1048576 values")
}

func TestValuesThatCannotBeWritten(t *testing.T) {
	cycle := []any{nil}
	cycle[0] = cycle
	for cause, value := range map[string]any{"type int": 1, "one undescribed type": Array{Items: []any{"a", true}}, "nest": cycle} {
		out, err := AppendValue([]byte("kept"), value)
		wantError(t, err, cause)
		wantEqual(t, string(out), "kept")
	}
}

func TestDecimalText(t *testing.T) {
	for want, value := range map[string]any{
		"1": Decimal32{0x32, 0x80, 0, 1}, "-12.50": Decimal32{0xb1, 0x80, 0x04, 0xe2}, "0.05": Decimal32{0x31, 0x80, 0, 5},
		"9999999E90": Decimal32{0x77, 0xf8, 0x96, 0x7f}, "NaN": Decimal32{0x7c}, "-Infinity": Decimal64{0xf8},
		"2": Decimal64{0x31, 0xc0, 7: 2}, "3": Decimal128{0x30, 0x40, 15: 3},
	} {
		wantEqual(t, valueText(value), want)
	}
}

func FuzzValue(f *testing.F) {
	for _, test := range encodings {
		f.Add([]byte(test.wire))
	}
	for _, test := range malformedValues[:10] {
		f.Add([]byte(test.wire))
	}
	f.Fuzz(func(t *testing.T, wire []byte) {
		value, rest, err := DecodeValue(wire)
		d := decoder{data: wire}
		if d.skip(d.code()); (d.err == nil) != (err == nil) || d.left() != len(rest) {
			t.Fatalf("skipping gave %v, but decoding %v", d.err, err)
		}
		if err != nil {
			return
		}
		first := must(AppendValue(nil, value))
		if value, _, err = DecodeValue(first); err != nil || !bytes.Equal(first, must(AppendValue(nil, value))) {
			t.Fatalf("%x does not survive a round trip: %v", first, err)
		}
	})
}
