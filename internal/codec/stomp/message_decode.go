package stomp

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/weirmq/weir/internal/message"
)

// The headers that stand for fields of the envelope, or that steer a frame.
const (
	headerDestination   = "destination"
	headerReplyTo       = "reply-to"
	headerOriginal      = "original-destination"
	headerMessageID     = "message-id"
	headerCorrelationID = "correlation-id"
	headerType          = "type"
	headerPersistent    = "persistent"
	headerPriority      = "priority"
	headerExpires       = "expires"
	headerTimestamp     = "timestamp"
	headerGroup         = "JMSXGroupID"
	headerGroupSequence = "JMSXGroupSeq"
	headerUserID        = "JMSXUserID"
	headerBodyKind      = "amq-msg-type"
	headerSubscription  = "subscription"
	headerAck           = "ack"
	headerRedelivered   = "redelivered"

	headerTransformation = "transformation"
)

// reserved reports whether a header is not a property. A property of such a
// name, from another protocol, is not shown: it could pass for the real thing.
func reserved(name string) bool {
	switch name {
	case headerDestination, headerReplyTo, headerOriginal, headerMessageID, headerCorrelationID, headerType,
		headerPersistent, headerPriority, headerExpires, headerTimestamp, headerGroup, headerGroupSequence,
		headerUserID, headerBodyKind, headerSubscription, headerAck, headerRedelivered,
		contentLength, "receipt", "transaction", headerTransformation:
		return true
	}
	return false
}

// DecodeMessage builds the envelope of a SEND or MESSAGE frame. The body is
// f.Body, not copied: bytes if the frame is Sized and text if not, unless
// amq-msg-type says otherwise. Other headers become string properties, but for
// the AMQ_SCHEDULED_ numbers. A transformation header makes text a map. The
// headers receipt and transaction are left to the caller. Only a MESSAGE can set message-id,
// original-destination and JMSXUserID. An error refuses this frame alone.
func DecodeMessage(f *Frame, names Names) (*message.Message, error) {
	m := &message.Message{Priority: message.DefaultPriority, Body: message.Body{Kind: message.TextBody, Data: f.Body}}
	if f.Sized {
		m.Body.Kind = message.BytesBody
	}
	properties, size := make(message.Map, 0, 16), 4
	for i, header := range f.Headers {
		if slices.ContainsFunc(f.Headers[:i], func(earlier Header) bool { return earlier.Name == header.Name }) {
			continue
		}
		var err error
		if reserved(header.Name) {
			err = setField(m, header, names, f.Command == Message)
		} else {
			field := message.Field{Name: header.Name}
			field.Value, err = propertyValue(header)
			properties, size = append(properties, field), size+len(header.Name)+len(header.Value)+12
		}
		if err != nil {
			return nil, fmt.Errorf("header %s: %w", header.Name, err)
		}
	}
	if m.Destination.IsZero() {
		return nil, fmt.Errorf("%s needs the header destination", f.Command)
	}
	if m.Timestamp == 0 {
		m.Timestamp = time.Now().UnixMilli()
	}
	if err := transform(&m.Body, f.Get(headerTransformation)); err != nil {
		// As in ActiveMQ, the text goes on as it is.
		properties = append(properties, message.Field{Name: "transformation-error", Value: err.Error()})
	}
	if len(properties) > 0 {
		var err error
		if m.Properties, err = message.AppendMap(make([]byte, 0, size), properties); err != nil {
			return nil, fmt.Errorf("headers: %w", err)
		}
	}
	return m, nil
}

func setField(m *message.Message, header Header, names Names, fromBroker bool) (err error) {
	text := func(field *string, which message.Headers) {
		if *field = header.Value; header.Value == "" {
			m.Blank |= which
		}
	}
	var n int64
	switch header.Name {
	case headerDestination:
		m.Destination, err = names.Parse(header.Value)
	case headerReplyTo:
		if header.Value != "" {
			m.ReplyTo, err = names.Parse(header.Value)
		}
	case headerCorrelationID:
		text(&m.CorrelationID, message.HeaderCorrelationID)
	case headerType:
		text(&m.Type, message.HeaderType)
	case headerGroup:
		text(&m.Group, message.HeaderGroup)
	case headerGroupSequence:
		n, err = wholeNumber(header.Value, math.MinInt32, math.MaxInt32)
		m.GroupSequence = int32(n)
	case headerPersistent:
		m.Persistent = isTrue(header.Value)
	case headerPriority:
		n, err = wholeNumber(header.Value, math.MinInt64, math.MaxInt64)
		m.Priority = uint8(min(max(n, 0), message.MaxPriority))
	case headerExpires:
		m.Expiration, err = wholeNumber(header.Value, 0, math.MaxInt64)
	case headerTimestamp:
		m.Timestamp, err = wholeNumber(header.Value, 0, math.MaxInt64)
	case headerBodyKind:
		m.Body.Kind, err = bodyKind(header.Value)
	case headerMessageID:
		if fromBroker {
			m.Label.Text = header.Value
		}
	case headerUserID:
		if fromBroker {
			text(&m.UserID, message.HeaderUserID)
		}
	case headerOriginal:
		if fromBroker {
			m.OriginalDestination, err = names.Parse(header.Value)
		}
	}
	return err
}

func bodyKind(text string) (message.BodyKind, error) {
	switch strings.ToLower(strings.TrimSpace(text)) {
	case "text":
		return message.TextBody, nil
	case "bytes":
		return message.BytesBody, nil
	}
	return 0, fmt.Errorf("%.64q is neither text nor bytes", text)
}

func wholeNumber(text string, low, high int64) (int64, error) {
	n, err := strconv.ParseInt(strings.TrimSpace(text), 10, 64)
	if err != nil {
		return 0, fmt.Errorf("%.64q is not a whole number", text)
	}
	if n < low || n > high {
		return 0, fmt.Errorf("%d is not between %d and %d", n, low, high)
	}
	return n, nil
}

// propertyValue gives the scheduling properties the types that JMS senders give them.
func propertyValue(header Header) (any, error) {
	switch header.Name {
	case "AMQ_SCHEDULED_DELAY", "AMQ_SCHEDULED_PERIOD":
		return wholeNumber(header.Value, math.MinInt64, math.MaxInt64)
	case "AMQ_SCHEDULED_REPEAT":
		n, err := wholeNumber(header.Value, math.MinInt32, math.MaxInt32)
		return int32(n), err
	}
	return header.Value, nil
}
