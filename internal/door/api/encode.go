package api

import (
	"bytes"
	"encoding/base64"
	"strconv"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/weirmq/weir/internal/body"
	"github.com/weirmq/weir/internal/door/api/schema"
	"github.com/weirmq/weir/internal/message"
)

// shown is a message, and what a receive or a browse knows of it.
type shown struct {
	*message.Message
	attempts int
	// receiver and tag make the lease.
	receiver string
	tag      uint64
	state    string
	due      time.Time
	repeats  int64
}

// appendMessages writes a schema.Messages.
func appendMessages(dst []byte, messages []shown, next string, exact bool) []byte {
	dst = append(dst, `{"messages":[`...)
	for i := range messages {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = appendMessage(dst, &messages[i], exact)
	}
	return append(appendText(append(dst, ']'), "next", next), '}')
}

// appendMessage writes a schema.Message on one line. It never fails: a message that
// cannot be read says so, and does not hold up the others.
func appendMessage(dst []byte, m *shown, exact bool) []byte {
	dst = appendID(append(dst, `{"id":`...), m.ID)
	dst = appendBody(dst, m.Body, exact)
	dst = body.AppendJSONString(appendName(dst, "type"), m.Type)
	fields, _ := m.Properties.Fields() // the broker checked them
	dst = appendTyped(dst, "properties", "property_types", fields)
	dst = appendText(dst, "correlation_id", m.CorrelationID)
	dst = appendDestination(dst, "reply_to", m.ReplyTo)
	dst = appendText(dst, "group", m.Group)
	if m.GroupSequence != 0 {
		dst = appendNumber(dst, "group_sequence", int64(m.GroupSequence))
	}
	dst = appendDestination(dst, "destination", m.Destination)
	dst = appendDestination(dst, "original_destination", m.OriginalDestination)
	dst = body.AppendJSONString(appendName(dst, "message_id"), m.Label.String())
	if m.CausedBy != 0 {
		dst = appendID(appendName(dst, "caused_by"), m.CausedBy)
	}
	dst = strconv.AppendBool(appendName(dst, "persistent"), m.Persistent)
	dst = appendNumber(dst, "priority", int64(m.Priority))
	dst = appendNumber(dst, "attempts", int64(m.attempts))
	dst = appendTime(dst, "enqueued_at", m.EnqueuedAt)
	if m.Expiration > 0 {
		dst = appendTime(dst, "expires_at", m.Expiration)
	}
	if m.receiver != "" {
		dst = append(appendLease(append(appendName(dst, "lease"), '"'), m.receiver, m.tag), '"')
	}
	dst = appendText(dst, "state", m.state)
	if !m.due.IsZero() {
		dst = appendTime(dst, "due_at", m.due.UnixMilli())
	}
	if m.repeats != 0 {
		dst = appendNumber(dst, "repeats", m.repeats)
	}
	return append(dst, '}')
}

var kindNames = map[message.BodyKind]string{
	message.TextBody: schema.KindText, message.BytesBody: schema.KindBytes, message.ObjectBody: schema.KindObject,
	message.MapBody: schema.KindMap, message.StreamBody: schema.KindStream,
}

func appendBody(dst []byte, stored message.Body, exact bool) []byte {
	plain, err := body.ToPlain(stored)
	if err == nil && plain.Kind == message.TextBody && plain.Data != nil {
		return appendTextBody(dst, plain.Data, exact)
	}
	var value any
	if err == nil {
		value, err = body.Decode(plain)
	}
	kind, hasContent := kindNames[plain.Kind]
	if err != nil || !hasContent {
		kind = schema.KindNone
	}
	dst = appendText(dst, "kind", kind)
	if err != nil {
		return appendRaw(appendText(append(dst, `,"body":null`...), "body_error", err.Error()), stored.Data)
	}
	if kind == schema.KindMap || kind == schema.KindStream {
		return appendTyped(dst, "body", "body_types", value)
	}
	return body.AppendJSON(appendName(dst, "body"), value)
}

func appendTextBody(dst, text []byte, exact bool) []byte {
	if !exact && isJSON(text) {
		dst = append(append(dst, `,"kind":"json","body":`...), text...)
		// In JSON a line break is only ever spacing, and it would end a server-sent event's line.
		for _, lineBreak := range []byte("\r\n") {
			for rest := dst[len(dst)-len(text):]; ; {
				i := bytes.IndexByte(rest, lineBreak)
				if i < 0 {
					break
				}
				rest[i], rest = ' ', rest[i+1:]
			}
		}
		return dst
	}
	dst, notUTF8 := jsontext.AppendQuote(append(dst, `,"kind":"text","body":`...), text)
	if notUTF8 != nil {
		return appendRaw(dst, text)
	}
	return dst
}

// isJSON is strict, and bounds nesting, so that no body can make a client's parser
// refuse the whole response.
func isJSON(text []byte) bool {
	if !jsontext.Value(text).IsValid() {
		return false
	}
	if bytes.Count(text, []byte("["))+bytes.Count(text, []byte("{")) <= message.MaxDepth {
		return true
	}
	for tokens := jsontext.NewDecoder(bytes.NewBuffer(text)); tokens.StackDepth() <= message.MaxDepth; {
		if _, err := tokens.ReadToken(); err != nil {
			return true
		}
	}
	return false
}

func appendTyped(dst []byte, name, typesName string, value any) []byte {
	dst = body.AppendJSON(appendName(dst, name), value)
	if types := typesOf(value); types != nil {
		dst = body.AppendJSON(appendName(dst, typesName), types)
	}
	return dst
}

func appendName(dst []byte, name string) []byte {
	return append(append(append(dst, `,"`...), name...), `":`...)
}

// appendText leaves out an empty one.
func appendText(dst []byte, name, text string) []byte {
	if text == "" {
		return dst
	}
	return body.AppendJSONString(appendName(dst, name), text)
}

func appendDestination(dst []byte, name string, d message.Destination) []byte {
	if d.IsZero() {
		return dst
	}
	return appendText(dst, name, d.String())
}

func appendRaw(dst, data []byte) []byte {
	return append(base64.StdEncoding.AppendEncode(append(dst, `,"raw":"`...), data), '"')
}

func appendID(dst []byte, id uint64) []byte {
	return append(strconv.AppendUint(append(dst, '"'), id, 10), '"')
}

func appendNumber(dst []byte, name string, n int64) []byte {
	return strconv.AppendInt(appendName(dst, name), n, 10)
}

// lastTime is the end of the year 9999, after which RFC 3339 has no form.
const lastTime = 253_402_300_799_999

func appendTime(dst []byte, name string, unixMilli int64) []byte {
	at := time.UnixMilli(min(unixMilli, lastTime)).UTC()
	return append(at.AppendFormat(append(appendName(dst, name), '"'), time.RFC3339Nano), '"')
}
