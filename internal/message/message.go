// Package message owns the envelope that every protocol is translated to, and
// the typed values of properties and map bodies.
package message

import "strconv"

// Priorities run from 0 to MaxPriority; the higher is delivered first.
const (
	DefaultPriority = 4
	MaxPriority     = 9
)

// Message is one message in any protocol. Once handed to the broker it is
// shared between goroutines and must not change: copy the struct to vary it.
// Times are milliseconds since the Unix epoch, and 0 when unset.
type Message struct {
	Destination Destination
	ReplyTo     Destination
	// OriginalDestination is where a dead letter, or a copy made by a composite
	// or a virtual topic, was first sent.
	OriginalDestination Destination

	// Label is the sender's own id for the message, JMSMessageID. The broker
	// makes one if the sender gave none.
	Label         Label
	CorrelationID string
	Type          string
	Group         string
	// GroupSequence closes the group when negative.
	GroupSequence int32
	// UserID is JMSXUserID, as the sender gave it. Sender.User is the checked one.
	UserID string
	// Blank marks the text headers that were sent empty, as opposed to left out.
	Blank Headers

	Persistent bool
	Priority   uint8
	Timestamp  int64
	Expiration int64

	Properties Properties
	Body       Body
	// Native holds what the protocol named by Body.Encoding needs, beyond the
	// fields above, to hand the message on unchanged. The broker never reads it.
	Native []byte

	// The broker sets the rest; no client can.

	// ID is never reused within a store.
	ID uint64
	// CausedBy is the ID of the message that this one is a copy or dead letter of.
	CausedBy   uint64
	EnqueuedAt int64
	// Transaction is the broker's number for the transaction that sent the message.
	Transaction uint64
	Sender      Party
}

// Party is someone who sends or settles messages.
type Party struct {
	// User is the authenticated user, if there is one.
	User string
	// Agent is the client id or, without one, the name of the connection.
	Agent string
}

// Headers is a set of optional text headers.
type Headers uint8

// The members of Headers. The values are stored.
const (
	HeaderCorrelationID Headers = 1 << iota
	HeaderType
	HeaderGroup
	HeaderUserID
)

// Label is a sender's id for a message: free text, or a producer and its count
// of messages sent. When both are set, the text is the one shown.
type Label struct {
	Text     string
	Producer Producer
	Sequence int64
}

// Producer identifies a sender within its connection and session.
type Producer struct {
	Connection string
	Session    int64
	Number     int64
}

func (p Producer) String() string {
	return p.Connection + ":" + strconv.FormatInt(p.Session, 10) + ":" + strconv.FormatInt(p.Number, 10)
}

func (l Label) String() string {
	if l.Text != "" || l.Producer.Connection == "" {
		return l.Text
	}
	return l.Producer.String() + ":" + strconv.FormatInt(l.Sequence, 10)
}

// BodyKind is what a body holds, in JMS's terms. The values are stored.
type BodyKind uint8

// The kinds of body.
const (
	NoBody BodyKind = iota
	TextBody
	BytesBody
	MapBody
	StreamBody
	// ObjectBody is a serialized Java object, which is never decoded.
	ObjectBody
	// BlobBody refers to content kept elsewhere; the reference is in Native.
	BlobBody
	// AdvisoryBody is the broker's own: see Advisory.
	AdvisoryBody
)

// Encoding is how a body's bytes are laid out. The values are stored.
type Encoding uint8

// The encodings. A body stays in the one it came in.
const (
	// Plain is UTF-8 for text, the bytes themselves for bytes and objects,
	// AppendMap's form for a map and AppendStream's for a stream.
	Plain Encoding = iota
	// OpenWire is the content field of an OpenWire message.
	OpenWire
	// AMQP is the encoded body sections of an AMQP 1.0 message.
	AMQP
)

// Body is a message's content. Data is nil for a null body.
type Body struct {
	Kind     BodyKind
	Encoding Encoding
	// Compressed is OpenWire's zlib compression.
	Compressed bool
	Data       []byte
}

// envelopeSize approximates the struct and its usual short headers.
const envelopeSize = 448

// Size approximates the memory that the message holds, in bytes.
func (m *Message) Size() int {
	return envelopeSize + len(m.Body.Data) + len(m.Properties) + len(m.Native) +
		len(m.CorrelationID) + len(m.Type) + len(m.Group) + len(m.UserID) + len(m.Label.Text) + len(m.ReplyTo.Name)
}

// Expired reports whether the message's time to live has run out at now.
func (m *Message) Expired(now int64) bool { return m.Expiration > 0 && m.Expiration <= now }
