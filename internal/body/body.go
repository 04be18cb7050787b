// Package body converts message bodies between encodings, and to and from
// typed values and JSON. Every conversion passes through message.Plain, so an
// encoding needs one function to Plain and one from it.
//
// A result may share memory with its argument: change neither.
package body

import (
	"fmt"

	"github.com/weirmq/weir/internal/message"
)

// ToPlain returns b in the Plain encoding, without a copy where the bytes are the same.
func ToPlain(b message.Body) (message.Body, error) {
	switch b.Encoding {
	case message.Plain:
		return b, nil
	case message.OpenWire:
		return plainFromOpenWire(b)
	case message.AMQP:
		return plainFromAMQP(b)
	default:
		return message.Body{}, fmt.Errorf("unknown body encoding %d", b.Encoding)
	}
}

// ToOpenWire returns b as the content of an OpenWire message, without a copy
// where the bytes are the same. An advisory has no such content.
func ToOpenWire(b message.Body) (message.Body, error) {
	if b.Encoding == message.OpenWire {
		return b, nil
	}
	plain, err := ToPlain(b)
	if err != nil {
		return message.Body{}, err
	}
	return openWireFromPlain(plain), nil
}

// Decode returns what b holds: a string for text, a []byte for bytes or an
// object, a message.Map for a map and a []any for a stream. It returns nil for
// a null body, and for the kinds that have no content of their own.
func Decode(b message.Body) (any, error) {
	plain, err := ToPlain(b)
	if err != nil {
		return nil, err
	}
	return decodePlain(plain)
}
