package amqp

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/weirmq/weir/internal/message"
)

// AppendMessage appends m for an AMQP consumer. body is m.Body in the AMQP
// encoding, as body.ToAMQP returns it, and deliveryCount is the number of
// earlier failed deliveries. On failure dst is returned as it was.
//
// A message that came in by AMQP keeps its bytes, but for what the broker has
// changed in Properties, Expiration, Destination or OriginalDestination. The
// last is shown as the annotation x-opt-original-destination. The header's ttl
// is the time that is left.
func AppendMessage(dst []byte, m *message.Message, deliveryCount uint32, body message.Body) ([]byte, error) {
	if body.Encoding != message.AMQP {
		return dst, errors.New("the body has not been converted to the AMQP encoding")
	}
	f := fields{writing: true, e: encoder{buf: dst}}
	var sent native
	if m.Body.Encoding != message.AMQP || len(m.Native) == 0 {
		f.writeHeader(m, m.Priority, deliveryCount)
		f.writeForeign(m, body.Kind)
	} else if sent, f.e.err = decodeNative(m.Native); f.e.err == nil {
		if min(sent.priority, message.MaxPriority) != m.Priority {
			sent.priority = m.Priority
		}
		f.writeHeader(m, sent.priority, deliveryCount)
		f.writeNative(m, &sent)
	}
	f.e.buf = append(append(f.e.buf, body.Data...), sent.footer...)
	return f.e.result(dst)
}

func (f *fields) writeHeader(m *message.Message, priority uint8, deliveryCount uint32) {
	h := header{durable: m.Persistent, priority: Some(priority), deliveryCount: deliveryCount}
	if m.Expiration > 0 {
		if left := max(m.Expiration-time.Now().UnixMilli(), 1); left <= math.MaxUint32 {
			h.ttl = uint32(left)
		}
	}
	start := f.beginList(codeHeader)
	h.layout(f)
	f.endList(start)
}

// writeForeign writes the annotations and both kinds of properties from the envelope alone.
func (f *fields) writeForeign(m *message.Message, kind message.BodyKind) {
	f.e.descriptor(codeAnnotations)
	start, count := f.e.begin(), 1
	f.e.annotate(annotationType, max(slices.Index(jmsTypes[:], kind), 0))
	if !m.ReplyTo.IsZero() {
		f.e.annotate(annotationReplyTo, int(m.ReplyTo.Kind)-1)
		count++
	}
	count += f.e.annotateRoute(m)
	f.e.end(start, typeMap, 2*count)

	all := f.e.fieldsOf(m)
	p := properties{
		to: address(m.Destination), replyTo: address(m.ReplyTo),
		subject:    Optional[string]{m.Type, m.Type != "" || m.Blank&message.HeaderType != 0},
		groupID:    Optional[string]{m.Group, m.Group != "" || m.Blank&message.HeaderGroup != 0},
		expiryTime: m.Expiration, creationTime: m.Timestamp,
		groupSequence:   Optional[uint32]{uint32(m.GroupSequence), m.GroupSequence != 0},
		contentType:     symbolProperty(all, propertyContentType),
		contentEncoding: symbolProperty(all, propertyContentEncoding),
		replyToGroupID:  textProperty(all, propertyReplyToGroup),
	}
	if label := m.Label.String(); label != "" {
		p.messageID = parseID(label)
	}
	if m.CorrelationID != "" || m.Blank&message.HeaderCorrelationID != 0 {
		p.correlationID = parseID(m.CorrelationID)
	}
	if m.UserID != "" || m.Blank&message.HeaderUserID != 0 {
		p.userID = []byte(m.UserID)
	}
	if kind == message.ObjectBody {
		p.contentType = contentObject
	}
	f.writeProperties(&p)
	f.e.application(all, nil)
}

func address(d message.Destination) string {
	if d.IsZero() {
		return ""
	}
	return d.String()
}

func textProperty(all message.Map, name string) string {
	value, _ := all.Get(name)
	text, _ := value.(string)
	return text
}

// symbolProperty returns the named property if it is fit to be a symbol.
func symbolProperty(all message.Map, name string) Symbol {
	text := textProperty(all, name)
	for _, r := range text {
		if r > '~' {
			return ""
		}
	}
	return Symbol(text)
}

func (e *encoder) annotate(key string, n int) {
	sized(e, typeSymbol, key)
	e.bits(typeByte, uint64(n))
}

// annotateRoute writes where m is and where it was first sent, and counts the entries.
func (e *encoder) annotateRoute(m *message.Message) (count int) {
	if !m.Destination.IsZero() {
		e.annotate(annotationTo, int(m.Destination.Kind)-1)
		count++
	}
	if !m.OriginalDestination.IsZero() {
		sized(e, typeSymbol, annotationOriginal)
		e.text(typeString, m.OriginalDestination.String())
		count++
	}
	return count
}

func (e *encoder) fieldsOf(m *message.Message) message.Map {
	all, err := m.Properties.Fields()
	if err != nil {
		e.err = fmt.Errorf("the message's properties are damaged: %w", err)
	}
	return all
}

// application writes the application properties. One that still has the value
// it was sent with keeps the AMQP type it was sent with.
func (e *encoder) application(all message.Map, sent map[string]any) {
	if len(all) == 0 {
		return
	}
	e.descriptor(codeApplication)
	start := e.begin()
	for _, field := range all {
		e.text(typeString, field.Name)
		if value, ok := sent[field.Name]; ok && sameJMS(toJMS(value, 0), field.Value) {
			e.value(value)
		} else {
			e.value(fromJMS(field.Value))
		}
	}
	e.end(start, typeMap, 2*len(all))
}

func sameJMS(a, b any) bool {
	first, errFirst := message.AppendStream(nil, []any{a})
	second, errSecond := message.AppendStream(nil, []any{b})
	return errFirst == nil && errSecond == nil && bytes.Equal(first, second)
}

// writeNative copies the sections that were sent, rewriting only those that the envelope contradicts.
func (f *fields) writeNative(m *message.Message, sent *native) {
	moved := sent.destination != hashDestination(m.Destination) || !m.OriginalDestination.IsZero()
	retimed := sent.expiry != 0 && sent.expiry != m.Expiration
	edited := sent.properties != xxhash.Sum64(m.Properties)
	if !moved && !retimed && !edited {
		f.e.buf = append(f.e.buf, sent.head...)
		return
	}
	s, err := splitSections(sent.head)
	old := fields{d: decoder{data: sent.head}}
	p := old.readProperties(s.properties)

	if moved {
		f.e.rerouted(m, &old.d, s.annotations)
		p.to = address(m.Destination)
	} else {
		f.e.buf = append(f.e.buf, s.annotations.of(sent.head)...)
	}
	if retimed {
		p.expiryTime = m.Expiration
	}
	if moved || retimed {
		f.writeProperties(&p)
	} else {
		f.e.buf = append(f.e.buf, s.properties.of(sent.head)...)
	}
	if edited {
		f.e.editedApplication(m, old.d.section(s.application), &p)
	} else {
		f.e.buf = append(f.e.buf, s.application.of(sent.head)...)
	}
	if err = errors.Join(err, old.d.failure()); err != nil {
		f.e.err = fmt.Errorf("the message's AMQP sections are damaged: %w", err)
	}
}

// rerouted copies the annotations that were sent, replacing those that say where the message is.
func (e *encoder) rerouted(m *message.Message, d *decoder, annotations span) {
	e.descriptor(codeAnnotations)
	start := e.begin()
	count := e.annotateRoute(m)
	count += e.copyAnnotations(d, annotations, annotationTo, annotationOriginal)
	e.end(start, typeMap, 2*count)
}

// copyAnnotations copies a section's entries but for those with the keys given, and counts them.
func (e *encoder) copyAnnotations(d *decoder, annotations span, except ...string) (count int) {
	if !d.open(annotations) {
		return 0
	}
	left, outer := d.enterMap(d.code())
	for ; left > 0; left-- {
		from := d.at
		key := d.annotationKey()
		if d.skip(d.code()); d.err == nil && !slices.Contains(except, string(key)) {
			e.buf = append(e.buf, d.data[from:d.at]...)
			count++
		}
	}
	d.leave(outer)
	return count
}

func (e *encoder) editedApplication(m *message.Message, application Map, p *properties) {
	sent := make(map[string]any, len(application))
	for _, entry := range application {
		sent[valueText(entry.Key)] = entry.Value
	}
	all := e.fieldsOf(m)
	for _, lifted := range p.lifted() {
		if _, own := sent[lifted.name]; !own && lifted.text != "" {
			all = slices.DeleteFunc(all, func(f message.Field) bool { return f.Name == lifted.name && f.Value == lifted.text })
		}
	}
	e.application(all, sent)
}
