package amqp

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
)

// Protocol is the layer that a protocol header announces.
type Protocol byte

// The layers.
const (
	ProtocolAMQP Protocol = 0
	ProtocolTLS  Protocol = 2
	ProtocolSASL Protocol = 3
)

// ErrProtocol is a header of another protocol or version. A server answers it
// with a header of its own, and hangs up.
var ErrProtocol = errors.New("not an AMQP 1.0 protocol header")

// AppendProtocol appends a protocol header.
func AppendProtocol(dst []byte, p Protocol) []byte {
	return append(dst, 'A', 'M', 'Q', 'P', byte(p), 1, 0, 0)
}

// ReadProtocol reads a protocol header.
func ReadProtocol(in io.Reader) (Protocol, error) {
	var header [8]byte
	if _, err := io.ReadFull(in, header[:]); err != nil {
		return 0, err
	}
	p := Protocol(header[4])
	if p != ProtocolAMQP && p != ProtocolTLS && p != ProtocolSASL || !slices.Equal(header[:], AppendProtocol(nil, p)) {
		return 0, fmt.Errorf("%w: %q", ErrProtocol, header)
	}
	return p, nil
}

// MinFrameSize is the frame size that every peer must accept.
const MinFrameSize = 512

// A frame starts with its size (4 bytes), the offset of its body in words (1), its type (1) and its channel (2).
const (
	frameHead = 8
	frameAMQP = 0
	frameSASL = 1
)

// Frame is one decoded frame.
type Frame struct {
	Channel uint16
	// Body is nil in the empty frame that keeps a connection alive.
	Body Composite
	// Payload is the part of a message that follows a Transfer.
	Payload []byte
}

// Reader reads frames, both SASL and AMQP. It holds no bytes of its own
// between frames, so ReadProtocol may be called on its source in between.
type Reader struct {
	// MaxFrameSize is the largest frame accepted. It may be changed between frames.
	MaxFrameSize uint32

	in *bufio.Reader
	// large holds a frame that does not fit in's buffer.
	large       []byte
	fields      fields
	transfer    Transfer
	disposition Disposition
	flow        Flow
}

// NewReader returns a Reader that refuses frames above maxFrameSize.
func NewReader(in *bufio.Reader, maxFrameSize uint32) *Reader {
	return &Reader{in: in, MaxFrameSize: maxFrameSize}
}

// Read returns the next frame, or io.EOF if the input ends between frames.
// After any other error the Reader is of no further use.
//
// The Payload, a *Transfer with its DeliveryTag, a *Disposition and a *Flow are
// valid only until the source is next read or peeked at. All else may be kept,
// delivery states included.
func (r *Reader) Read() (Frame, error) {
	head, err := r.in.Peek(frameHead)
	if err != nil {
		if len(head) > 0 {
			err = truncated(err)
		}
		return Frame{}, err
	}
	size, offset, frameType := binary.BigEndian.Uint32(head), 4*uint32(head[4]), head[5]
	frame := Frame{Channel: binary.BigEndian.Uint16(head[6:])}
	switch {
	case size > r.MaxFrameSize || int(size) < 0:
		return Frame{}, Errorf(FramingError, "a frame of %d bytes is above the limit of %d", size, r.MaxFrameSize)
	case offset < frameHead || offset > size:
		return Frame{}, Errorf(FramingError, "a frame of %d bytes cannot have its body at byte %d", size, offset)
	case frameType > frameSASL:
		return Frame{}, Errorf(FramingError, "unknown frame type %d", frameType)
	}
	data, err := r.take(int(size))
	if err != nil {
		return Frame{}, truncated(err)
	}
	if offset < size {
		frame.Body, frame.Payload, err = r.decode(data[offset:], frameType)
	}
	return frame, err
}

func truncated(err error) error {
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}

func (r *Reader) take(size int) ([]byte, error) {
	if size <= r.in.Size() {
		data, err := r.in.Peek(size)
		if err == nil {
			_, err = r.in.Discard(size)
		}
		return data, err
	}
	// The buffer grows as bytes arrive, not by what the frame claims.
	for r.large = r.large[:0]; len(r.large) < size; {
		have := len(r.large)
		r.large = slices.Grow(r.large, min(size-have, max(have, r.in.Size())))
		r.large = r.large[:min(size, cap(r.large))]
		if _, err := io.ReadFull(r.in, r.large[have:]); err != nil {
			return nil, err
		}
	}
	return r.large, nil
}

func (r *Reader) decode(data []byte, frameType byte) (body Composite, payload []byte, err error) {
	f := &r.fields
	f.d = decoder{data: data, borrowed: true}
	code := f.d.descriptor(f.d.code())
	if want, ok := frameTypeOf(code); !ok || want != frameType {
		f.d.fail("descriptor %#x does not start a frame of type %d", code, frameType)
		return nil, nil, f.d.err
	}
	switch code {
	case codeTransfer:
		r.transfer, body = Transfer{}, &r.transfer
	case codeDisposition:
		r.disposition, body = Disposition{}, &r.disposition
	case codeFlow:
		r.flow, body = Flow{}, &r.flow
	default:
		body = descriptors[code].make()
	}
	if body = f.readInto(body); body != nil && code == codeTransfer {
		payload = data[f.d.at:len(data):len(data)]
	}
	return body, payload, f.d.failure()
}

func frameTypeOf(code uint64) (frameType byte, ok bool) {
	if code >= codeSASLMechanisms && code <= codeSASLOutcome {
		return frameSASL, true
	}
	return frameAMQP, code >= codeOpen && code <= codeClose
}

// AppendFrame appends a SASL or AMQP frame, or for a nil body the empty frame.
// It fails, leaving dst as it was, only if a Map holds what AppendValue refuses.
func AppendFrame(dst []byte, channel uint16, body Composite) ([]byte, error) {
	out := append(dst, 0, 0, 0, 0, frameHead/4, frameAMQP, byte(channel>>8), byte(channel)) //nolint:gocritic // dst is the result on failure
	if body != nil {
		out[len(dst)+5], _ = frameTypeOf(body.code())
		var err error
		if out, err = appendComposite(out, body); err != nil {
			return dst, err
		}
	}
	binary.BigEndian.PutUint32(out[len(dst):], uint32(len(out)-len(dst)))
	return out, nil
}

// AppendTransfer appends one frame with as much of payload as maxFrameSize
// allows, and returns the rest. It sets t.More to whether there is any. The
// caller counts the frame against the session's window, and calls again with
// the same t until nothing is left.
func AppendTransfer(dst []byte, channel uint16, t *Transfer, payload []byte, maxFrameSize uint32) (out, rest []byte, err error) {
	for _, t.More = range [...]bool{false, true} {
		if out, err = AppendFrame(dst, channel, t); err != nil {
			return dst, payload, err
		}
		room := int64(maxFrameSize) - int64(len(out)-len(dst))
		if room >= int64(len(payload)) || t.More && room > 0 {
			n := min(room, int64(len(payload)))
			out = append(out, payload[:n]...)
			binary.BigEndian.PutUint32(out[len(dst):], uint32(len(out)-len(dst)))
			return out, payload[n:], nil
		}
	}
	return dst, payload, Errorf(FrameSizeTooSmall, "a frame of %d bytes has no room for a message", maxFrameSize)
}
