package amqp

import (
	"strings"
	"unicode/utf8"

	"github.com/weirmq/weir/internal/message"
)

const (
	contentBytes  Symbol = "application/octet-stream"
	contentObject Symbol = "application/x-java-serialized-object"
)

// serializedNull is Java's serialization of null. Qpid JMS reads an object only from a data section.
const serializedNull = "\xac\xed\x00\x05\x70"

// jmsTypes is indexed by the annotation x-opt-jms-msg-type.
var jmsTypes = [...]message.BodyKind{
	message.NoBody, message.ObjectBody, message.MapBody, message.BytesBody, message.StreamBody, message.TextBody,
}

// bodyKind goes by what the body holds. The sender's annotation only decides what that leaves open.
func bodyKind(payload []byte, s *sections, p *properties, stated Optional[message.BodyKind]) message.BodyKind {
	if s.bodyCode == 0 {
		return stated.Or(message.NoBody)
	}
	d := s.body.content(payload)
	code := d.code()
	for code == typeDescribed {
		d.skip(d.code())
		code = d.code()
	}
	switch families[code] {
	case typeNull:
		return stated.Or(message.TextBody)
	case typeMap:
		return message.MapBody
	case typeList, typeArray:
		return message.StreamBody
	case typeBinary:
		if p.contentType == contentObject {
			return message.ObjectBody
		}
		if stated == Some(message.TextBody) || !stated.Set && s.bodyCode == codeData && p.textual() {
			if content, err := BodyBytes(s.body.of(payload)); err == nil && utf8.Valid(content) {
				return message.TextBody
			}
		}
		return message.BytesBody
	}
	return message.TextBody
}

// textual reports whether the content type and encoding promise text in UTF-8.
func (p *properties) textual() bool {
	if p.contentType == "" || p.contentEncoding != "" && p.contentEncoding != "identity" {
		return false
	}
	media, parameters, _ := strings.Cut(strings.ToLower(string(p.contentType)), ";")
	if _, charset, stated := strings.Cut(parameters, "charset="); stated {
		if charset = strings.TrimPrefix(charset, `"`); !strings.HasPrefix(charset, "utf-8") && !strings.HasPrefix(charset, "us-ascii") {
			return false
		}
	}
	media = strings.TrimSpace(media)
	subtype := media[strings.LastIndexAny(media, "/+")+1:]
	return strings.HasPrefix(media, "text/") || subtype == "json" || subtype == "xml" || subtype == "javascript"
}

// BodyBytes returns the content of the sections of a text, bytes or object
// body, or nil for a null one. It may share their memory. Several data sections
// are joined, and a number or the like is spelled out.
func BodyBytes(body []byte) (content []byte, err error) {
	d := decoder{data: body}
	for d.left() > 0 {
		d.descriptor(d.code())
		var part []byte
		if code := d.code(); code >= typeBinary && code < typeList {
			part = d.view(code)
		} else if value := undescribed(d.value(code)); value != nil {
			part = []byte(valueText(value))
		}
		if content == nil {
			content = part // its capacity ends with it, so append copies
		} else {
			content = append(content, part...)
		}
	}
	return content, d.failure()
}

func undescribed(value any) any {
	if described, ok := value.(Described); ok {
		return undescribed(described.Value)
	}
	return value
}

// BodyValue returns the content of the sections of a map or stream body, as a
// message.Map or []any of the message package's typed values, or nil for a null one.
// An unsigned number becomes the next wider signed one, a timestamp its
// milliseconds, and what JMS has no type for, such as a UUID, becomes text.
func BodyValue(body []byte) (any, error) {
	d := decoder{data: body}
	var content any
	for d.left() > 0 {
		d.descriptor(d.code())
		part := d.value(d.code())
		if earlier, ok := content.([]any); ok {
			more, _ := part.([]any)
			earlier = append(earlier, more...)
			part = earlier
		}
		content = part
	}
	if d.err != nil {
		return nil, d.err
	}
	return toJMS(content, 0), nil
}

// BytesBody encodes a body of text, bytes or a serialized object; nil is a null
// body. Text that is not UTF-8 becomes bytes, since no client could read it as a string.
func BytesBody(kind message.BodyKind, content []byte) message.Body {
	if kind == message.TextBody && !utf8.Valid(content) {
		kind = message.BytesBody
	}
	if kind == message.ObjectBody && content == nil {
		content = []byte(serializedNull)
	}
	e := encoder{buf: make([]byte, 0, len(content)+8)}
	switch {
	case kind == message.NoBody, content == nil && kind != message.BytesBody:
		e.descriptor(codeValue)
		e.bits(typeNull, 0)
	case kind == message.TextBody:
		e.descriptor(codeValue)
		sized(&e, typeString, content)
	default:
		e.descriptor(codeData)
		sized(&e, typeBinary, content)
	}
	return message.Body{Kind: kind, Encoding: message.AMQP, Data: e.buf}
}

// ValueBody encodes a map body from a message.Map, or a stream body from a []any.
func ValueBody(kind message.BodyKind, content any) (message.Body, error) {
	var e encoder
	e.descriptor(codeValue)
	e.value(fromJMS(content))
	return message.Body{Kind: kind, Encoding: message.AMQP, Data: e.buf}, e.err
}
