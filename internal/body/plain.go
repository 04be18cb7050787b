package body

import (
	"fmt"

	"github.com/weirmq/weir/internal/message"
)

// Text returns a Plain text body.
func Text(s string) message.Body { return message.Body{Kind: message.TextBody, Data: []byte(s)} }

// Bytes returns a Plain bytes body, which is null if b is nil.
func Bytes(b []byte) message.Body { return message.Body{Kind: message.BytesBody, Data: b} }

// Map returns a Plain map body. It fails for a value that is not a typed value.
func Map(m message.Map) (message.Body, error) {
	data, err := message.AppendMap(nil, m)
	if err != nil {
		return message.Body{}, fmt.Errorf("map body: %w", err)
	}
	return message.Body{Kind: message.MapBody, Data: data}, nil
}

// Stream returns a Plain stream body. It fails for a value that is not a typed value.
func Stream(v []any) (message.Body, error) {
	data, err := message.AppendStream([]byte{}, v)
	if err != nil {
		return message.Body{}, fmt.Errorf("stream body: %w", err)
	}
	return message.Body{Kind: message.StreamBody, Data: data}, nil
}

func decodePlain(b message.Body) (any, error) {
	if b.Data == nil {
		return nil, nil
	}
	switch b.Kind {
	case message.TextBody:
		return string(b.Data), nil
	case message.BytesBody, message.ObjectBody:
		return b.Data, nil
	case message.MapBody:
		fields, err := message.DecodeMap(b.Data)
		if err != nil {
			return nil, fmt.Errorf("map body: %w", err)
		}
		return fields, nil
	case message.StreamBody:
		values, err := message.DecodeStream(b.Data)
		if err != nil {
			return nil, fmt.Errorf("stream body: %w", err)
		}
		return values, nil
	default:
		return nil, nil
	}
}
