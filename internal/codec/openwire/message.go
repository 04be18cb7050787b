package openwire

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/weirmq/weir/internal/message"
)

// Message is a message of any body kind, as sent or within a MessageDispatch.
type Message struct {
	Header
	// Envelope is newly allocated by each decoding and owns its memory. Its
	// properties and body are not looked into. Encoding only reads it, and expects
	// Body.Data in OpenWire's form. EnqueuedAt travels as brokerInTime, and is not
	// decoded from a bare Message, since no client may set it.
	Envelope *message.Message
	// Producer is the one whose window the message counts against. It differs from
	// the label's only for a forwarded message. Zero is written as the label's.
	Producer          message.Producer
	Transaction       TransactionID
	BrokerSequence    int64
	RedeliveryCounter int32
	BrokerOutTime     int64
	// FirstInGroup is carried from version 10.
	FirstInGroup bool
	// Data is what an advisory announces.
	Data Command
}

// standInConnection names the producer of messages whose label has none.
const standInConnection = "ID:weir"

// MessageID returns the id that m is written with, and that acks quote. Java
// clients compare ids by producer and sequence and fail without a producer, so a
// stored message whose label is only text gets a pair made from Envelope.ID.
func (m *Message) MessageID() MessageID {
	id := MessageID{m.Envelope.Label, m.BrokerSequence}
	if id.Producer.Connection == "" && m.Envelope.ID != 0 {
		id.Producer, id.Sequence = message.Producer{Connection: standInConnection}, int64(m.Envelope.ID)
	}
	return id
}

// bodyKinds is in the order of the type codes, from typeMessage.
var bodyKinds = [...]message.BodyKind{
	message.NoBody, message.BytesBody, message.MapBody, message.ObjectBody, message.StreamBody, message.TextBody, message.BlobBody,
}

func newEnvelope(code typeCode) *message.Message {
	e := new(message.Message)
	e.Body.Kind, e.Body.Encoding = bodyKinds[code-typeMessage], message.OpenWire
	return e
}

func (m *Message) code() typeCode {
	if m.Envelope == nil {
		return typeMessage
	}
	return typeMessage + typeCode(max(slices.Index(bodyKinds[:], m.Envelope.Body.Kind), 0))
}

func (m *Message) fields(c *coder) {
	e := m.Envelope
	if e == nil {
		c.fail("it has no envelope")
		return
	}
	// These differ between the struct and the wire, so they move through copies.
	id := m.MessageID()
	producer := cmp.Or(m.Producer, id.Producer)
	priority := int8(min(e.Priority, message.MaxPriority))
	brokerInTime := e.EnqueuedAt

	c.producerID(&producer)
	c.destination(&e.Destination)
	c.transactionID(&m.Transaction)
	c.destination(&e.OriginalDestination)
	c.messageID(&id)
	c.transactionID(new(TransactionID)) // the original transaction
	c.header(e, &e.Group, message.HeaderGroup, nil)
	c.int32(&e.GroupSequence)
	c.header(e, &e.CorrelationID, message.HeaderCorrelationID, nil)
	c.bool(&e.Persistent)
	c.int64(&e.Expiration)
	c.int8(&priority)
	c.destination(&e.ReplyTo)
	c.int64(&e.Timestamp)
	c.header(e, &e.Type, message.HeaderType, &c.names.header)
	compressed := c.payload(e)
	c.anyCommand(&m.Data)
	ignoreConsumerID(c) // the target consumer
	c.bool(&compressed)
	c.int32(&m.RedeliveryCounter)
	c.brokerPath()
	c.int64(new(int64)) // arrival
	c.header(e, &e.UserID, message.HeaderUserID, &c.names.header)
	c.flag(false)  // came over a bridge
	c.flag(false)  // droppable
	c.brokerPath() // the cluster
	c.int64(&brokerInTime)
	c.int64(&m.BrokerOutTime)
	if c.version >= 10 {
		c.bool(&m.FirstInGroup)
	}
	if e.Body.Kind == message.BlobBody {
		c.blobReference(&e.Native)
	}

	if c.reading {
		m.Producer, e.Label, m.BrokerSequence = producer, id.Label, id.BrokerSequence
		e.Priority = uint8(min(max(priority, 0), message.MaxPriority))
		e.Body.Compressed = compressed
		if c.depth > 0 {
			e.EnqueuedAt = brokerInTime
		}
	}
}

// header moves a text header of e, keeping empty apart from null.
func (c *coder) header(e *message.Message, v *string, which message.Headers, last *interned) {
	if c.text(v, e.Blank&which != 0, last) && c.reading {
		e.Blank |= which
	}
}

// payload moves the content and the properties. When writing, it reports whether
// the content written is compressed.
func (c *coder) payload(e *message.Message) (compressed bool) {
	content, properties, compressed := e.Body.Data, e.Properties, e.Body.Compressed
	if e.Body.Kind == message.NoBody || e.Body.Kind == message.AdvisoryBody {
		content, compressed = nil, false
	}
	if len(properties) == 0 {
		properties = nil // clients cannot read an empty array as a map
	}
	content = c.view(content)
	start := c.pos - len(content)
	properties = c.view(properties)
	if !c.reading || c.err != nil || (content == nil && len(properties) == 0) {
		return compressed
	}
	// The two lie next to each other, so one copy, which needs no zeroing, takes both.
	end := start + len(content)
	if len(properties) > 0 {
		end = c.pos
	}
	owned := bytes.Clone(c.buf[start:end])
	if content != nil {
		e.Body.Data = owned[:len(content):len(content)]
	}
	if len(properties) > 0 {
		e.Properties = slices.Clip(owned[len(owned)-len(properties):])
	}
	return compressed
}

// blob is what follows the common fields of a blob message.
type blob struct {
	url, mimeType   string
	deletedByBroker bool
}

func (b *blob) fields(c *coder) {
	c.string(&b.url)
	c.string(&b.mimeType)
	c.bool(&b.deletedByBroker)
}

// blobReference keeps a blob's fields as bytes. They are parsed again to be
// written, so that stray bytes cannot corrupt the frame.
func (c *coder) blobReference(native *[]byte) {
	var b blob
	if c.reading {
		start := c.pos
		if b.fields(c); c.err == nil {
			*native = bytes.Clone(c.buf[start:c.pos])
		}
		return
	}
	stored := coder{reading: true, buf: *native}
	b.fields(&stored)
	if stored.end(); stored.err != nil {
		c.fail("the reference to the blob is malformed: %w", stored.err)
	}
	b.fields(c)
}
