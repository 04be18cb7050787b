package openwire

import (
	"encoding/binary"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/weirmq/weir/internal/message"
)

const testConnection = "ID:orders-host-40213-1700000000000-1:1"

var (
	testQueue    = message.Destination{Kind: message.Queue, Name: "orders.incoming"}
	testTopic    = message.Destination{Kind: message.Topic, Name: "prices.>"}
	testTemp     = message.Destination{Kind: message.TempQueue, Name: testConnection + ":9"}
	testProducer = message.Producer{Connection: testConnection, Session: 2, Number: 3}
	testConsumer = ConsumerID{testConnection, 4, 5}
	testLabel    = message.Label{Producer: testProducer, Sequence: 6}
	testLocal    = TransactionID{Kind: LocalTransaction, Connection: testConnection, Value: 7}
	testXA       = TransactionID{Kind: XATransaction, Format: 8, Global: "g\x00\xff", Branch: "b"}
	testOffer    = Options{MaxFrameSize: 1 << 20, MaxInactivity: 20 * time.Second, InitialDelay: 5 * time.Second}
)

func textContent(text string) []byte {
	return append(binary.BigEndian.AppendUint32(nil, uint32(len(text))), text...)
}

func plainMessage(kind message.BodyKind, data []byte) *Message {
	return &Message{Producer: testProducer, Envelope: &message.Message{
		Destination: testQueue, Label: testLabel, Priority: 4, Timestamp: 1700000000000,
		Body: message.Body{Kind: kind, Encoding: message.OpenWire, Data: data},
	}}
}

func fullMessage(version int) *Message {
	m := plainMessage(message.TextBody, textContent("hello"))
	m.Transaction, m.BrokerSequence, m.RedeliveryCounter, m.BrokerOutTime = testXA, 11, 12, 13
	e := m.Envelope
	e.ReplyTo, e.OriginalDestination = testTemp, testTopic
	e.CorrelationID, e.Type, e.Group, e.UserID = "é\x00😀", "order", "group", "alice"
	e.GroupSequence, e.Expiration, e.Persistent = -1, 14, true
	e.Properties = e.Properties.With(message.Field{Name: "n", Value: int32(15)})
	if version >= 10 {
		e.Label.Text, m.FirstInGroup = "ID:custom", true
	}
	return m
}

func kilobyteMessage() *Message {
	m := plainMessage(message.TextBody, textContent(strings.Repeat("x", 1024)))
	m.Envelope.Properties = m.Envelope.Properties.With(message.Field{Name: "region", Value: "north"})
	return m
}

// samples returns commands of every type that the version carries without loss.
func samples(version int) []Command {
	consumer := &ConsumerInfo{Consumer: testConsumer, Destination: testTopic, Prefetch: 1000, MaxPending: 20, Selector: "n > 1", Subscription: "sub", Priority: -3}
	if version >= 10 {
		consumer.ClientID = "client"
	}
	blank := plainMessage(message.BytesBody, []byte{})
	blank.Envelope.Blank = message.HeaderCorrelationID | message.HeaderType | message.HeaderGroup | message.HeaderUserID
	compressed := plainMessage(message.BytesBody, []byte{1, 2})
	compressed.Envelope.Body.Compressed = true
	blob := plainMessage(message.BlobBody, nil)
	blob.Envelope.Native = []byte("\x01\x00\x08file:/ab\x01\x00\x03a/b\x01")
	advisory := plainMessage(message.NoBody, nil)
	advisory.Envelope.Properties = advisory.Envelope.Properties.With(message.Field{Name: "consumerCount", Value: int32(1)})
	advisory.Data = &DestinationInfo{Connection: testConnection, Destination: testTemp}
	dispatched := fullMessage(version)
	dispatched.Envelope.EnqueuedAt = 16

	commands := []Command{
		&BrokerInfo{BrokerID: "id", URL: "tcp://a", Name: "weir", ConnectionNumber: 1, UploadURL: "up", NetworkProperties: "p"},
		&ConnectionInfo{Connection: testConnection, ClientID: "client", Password: "secret", User: "alice", ClientIP: "tcp://b"},
		&SessionInfo{Session: SessionID{testConnection, -1}},
		consumer,
		&ProducerInfo{Producer: testProducer, Destination: testQueue, WindowSize: 4096},
		&TransactionInfo{Connection: testConnection, Transaction: testLocal, Op: TxCommitOnePhase},
		&TransactionInfo{Connection: testConnection, Op: TxRecover},
		&DestinationInfo{Connection: testConnection, Destination: message.Destination{Kind: message.TempTopic, Name: "c:1"}, Op: DestinationRemove, Timeout: 5},
		&RemoveSubscriptionInfo{Connection: testConnection, Subscription: "sub", ClientID: "client"},
		&KeepAliveInfo{}, &ShutdownInfo{}, &FlushCommand{}, &ControlCommand{Command: "stop"},
		&RemoveInfo{Object: ConnectionID(testConnection), LastDelivered: LastDeliveredUnknown},
		&RemoveInfo{Object: SessionID{testConnection, 1}}, &RemoveInfo{Object: testConsumer}, &RemoveInfo{Object: testProducer},
		&ConnectionError{Exception: Exception{ClassSecurity, "no"}, Connection: testConnection},
		&ConsumerControl{Destination: testQueue, Consumer: testConsumer, Prefetch: 9},
		&ConnectionControl{Brokers: "tcp://a,tcp://b", ReconnectTo: "tcp://b", Token: []byte{1}},
		&ProducerAck{Producer: testProducer, Size: 1030},
		&MessagePull{Consumer: testConsumer, Destination: testQueue, Timeout: -1, CorrelationID: "c", MessageID: MessageID{testLabel, 1}},
		&MessageDispatch{Consumer: testConsumer, Destination: testQueue, Message: *dispatched, RedeliveryCounter: 2},
		&MessageDispatch{Consumer: testConsumer, Destination: testQueue},
		&MessageAck{
			Destination: testQueue, Transaction: testLocal, Consumer: testConsumer, Type: AckPoison,
			First: MessageID{testLabel, 1}, Last: MessageID{message.Label{Producer: testProducer, Sequence: 7}, 2}, Count: 2, PoisonCause: Exception{ClassThrowable, "gave up"},
		},
		fullMessage(version), blank, compressed, blob, advisory,
		plainMessage(message.TextBody, nil), plainMessage(message.MapBody, []byte{0, 0, 0, 0}),
		plainMessage(message.StreamBody, []byte{0}), plainMessage(message.ObjectBody, []byte{0xAC, 0xED}),
		&Response{CorrelationID: 1},
		&ExceptionResponse{CorrelationID: 2, Exception: Exception{ClassInvalidSelector, "bad"}},
		&IntegerResponse{CorrelationID: 3, Result: PrepareReadOnly},
		&DataArrayResponse{CorrelationID: 4, Transactions: []TransactionID{testXA, {Kind: XATransaction, Global: "h"}}},
		&DataArrayResponse{CorrelationID: 5},
	}
	for i, command := range commands {
		*command.Head() = Header{ID: int32(100 + i), ResponseRequired: i%2 == 0}
		commands = append(commands, withEachFlag(command, version)...)
	}
	return append(commands, testOffer.Info())
}

// withEachFlag returns a copy of the command for each flag it leaves unset, with
// that one set, so that flags in the wrong order show.
func withEachFlag(command Command, version int) (copies []Command) {
	original := reflect.ValueOf(command).Elem()
	for i := range original.NumField() {
		absent := version < 10 && original.Type().Field(i).Name == "FirstInGroup"
		if field := original.Field(i); field.Kind() == reflect.Bool && !field.Bool() && !absent {
			changed := reflect.New(original.Type())
			changed.Elem().Set(original)
			changed.Elem().Field(i).SetBool(true)
			copies = append(copies, changed.Interface().(Command))
		}
	}
	return copies
}

// encode returns a frame without its size prefix.
func encode(t testing.TB, version int, command Command) []byte {
	t.Helper()
	frame, err := (&Encoder{Version: version}).Append(nil, command)
	if err != nil {
		t.Fatal(err)
	}
	if size := int(binary.BigEndian.Uint32(frame)); size != len(frame)-PrefixSize {
		t.Fatalf("%T: the prefix says %d for %d bytes", command, size, len(frame)-PrefixSize)
	}
	return frame[PrefixSize:]
}

func decode(t testing.TB, version int, frame []byte) Command {
	t.Helper()
	command, err := (&Decoder{Version: version}).Decode(frame)
	if err != nil {
		t.Fatal(err)
	}
	return command
}

func wantEqual(t testing.TB, got, want any) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%T:\n got %+v\nwant %+v", want, got, want)
	}
}

func wantError(t testing.TB, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got error %v, want one with %q", err, text)
	}
}
