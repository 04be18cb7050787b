package client

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/Azure/go-amqp"
)

const (
	maxMessageSize  = 100 << 20
	defaultPriority = 4
	maxPriority     = 9
)

// Message is what is sent. The Client keeps a copy, so the caller may reuse it at once.
//
// In Properties and in a map or list body, bool, int8, int16, int32, int64, float32,
// float64, string and []byte are JMS's boolean, byte, short, int, long, float, double,
// String and byte[]. An int is sent as a long.
type Message struct {
	// Body is a string (a JMS TextMessage), a []byte (BytesMessage), a map[string]any
	// (MapMessage), an []any (StreamMessage) or nil.
	Body       any
	Properties map[string]any
	// Type is JMSType.
	Type          string
	CorrelationID string
	ReplyTo       string
	// Group keeps messages with one listener, in order.
	Group string
	// Priority is from 0 to 9, and the higher goes first. nil means 4.
	Priority *int
	// NonPersistent messages are confirmed before they reach the disk, and are lost at a restart.
	NonPersistent bool
	// Delay is how long the broker holds the message back. It is not set on a Delivery.
	Delay time.Duration
	// ExpiresAt is when the message ceases to be delivered. Zero means never.
	ExpiresAt time.Time
}

// Delivery is a message that has arrived.
type Delivery struct {
	Message
	// ID is JMSMessageID. It is the same each time that a message is delivered.
	ID          string
	Destination string
	SentAt      time.Time
	// Attempts counts the earlier deliveries that failed or were cut short.
	Attempts int
}

// fullName gives a plain name the prefix of its kind.
func fullName(prefix, name string) string {
	if strings.Contains(name, "://") {
		return name
	}
	return prefix + name
}

func queueAddress(name string) string { return fullName("queue://", name) }
func topicAddress(name string) string { return fullName("topic://", name) }

func (m *Message) check() error {
	size := 0
	switch body := m.Body.(type) {
	case string:
		size = len(body)
	case []byte:
		size = len(body)
	case nil, map[string]any, []any:
	default:
		return refuse("a body is a string, []byte, map[string]any, []any or nil, and this is a %T", body)
	}
	if size > maxMessageSize {
		return refuse("the body has %d bytes, and the limit is %d", size, maxMessageSize)
	}
	if m.Priority != nil && (*m.Priority < 0 || *m.Priority > maxPriority) {
		return refuse("the priority is %d, and must be from 0 to %d", *m.Priority, maxPriority)
	}
	return nil
}

// encode returns a copy that shares no memory with m and is sure to be encodable, and its size.
func (m *Message) encode(to, id string) (*amqp.Message, int, error) {
	if err := m.check(); err != nil {
		return nil, 0, err
	}
	values, size := amqp.Message{ApplicationProperties: m.Properties}, 0
	out := &amqp.Message{
		Header:      &amqp.MessageHeader{Durable: !m.NonPersistent, Priority: defaultPriority},
		Annotations: amqp.Annotations{},
	}
	values.Properties = &amqp.MessageProperties{
		MessageID: id, To: &to, CreationTime: new(time.Now()), AbsoluteExpiryTime: optional(m.ExpiresAt),
		Subject: optional(m.Type), ReplyTo: optional(m.ReplyTo), GroupID: optional(m.Group),
	}
	if m.CorrelationID != "" {
		values.Properties.CorrelationID = m.CorrelationID
	}
	if data, ok := m.Body.([]byte); ok {
		out.Data, size = [][]byte{bytes.Clone(data)}, len(data)
	} else {
		values.Value = m.Body
	}
	encoded, err := values.MarshalBinary()
	if err == nil {
		err = out.UnmarshalBinary(encoded)
	}
	if err != nil {
		return nil, 0, refuse("the message cannot be encoded: %v", err)
	}
	if m.Priority != nil {
		out.Header.Priority = uint8(*m.Priority)
	}
	if m.Delay > 0 {
		out.Annotations["x-opt-delivery-delay"] = m.Delay.Milliseconds()
	}
	return out, size + len(encoded), nil
}

func decode(in *amqp.Message) *Delivery {
	header := cmp.Or(in.Header, &amqp.MessageHeader{Priority: defaultPriority})
	p := cmp.Or(in.Properties, &amqp.MessageProperties{})
	return &Delivery{
		Message: Message{
			Body: bodyOf(in), Properties: in.ApplicationProperties,
			Type: valueOf(p.Subject), CorrelationID: idText(p.CorrelationID), ReplyTo: valueOf(p.ReplyTo), Group: valueOf(p.GroupID),
			Priority: new(min(int(header.Priority), maxPriority)), NonPersistent: !header.Durable, ExpiresAt: timeOf(p.AbsoluteExpiryTime),
		},
		ID: idText(p.MessageID), Destination: valueOf(p.To), SentAt: timeOf(p.CreationTime), Attempts: int(header.DeliveryCount),
	}
}

func bodyOf(in *amqp.Message) any {
	switch entries, isMap := in.Value.(map[any]any); {
	case len(in.Data) == 1:
		return in.Data[0]
	case in.Data != nil:
		return slices.Concat(in.Data...)
	case in.Sequence != nil:
		return slices.Concat(in.Sequence...)
	case isMap: // it is empty, or has a key that is not text
		named := make(map[string]any, len(entries))
		for key, value := range entries {
			named[fmt.Sprint(key)] = value
		}
		return named
	}
	return in.Value
}

// idText spells an id that is not text as Qpid JMS does.
func idText(id any) string {
	switch id := id.(type) {
	case nil:
		return ""
	case string:
		return id
	case []byte:
		return fmt.Sprintf("ID:AMQP_BINARY:%X", id)
	case amqp.UUID:
		return "ID:AMQP_UUID:" + id.String()
	}
	return fmt.Sprint("ID:AMQP_ULONG:", id)
}

// timeOf takes 1970 for none, which is what some clients mean by it.
func timeOf(t *time.Time) time.Time {
	if t == nil || t.UnixMilli() == 0 {
		return time.Time{}
	}
	return *t
}

func optional[T comparable](value T) *T {
	if value == *new(T) {
		return nil
	}
	return new(value)
}

func valueOf(text *string) string {
	if text == nil {
		return ""
	}
	return *text
}
