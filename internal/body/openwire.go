package body

import (
	"bytes"
	"compress/zlib"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/weirmq/weir/internal/message"
)

// MaxInflated is the most bytes that a compressed body may hold.
const MaxInflated = 100 << 20

// lengthSize is the size of the int32 before text and before compressed bytes.
const lengthSize = 4

var (
	errNoLength = errors.New("the body ends within its length")
	errTooLarge = fmt.Errorf("it inflates to more than the limit of %d MiB", MaxInflated>>20)
)

// plainFromOpenWire has only text and compression to undo: maps, streams, bytes
// and objects are laid out alike in both encodings.
func plainFromOpenWire(b message.Body) (message.Body, error) {
	data := b.Data
	var err error
	if b.Compressed && len(data) > 0 {
		if data, err = inflate(b); err != nil {
			return message.Body{}, fmt.Errorf("compressed body: %w", err)
		}
	}
	if b.Kind == message.TextBody {
		if data, err = readText(data); err != nil {
			return message.Body{}, fmt.Errorf("text body: %w", err)
		}
	}
	return message.Body{Kind: b.Kind, Data: data}, nil
}

func openWireFromPlain(b message.Body) message.Body {
	b.Encoding = message.OpenWire
	switch {
	case b.Kind == message.AdvisoryBody:
		b.Data = nil
	case b.Kind == message.TextBody && b.Data != nil:
		b.Data = message.AppendJavaText(make([]byte, lengthSize, lengthSize+len(b.Data)), string(b.Data))
		binary.BigEndian.PutUint32(b.Data, uint32(len(b.Data)-lengthSize))
	}
	return b
}

func cutLength(data []byte) (length int, rest []byte, err error) {
	if len(data) < lengthSize {
		return 0, nil, errNoLength
	}
	return int(int32(binary.BigEndian.Uint32(data))), data[lengthSize:], nil
}

// readText returns nil for null text, which is no content or a negative length.
func readText(data []byte) ([]byte, error) {
	if len(data) == 0 {
		return nil, nil
	}
	length, text, err := cutLength(data)
	if err != nil || length < 0 {
		return nil, err
	}
	if length > len(text) {
		return nil, fmt.Errorf("a length of %d exceeds the %d bytes left", length, len(text))
	}
	return message.FromJavaText(text[:length:length]), nil
}

func inflate(b message.Body) ([]byte, error) {
	deflated, limit := b.Data, MaxInflated+1
	if b.Kind == message.BytesBody {
		length, rest, err := cutLength(deflated)
		if err != nil {
			return nil, err
		}
		if length > MaxInflated {
			return nil, errTooLarge
		}
		// The Java client deflates its whole buffer, so padding follows the stated length.
		deflated, limit = rest, length
	}
	inflater, err := zlib.NewReader(bytes.NewReader(deflated))
	if err != nil {
		return nil, err
	}
	data, err := io.ReadAll(io.LimitReader(inflater, int64(limit)))
	if len(data) > MaxInflated {
		return nil, errTooLarge
	}
	if err == nil && b.Kind == message.BytesBody && len(data) != limit {
		return nil, fmt.Errorf("it holds %d bytes, and not the %d stated", len(data), limit)
	}
	return data, err
}
