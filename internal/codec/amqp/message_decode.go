package amqp

import (
	"math"
	"time"

	"github.com/weirmq/weir/internal/message"
)

// The message annotations that have a meaning here.
const (
	annotationType     = "x-opt-jms-msg-type"
	annotationTo       = "x-opt-jms-dest"
	annotationReplyTo  = "x-opt-jms-reply-to"
	annotationTime     = "x-opt-delivery-time"
	annotationDelay    = "x-opt-delivery-delay"
	annotationOriginal = "x-opt-original-destination"
	annotationSource   = "x-opt-weir-source"
	annotationSequence = "x-opt-weir-sequence"
)

// The envelope's properties that stand for AMQP fields.
const (
	propertyDelay           = "AMQ_SCHEDULED_DELAY"
	propertyContentType     = "content-type"
	propertyContentEncoding = "JMS_AMQP_ContentEncoding"
	propertyReplyToGroup    = "JMS_AMQP_ReplyToGroupID"
)

// DecodeMessage reads a message whose destination is its own "to" address, as
// on the anonymous relay. Destination is zero if it has none.
// The result keeps payload, which must not change afterwards.
func DecodeMessage(payload []byte) (*message.Message, error) {
	return DecodeMessageFor(payload, message.Destination{})
}

// DecodeMessageFor is DecodeMessage for a link whose target is given, or is zero
// for the anonymous relay. Setting Destination afterwards instead would count as
// a move, and consumers would see "to" rewritten.
func DecodeMessageFor(payload []byte, target message.Destination) (*message.Message, error) {
	m, _, err := DecodeSend(payload, target)
	return m, err
}

// DecodeSend is DecodeMessageFor that also returns the sender's mark. The message
// does not keep that: a consumer that passed it on would be taken for its sender.
func DecodeSend(payload []byte, target message.Destination) (*message.Message, Mark, error) {
	s, err := splitSections(payload)
	if err != nil {
		return nil, Mark{}, err
	}
	f := fields{d: decoder{data: payload}}
	if end := max(s.properties.end, s.application.end); s.bodyCode == 0 || end <= s.body.start {
		f.d.mirror = string(payload[:end])
	}
	h, notes, p := f.readHeader(s.header), f.d.annotations(s.annotations), f.readProperties(s.properties)
	priority := h.priority.Or(message.DefaultPriority)
	m := &message.Message{
		Destination:   target,
		ReplyTo:       ParseAddress(p.replyTo, notes.replyTo),
		Label:         message.Label{Text: idText(p.messageID)},
		CorrelationID: idText(p.correlationID),
		Type:          p.subject.Value,
		Group:         p.groupID.Value,
		GroupSequence: int32(p.groupSequence.Value),
		UserID:        string(p.userID),
		Blank:         p.blanks(),
		Persistent:    h.durable,
		Priority:      min(priority, message.MaxPriority),
		Timestamp:     p.creationTime,
		Expiration:    p.expiryTime,
		Body:          message.Body{Kind: bodyKind(payload, &s, &p, notes.kind), Encoding: message.AMQP},
	}
	if target.IsZero() {
		m.Destination = ParseAddress(p.to, notes.to)
	}
	if m.Expiration == 0 && h.ttl > 0 {
		m.Expiration = time.Now().UnixMilli() + int64(h.ttl)
	}
	if s.bodyCode != 0 {
		m.Body.Data = s.body.of(payload)
	}
	if m.Properties = f.d.envelopeProperties(s.application, &p, notes.delay); f.d.err != nil {
		return nil, Mark{}, f.d.err
	}
	annotations := s.annotations.of(payload)
	if notes.markEntries > 0 {
		if notes.markEntries != 2 || notes.source == "" || !notes.sequence.Set {
			return nil, Mark{}, Errorf(InvalidField, "%s must be a string that is not empty, and come with %s, a long that is not negative",
				annotationSource, annotationSequence)
		}
		annotations = f.d.withoutMark(s.annotations, notes.entries)
	}
	m.Native = encodeNative(m, priority, p.expiryTime, annotations, &s, payload)
	return m, Mark{notes.source, notes.sequence.Value}, nil
}

// Mark is a sender's name and its number for a message, by which a resend is known.
// Source is empty if the message has none.
type Mark struct {
	Source   string
	Sequence int64
}

// withoutMark returns a section of so many annotations, less the two of a Mark.
func (d *decoder) withoutMark(annotations span, entries int) []byte {
	if entries == 2 {
		return nil
	}
	var e encoder
	e.descriptor(codeAnnotations)
	start := e.begin()
	e.end(start, typeMap, 2*e.copyAnnotations(d, annotations, annotationSource, annotationSequence))
	return e.buf
}

func (p *properties) blanks() (blank message.Headers) {
	if p.correlationID == "" {
		blank |= message.HeaderCorrelationID
	}
	if p.subject == Some("") {
		blank |= message.HeaderType
	}
	if p.groupID == Some("") {
		blank |= message.HeaderGroup
	}
	if p.userID != nil && len(p.userID) == 0 {
		blank |= message.HeaderUserID
	}
	return blank
}

// annotated is what a message's annotations tell the envelope.
type annotated struct {
	kind        Optional[message.BodyKind]
	to, replyTo message.Kind
	delay       int64
	source      string
	sequence    Optional[int64]
	// entries counts the annotations, and markEntries those that belong to a Mark.
	entries, markEntries int
}

func (d *decoder) annotations(s span) annotated {
	notes := annotated{to: message.Queue, replyTo: message.Queue}
	if !d.open(s) {
		return notes
	}
	count, outer := d.enterMap(d.code())
	for ; count > 0 && d.err == nil; count-- {
		key, code := d.annotationKey(), d.code()
		if notes.entries++; string(key) == annotationSource || string(key) == annotationSequence {
			notes.markEntries++
		}
		if string(key) == annotationSource && families[code] == typeString {
			notes.source = d.text(code)
			continue
		}
		n, ok := d.natural(code)
		if !ok {
			continue
		}
		switch string(key) {
		case annotationType:
			if n < int64(len(jmsTypes)) {
				notes.kind = Some(jmsTypes[n])
			}
		case annotationTo:
			notes.to = annotatedKind(n)
		case annotationReplyTo:
			notes.replyTo = annotatedKind(n)
		case annotationTime:
			notes.delay = max(notes.delay, n-time.Now().UnixMilli())
		case annotationDelay:
			notes.delay = max(notes.delay, n)
		case annotationSequence:
			notes.sequence = Some(n)
		}
	}
	d.leave(outer)
	return notes
}

// annotationKey returns nil for a key that is a number.
func (d *decoder) annotationKey() []byte {
	code := d.code()
	if families[code] == typeSymbol || families[code] == typeString {
		return d.view(code)
	}
	d.skip(code)
	return nil
}

// natural reads any value, and reports whether it is a number that is not
// negative. JavaScript clients may send a time as a double.
func (d *decoder) natural(code byte) (n int64, ok bool) {
	switch families[code] {
	case typeByte, typeShort, typeInt, typeLong, typeTimestamp:
		n = d.signed(code)
	case typeUbyte, typeUshort, typeUint, typeUlong:
		n = int64(min(d.bits(code), math.MaxInt64))
	case typeDouble:
		n = int64(min(math.Float64frombits(d.bits(code)), 1<<62))
	default:
		d.skip(code)
		return 0, false
	}
	return n, n >= 0
}

// annotatedKind reads Qpid JMS's number for a kind of destination, which is one less than ours.
func annotatedKind(n int64) message.Kind {
	if n >= int64(message.TempTopic) {
		return message.Queue
	}
	return message.Kind(n + 1)
}

// lifted lists the fields that JMS has no header for, and that become properties.
func (p *properties) lifted() [3]struct{ name, text string } {
	contentType := p.contentType
	if contentType == contentBytes || contentType == contentObject {
		contentType = "" // the body's kind says it
	}
	return [...]struct{ name, text string }{
		{propertyContentType, string(contentType)},
		{propertyContentEncoding, string(p.contentEncoding)},
		{propertyReplyToGroup, p.replyToGroupID},
	}
}

func (d *decoder) envelopeProperties(application span, p *properties, delay int64) message.Properties {
	all, size := make(message.Map, 0, 16), application.end-application.start
	if d.open(application) {
		count, outer := d.enterMap(d.code())
		for ; count > 0 && d.err == nil; count-- {
			all = append(all, message.Field{Name: d.text(d.code()), Value: toJMS(d.value(d.code()), 0)})
		}
		if d.leave(outer); d.err != nil {
			d.err.Description = "application-properties: " + d.err.Description
		}
	}
	for _, field := range p.lifted() {
		if _, taken := all.Get(field.name); field.text != "" && !taken {
			all, size = append(all, message.Field{Name: field.name, Value: field.text}), size+len(field.name)+len(field.text)
		}
	}
	if _, taken := all.Get(propertyDelay); delay > 0 && !taken {
		all = append(all, message.Field{Name: propertyDelay, Value: delay})
	}
	if len(all) == 0 || d.err != nil {
		return nil
	}
	encoded, err := message.AppendMap(make([]byte, 0, size+8*len(all)), all)
	if err != nil {
		d.fail("application-properties: %v", err)
	}
	return encoded
}
