package amqp

import (
	"encoding/binary"
	"errors"

	"github.com/cespare/xxhash/v2"

	"github.com/weirmq/weir/internal/message"
)

// native is the content of Message.Native, which is stored:
//
//	version (1) | priority (1) | properties (8) | destination (8) | expiry (8) | len(head) (4) | head | footer
type native struct {
	// priority is the sender's, which may be above message.MaxPriority.
	priority uint8
	// properties and destination are hashes of the envelope's on arrival. With
	// expiry, they show at little cost whether the broker has changed anything.
	properties, destination uint64
	// expiry is the absolute-expiry-time in head, or 0.
	expiry int64
	// head is the message annotations, properties and application properties, as sent.
	head, footer []byte
}

const (
	nativeVersion = 1
	nativeFixed   = 30
)

func hashDestination(d message.Destination) uint64 {
	return xxhash.Sum64String(d.Name) + uint64(d.Kind)
}

func encodeNative(m *message.Message, priority uint8, expiry int64, annotations []byte, s *sections, payload []byte) []byte {
	properties, application := s.properties.of(payload), s.application.of(payload)
	head, footer, be := len(annotations)+len(properties)+len(application), s.footer.of(payload), binary.BigEndian
	out := append(make([]byte, 0, nativeFixed+head+len(footer)), nativeVersion, priority)
	out = be.AppendUint64(be.AppendUint64(out, xxhash.Sum64(m.Properties)), hashDestination(m.Destination))
	out = be.AppendUint32(be.AppendUint64(out, uint64(expiry)), uint32(head))
	return append(append(append(append(out, annotations...), properties...), application...), footer...)
}

func decodeNative(data []byte) (native, error) {
	be := binary.BigEndian
	if len(data) < nativeFixed || data[0] != nativeVersion || uint64(be.Uint32(data[26:])) > uint64(len(data)-nativeFixed) {
		return native{}, errors.New("the message's AMQP sections are damaged, or of a newer version")
	}
	end := nativeFixed + int(be.Uint32(data[26:]))
	return native{
		priority: data[1], properties: be.Uint64(data[2:]), destination: be.Uint64(data[10:]),
		expiry: int64(be.Uint64(data[18:])), head: data[nativeFixed:end], footer: data[end:],
	}, nil
}
