// Package openwire turns OpenWire frames into commands and back, for versions 9
// to 12. It knows only the form that Options.Info negotiates: loose encoding
// with a size prefix, and no marshalling cache or stack traces.
//
//	frame = int32 size of the rest, type byte, fields
//
// Fields have no tags. Each type lists its own once, in a fields method that
// serves for both reading and writing. A zero id, destination or exception and
// an empty string stand for Java's null.
package openwire

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
)

// The versions of the protocol that the package speaks.
const (
	MinVersion = 9
	MaxVersion = 12
)

// PrefixSize is the length of the size that comes before each frame.
const PrefixSize = 4

// Decoder reads the frames of one connection. It is not safe for concurrent use.
type Decoder struct {
	// Version is the negotiated version. Zero means MaxVersion.
	Version int

	coder       coder
	message     Message
	dispatch    MessageDispatch
	ack         MessageAck
	response    Response
	transaction TransactionInfo
}

// Decode reads a frame without its size prefix, and keeps no reference to it.
// A *Message, *MessageDispatch, *MessageAck, *Response or *TransactionInfo is
// valid until the next call; a copy of the struct, and its Envelope, stay valid.
func (d *Decoder) Decode(frame []byte) (Command, error) {
	if len(frame) == 0 {
		return nil, errors.New("cannot decode an empty OpenWire frame")
	}
	code := typeCode(frame[0])
	command := d.blank(code)
	if command == nil {
		return nil, fmt.Errorf("cannot decode OpenWire %v: it is not a supported command", code)
	}
	c := &d.coder
	c.start(frame, d.Version)
	c.reading, c.pos = true, 1
	c.command(code, command)
	c.end()
	c.buf = nil
	if c.err != nil {
		return nil, fmt.Errorf("cannot decode OpenWire %v: %w", code, c.err)
	}
	return command, nil
}

// blank returns a zeroed command of the given type, or nil if there is none.
func (d *Decoder) blank(code typeCode) Command {
	// An idle connection must not pin the last message it carried.
	d.message.Envelope, d.dispatch.Message.Envelope = nil, nil
	switch {
	case code.isMessage():
		return zeroed(&d.message)
	case code == typeMessageDispatch:
		return zeroed(&d.dispatch)
	case code == typeMessageAck:
		return zeroed(&d.ack)
	case code == typeResponse:
		return zeroed(&d.response)
	case code == typeTransactionInfo:
		return zeroed(&d.transaction)
	}
	return code.newCommand()
}

func zeroed[T any](value *T) *T {
	var zero T
	*value = zero
	return value
}

// Encoder writes the frames of one connection. It is not safe for concurrent use.
type Encoder struct {
	// Version is the negotiated version. Zero means MaxVersion.
	Version int

	coder coder
}

// Append appends the command's frame, size prefix included, or returns dst as it
// was and an error. It only reads the command. The command escapes to the heap,
// so a caller that wants no allocation reuses one struct.
func (e *Encoder) Append(dst []byte, command Command) ([]byte, error) {
	if command == nil {
		return dst, errors.New("cannot encode a nil OpenWire command")
	}
	code := command.code()
	c := &e.coder
	c.start(append(dst, 0, 0, 0, 0, byte(code)), e.Version)
	c.command(code, command)
	size := len(c.buf) - len(dst) - PrefixSize
	if size > math.MaxInt32 {
		c.fail("a frame of %d bytes is longer than the limit of %d", size, math.MaxInt32)
	}
	out := c.buf
	c.buf = nil
	if c.err != nil {
		return dst, fmt.Errorf("cannot encode OpenWire %v: %w", code, c.err)
	}
	binary.BigEndian.PutUint32(out[len(dst):], uint32(size))
	return out, nil
}

func (c *coder) start(buf []byte, version int) {
	c.buf, c.version, c.err = buf, cmp.Or(version, MaxVersion), nil
	if c.version < MinVersion || c.version > MaxVersion {
		c.fail("version %d is not between %d and %d", version, MinVersion, MaxVersion)
	}
}
