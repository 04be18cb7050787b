package body

import (
	"fmt"

	"github.com/weirmq/weir/internal/codec/amqp"
	"github.com/weirmq/weir/internal/message"
)

// ToAMQP returns b as the body sections of an AMQP message. Text that is not
// UTF-8 becomes bytes, and the kinds that have no content of their own become NoBody.
func ToAMQP(b message.Body) (message.Body, error) {
	if b.Encoding == message.AMQP {
		return b, nil
	}
	plain, err := ToPlain(b)
	if err != nil {
		return message.Body{}, err
	}
	switch plain.Kind {
	case message.TextBody, message.BytesBody, message.ObjectBody:
		return amqp.BytesBody(plain.Kind, plain.Data), nil
	case message.MapBody, message.StreamBody:
		content, err := decodePlain(plain)
		if err != nil {
			return message.Body{}, err
		}
		return amqp.ValueBody(plain.Kind, content)
	default:
		return amqp.BytesBody(message.NoBody, nil), nil
	}
}

func plainFromAMQP(b message.Body) (message.Body, error) {
	if b.Kind != message.MapBody && b.Kind != message.StreamBody {
		data, err := amqp.BodyBytes(b.Data)
		if err != nil {
			return message.Body{}, fmt.Errorf("AMQP body: %w", err)
		}
		return message.Body{Kind: b.Kind, Data: data}, nil
	}
	content, err := amqp.BodyValue(b.Data)
	if err != nil {
		return message.Body{}, fmt.Errorf("AMQP body: %w", err)
	}
	switch content := content.(type) {
	case message.Map:
		return Map(content)
	case []any:
		return Stream(content)
	default:
		return message.Body{Kind: b.Kind}, nil
	}
}
