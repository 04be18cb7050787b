package stomp

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/weirmq/weir/internal/body"
	"github.com/weirmq/weir/internal/message"
)

const (
	mapAsJSON = "jms-map-json"
	mapAsXML  = "jms-map-xml"
	// maxTransformed bounds the text that is read as a map, which takes many times its size in memory.
	maxTransformed = 16 << 20
)

var (
	jsonHeaders    = []Header{{"content-type", "application/json"}}
	objectHeaders  = []Header{{"content-type", "application/x-java-serialized-object"}}
	mapJSONHeaders = []Header{{"content-type", "application/json"}, {headerTransformation, mapAsJSON}}
	mapXMLHeaders  = []Header{{"content-type", "application/xml"}, {headerTransformation, mapAsXML}}
)

// ContentOf renders a body in any encoding. A map becomes a JSON object, or takes
// XStream's form if the subscriber's transformation header asks for that. A stream
// becomes a JSON array, and a Java object its serialized bytes.
func ContentOf(b message.Body, transformation string) (Content, error) {
	if advisory, ok := b.Advisory(); ok {
		return Content{Data: body.AppendJSON(nil, announcement(&advisory)), Headers: jsonHeaders}, nil
	}
	plain, err := body.ToPlain(b)
	if err != nil {
		return Content{}, err
	}
	switch plain.Kind {
	case message.TextBody, message.BytesBody:
		return Content{Data: plain.Data, Binary: plain.Kind == message.BytesBody}, nil
	case message.ObjectBody:
		return Content{Data: plain.Data, Binary: true, Headers: objectHeaders}, nil
	case message.MapBody:
		value, err := body.Decode(plain)
		if err != nil {
			return Content{}, err
		}
		fields, _ := value.(message.Map) // a null map is an empty one
		return mapContent(fields, transformation)
	case message.StreamBody:
		value, err := body.Decode(plain)
		items, _ := value.([]any)
		return Content{Data: body.AppendJSON(nil, items), Headers: jsonHeaders}, err
	case message.BlobBody:
		return Content{}, errors.New("its body is a reference to a blob")
	default:
		return Content{}, nil
	}
}

func mapContent(fields message.Map, transformation string) (Content, error) {
	switch strings.ToLower(transformation) {
	case mapAsJSON, "jms-json", "jms-object-json":
		return Content{Data: elementOf(fields).json(), Headers: mapJSONHeaders}, nil
	case mapAsXML, "jms-xml", "jms-object-xml":
		data, err := elementOf(fields).xml()
		return Content{Data: data, Headers: mapXMLHeaders}, err
	default:
		return Content{Data: body.AppendJSON(nil, fields), Headers: jsonHeaders}, nil
	}
}

// transform makes text a map, if a transformation header says so. After an error the body is as it was.
func transform(b *message.Body, transformation string) error {
	var read func([]byte) (message.Map, error)
	switch transformation = strings.ToLower(transformation); transformation {
	case mapAsJSON:
		read = mapFromJSON
	case mapAsXML:
		read = mapFromXML
	case "jms-object-json", "jms-object-xml":
		read = func([]byte) (message.Map, error) { return nil, errors.New("the broker makes no Java objects") }
	}
	if read == nil || b.Kind != message.TextBody {
		return nil
	}
	if len(b.Data) > maxTransformed {
		return fmt.Errorf("%s: the text has %d bytes, and the limit is %d", transformation, len(b.Data), maxTransformed)
	}
	fields, unread := read(b.Data)
	transformed, unfit := body.Map(fields)
	if err := cmp.Or(unread, unfit); err != nil {
		return fmt.Errorf("%s: %w", transformation, err)
	}
	*b = transformed
	return nil
}

// announcement names an advisory by the command that ActiveMQ would show.
func announcement(a *message.Advisory) message.Map {
	command, fields := "RemoveInfo", message.Map{}
	add := func(name, value string) {
		if value != "" {
			fields = append(fields, message.Field{Name: name, Value: value})
		}
	}
	member := message.Producer{Connection: a.Connection, Session: a.Session, Number: a.Number}.String()
	switch a.Event {
	case message.DestinationAdded, message.DestinationRemoved:
		command = "DestinationInfo"
		fields = append(fields, message.Field{Name: "operationType", Value: int8(a.Event - message.DestinationAdded)})
	case message.ConsumerAdded:
		command = "ConsumerInfo"
		add("consumerId", member)
	case message.ProducerAdded:
		command = "ProducerInfo"
		add("producerId", member)
	case message.ConnectionAdded:
		command = "ConnectionInfo"
	case message.ConnectionRemoved:
		add("objectId", a.Connection)
	default:
		add("objectId", member)
	}
	add("connectionId", a.Connection)
	add("destination", Names{}.Format(a.Destination))
	add("clientId", a.ClientID)
	add("userName", a.User)
	add("clientIp", a.Address)
	add("selector", a.Selector)
	add("subscriptionName", a.Subscription)
	return message.Map{{Name: command, Value: fields}}
}
