package api

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/weirmq/weir/internal/body"
	"github.com/weirmq/weir/internal/broker"
	"github.com/weirmq/weir/internal/door/api/schema"
	"github.com/weirmq/weir/internal/message"
	"github.com/weirmq/weir/internal/units"
)

// decoder makes the messages of one request.
type decoder struct {
	session *broker.Session
	to      message.Destination
	now     int64
	// A batch often repeats its properties, so the last are kept with their JSON.
	properties             message.Properties
	lastValues, lastTyping []byte
}

func newDecoder(s *broker.Session, to string) *decoder {
	return &decoder{session: s, to: resolve(s, to), now: time.Now().UnixMilli()}
}

// message keeps the memory of out's body.
func (d *decoder) message(out *schema.Outgoing) (_ *message.Message, err error) {
	m := &message.Message{
		Destination: d.to, CorrelationID: out.CorrelationID, Type: out.Type, Group: out.Group, GroupSequence: out.GroupSequence,
		Persistent: out.Persistent == nil || *out.Persistent, Priority: message.DefaultPriority, Timestamp: d.now,
	}
	if out.Destination != "" {
		m.Destination = resolve(d.session, out.Destination)
	}
	if out.ReplyTo != "" {
		m.ReplyTo = resolve(d.session, out.ReplyTo)
	}
	if p := out.Priority; p != nil {
		if *p < 0 || *p > message.MaxPriority {
			return nil, invalid("priority is %d, and must be from 0 to %d", *p, message.MaxPriority)
		}
		m.Priority = uint8(*p)
	}
	if out.TTL != 0 && out.TTL != units.Forever {
		m.Expiration = d.now + milliseconds(out.TTL)
	}
	if m.Properties, err = d.readProperties(out.Properties, out.PropertyTypes); err != nil {
		return nil, invalid("properties: %v", err)
	}
	if out.Delay != 0 {
		m.Properties = m.Properties.With(message.Field{Name: broker.PropertyDelay, Value: milliseconds(out.Delay)})
	}
	if m.Body, err = readBody(&out.Content); err != nil {
		return nil, invalid("body: %v", err)
	}
	return m, nil
}

func milliseconds(d units.Duration) int64 { return max(time.Duration(d).Milliseconds(), 1) }

func isNull(value []byte) bool { return value == nil || string(value) == "null" }

func (d *decoder) readProperties(values, types []byte) (message.Properties, error) {
	if isNull(values) {
		values = []byte("{}")
		if isNull(types) {
			return nil, nil
		}
	}
	if bytes.Equal(values, d.lastValues) && bytes.Equal(types, d.lastTyping) {
		return d.properties, nil
	}
	fields, err := readAs[message.Map](values, types, "an object")
	if err != nil {
		return nil, err
	}
	if d.properties, err = message.NewProperties(fields); err != nil {
		return nil, err
	}
	d.lastValues, d.lastTyping = values, types
	return d.properties, nil
}

func readAs[T any](values, types []byte, shape string) (T, error) {
	value, err := readTyped(values, types)
	typed, ok := value.(T)
	if err == nil && !ok {
		err = errors.New("expected " + shape)
	}
	return typed, err
}

// bodyKinds has the kinds that a message keeps. JSON is text.
var bodyKinds = map[string]message.BodyKind{
	"": message.NoBody, schema.KindNone: message.NoBody, schema.KindText: message.TextBody, schema.KindJSON: message.TextBody,
	schema.KindBytes: message.BytesBody, schema.KindObject: message.ObjectBody, schema.KindMap: message.MapBody, schema.KindStream: message.StreamBody,
}

func readBody(c *schema.Content) (b message.Body, err error) {
	kind, known := bodyKinds[c.Kind]
	switch {
	case !known:
		return b, fmt.Errorf("%.40q is not one of the kinds text, json, bytes, object, map, stream and none", c.Kind)
	case !isNull(c.BodyTypes) && kind != message.MapBody && kind != message.StreamBody:
		return b, errors.New("body_types needs the kind map or stream")
	case c.Kind == schema.KindJSON && c.Body != nil, c.Kind == "" && !isNull(c.Body) && c.Body[0] != '"':
		return message.Body{Kind: message.TextBody, Data: c.Body}, nil
	case isNull(c.Body):
		return message.Body{Kind: kind}, nil
	case c.Kind == schema.KindNone:
		return b, errors.New("the kind none has no body")
	case kind == message.MapBody:
		fields, err := readAs[message.Map](c.Body, c.BodyTypes, "an object, for the kind map")
		if err != nil {
			return b, err
		}
		return body.Map(fields)
	case kind == message.StreamBody:
		items, err := readAs[[]any](c.Body, c.BodyTypes, "an array, for the kind stream")
		if err != nil {
			return b, err
		}
		return body.Stream(items)
	case c.Body[0] != '"':
		return b, fmt.Errorf("expected a string, for the kind %s", c.Kind)
	}
	text := []byte(c.Body[1 : len(c.Body)-1])
	if bytes.IndexByte(text, '\\') >= 0 {
		if text, err = jsontext.AppendUnquote(make([]byte, 0, len(c.Body)), c.Body); err != nil {
			return b, err
		}
	}
	if c.Kind == "" || kind == message.TextBody {
		return message.Body{Kind: message.TextBody, Data: text}, nil
	}
	data, err := base64.StdEncoding.AppendDecode([]byte{}, text)
	return message.Body{Kind: kind, Data: data}, err
}
