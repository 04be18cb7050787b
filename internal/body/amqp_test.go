package body_test

import (
	"reflect"
	"testing"

	"github.com/weirmq/weir/internal/body"
	"github.com/weirmq/weir/internal/codec/amqp"
	"github.com/weirmq/weir/internal/message"
)

func TestBodiesSurviveAMQP(t *testing.T) {
	values := []any{nil, true, int8(-1), message.Char('é'), int16(2), int32(3), int64(4), float32(1.5), 2.5, "Grüße", []byte{0, 1}}
	fields, errMap := body.Map(message.Map{{Name: "all", Value: values}, {Name: "n", Value: int32(7)}})
	stream, errStream := body.Stream(values)
	if errMap != nil || errStream != nil {
		t.Fatal(errMap, errStream)
	}
	for _, sent := range []message.Body{
		{}, body.Text("Grüße"), body.Text(""), body.Bytes([]byte{0, 1}), body.Bytes([]byte{}), fields, stream,
		{Kind: message.TextBody}, {Kind: message.MapBody}, {Kind: message.StreamBody},
		{Kind: message.ObjectBody, Data: []byte{0xac, 0xed}},
	} {
		converted, err := body.ToAMQP(sent)
		if err != nil {
			t.Fatal(err)
		}
		payload, err := amqp.AppendMessage(nil, &message.Message{Body: sent}, 0, converted)
		if err != nil {
			t.Fatal(err)
		}
		m, err := amqp.DecodeMessage(payload)
		if err != nil {
			t.Fatal(err)
		}
		if got, err := body.ToPlain(m.Body); err != nil || !reflect.DeepEqual(got, sent) {
			t.Errorf("%+v came back as %+v, %v", sent, got, err)
		}
	}
}

func TestAMQPValuesThatJMSLacks(t *testing.T) {
	for _, test := range []struct{ sent, want any }{
		{uint32(42), "42"},
		{amqp.Symbol("on"), "on"},
		{amqp.Timestamp(1700000000123), "2023-11-14T22:13:20.123Z"},
		{amqp.UUID{15: 1}, "00000000-0000-0000-0000-000000000001"},
		{amqp.Described{Descriptor: amqp.Symbol("x:blob"), Value: []byte{1}}, []byte{1}},
		{amqp.Described{Descriptor: amqp.Symbol("x:point"), Value: []any{uint8(1)}}, []any{int16(1)}},
		{amqp.Array{Items: []any{uint16(1), uint16(2)}}, []any{int32(1), int32(2)}},
		{amqp.Map{{Key: uint64(1), Value: uint64(1 << 63)}}, message.Map{{Name: "1", Value: "9223372036854775808"}}},
	} {
		payload, err := amqp.AppendValue(nil, amqp.Described{Descriptor: uint64(0x77), Value: test.sent})
		if err != nil {
			t.Fatal(err)
		}
		m, err := amqp.DecodeMessage(payload)
		if err != nil {
			t.Fatal(err)
		}
		if got, err := body.Decode(m.Body); err != nil || !reflect.DeepEqual(got, test.want) {
			t.Errorf("%#v became %#v, %v; want %#v", test.sent, got, err, test.want)
		}
	}
}

func TestTextThatIsNotUTF8ReachesAMQPAsBytes(t *testing.T) {
	converted, err := body.ToAMQP(body.Text("caf\xe9"))
	if err != nil {
		t.Fatal(err)
	}
	if got, err := body.Decode(converted); err != nil || !reflect.DeepEqual(got, []byte("caf\xe9")) {
		t.Errorf("got %#v, %v", got, err)
	}
}
