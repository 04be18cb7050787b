package stomp

import (
	"encoding/base64"
	"fmt"
	"strconv"
	"strings"

	"github.com/weirmq/weir/internal/body"
	"github.com/weirmq/weir/internal/message"
)

// Content is a message's body as STOMP carries it.
type Content struct {
	Data []byte
	// Binary marks bytes, as opposed to text, by a content-length header. Text
	// that holds a NUL needs that header too, and then gets amq-msg-type:text.
	Binary bool
	// Headers are written before the properties, and replace those of the same name:
	// a converted body's content-type or transformation, or a SEND's receipt.
	Headers []Header
}

// Delivery is what a MESSAGE says beyond the envelope.
type Delivery struct {
	// Subscription is the id of the SUBSCRIBE, which a 1.0 client may not have given.
	Subscription string
	// Ack is what a 1.2 client will put in its ACK's id header, or "" if none is due.
	Ack string
	// MessageID, unless "", replaces the Label as message-id. Clients before 1.2
	// acknowledge by message-id, and senders' labels need not be distinct.
	MessageID   string
	Redelivered bool
}

// AppendMessage appends a MESSAGE frame. Properties become headers: bytes in
// base64, maps and lists as JSON, and nulls not at all. It fails, leaving dst
// as it was, only if m.Properties is damaged.
func AppendMessage(dst []byte, v Version, m *message.Message, names Names, d Delivery, content Content) ([]byte, error) {
	w := newWriter(dst, v, Message)
	if d.MessageID == "" {
		d.MessageID = m.Label.String()
	}
	w.own(headerMessageID, d.MessageID)
	w.optional(headerSubscription, d.Subscription)
	w.optional(headerAck, d.Ack)
	if d.Redelivered {
		w.own(headerRedelivered, "true")
	}
	w.destination(headerOriginal, m.OriginalDestination, names)
	w.text(headerUserID, m.UserID, m.Blank&message.HeaderUserID)
	return w.message(dst, m, names, content)
}

// AppendSend appends a SEND frame to m.Destination, as AppendMessage would write it.
func AppendSend(dst []byte, v Version, m *message.Message, names Names, content Content) ([]byte, error) {
	w := newWriter(dst, v, Send)
	return w.message(dst, m, names, content)
}

func (w *writer) message(dst []byte, m *message.Message, names Names, content Content) ([]byte, error) {
	properties, err := m.Properties.Fields()
	if err != nil {
		return dst, fmt.Errorf("the message's properties are damaged: %w", err)
	}
	w.destination(headerDestination, m.Destination, names)
	w.number(headerTimestamp, m.Timestamp)
	w.number(headerExpires, m.Expiration)
	w.number(headerPriority, int64(m.Priority))
	if m.Persistent {
		w.own(headerPersistent, "true")
	}
	w.destination(headerReplyTo, m.ReplyTo, names)
	w.text(headerCorrelationID, m.CorrelationID, m.Blank&message.HeaderCorrelationID)
	w.text(headerType, m.Type, m.Blank&message.HeaderType)
	w.text(headerGroup, m.Group, m.Blank&message.HeaderGroup)
	if m.GroupSequence != 0 {
		w.number(headerGroupSequence, int64(m.GroupSequence))
	}
	sizedText := !content.Binary && hasNUL(content.Data)
	if sizedText {
		w.own(headerBodyKind, "text")
	}
	for _, header := range content.Headers {
		w.foreign(header.Name, header.Value)
	}
	extra := Frame{Headers: content.Headers}
	for _, field := range properties {
		if _, replaced := extra.Lookup(field.Name); !replaced && field.Value != nil && !reserved(strings.TrimSpace(field.Name)) {
			w.foreign(field.Name, valueText(field.Value))
		}
	}
	return w.end(content.Data, content.Binary || sizedText), nil
}

func (w *writer) text(name, value string, blank message.Headers) {
	if value != "" || blank != 0 {
		w.own(name, value)
	}
}

func (w *writer) destination(header string, d message.Destination, names Names) {
	if !d.IsZero() {
		prefix, name := names.spell(d)
		w.buf = append(append(append(w.buf, header...), ':'), prefix...)
		w.value(name)
	}
}

func valueText(value any) string {
	switch v := value.(type) {
	case string:
		return v
	case int32:
		return strconv.Itoa(int(v))
	case int64:
		return strconv.FormatInt(v, 10)
	case message.Char:
		return string(rune(v))
	case []byte:
		return base64.StdEncoding.EncodeToString(v)
	case message.Map, []any:
		return string(body.AppendJSON(nil, v))
	}
	return fmt.Sprint(value)
}
