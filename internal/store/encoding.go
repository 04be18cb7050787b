package store

import (
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/weirmq/weir/internal/message"
)

// A stored message is
//
//	uint32 length | header | properties | native | body
//
// The header is the flags and fields that AppendMessage lists: numbers as
// varints, and text as a varint length and UTF-8. It ends with the lengths of
// the properties and of native.
const (
	flagPersistent = 1 << iota
	flagCompressed
	flagNullBody
)

// AppendMessage appends the stored form of m.
func AppendMessage(dst []byte, m *message.Message) []byte {
	start := len(dst)
	w := Writer(append(dst, 0, 0, 0, 0))
	w.Uint(flag(m.Persistent, flagPersistent) | flag(m.Body.Compressed, flagCompressed) | flag(m.Body.Data == nil, flagNullBody))
	for _, n := range [...]uint64{
		m.ID, m.CausedBy, m.Transaction, uint64(m.Priority), uint64(m.Blank), uint64(m.Body.Kind), uint64(m.Body.Encoding),
		uint64(m.Destination.Kind), uint64(m.ReplyTo.Kind), uint64(m.OriginalDestination.Kind),
	} {
		w.Uint(n)
	}
	w.Int(int64(m.GroupSequence))
	for _, n := range signedFields(m) {
		w.Int(*n)
	}
	for _, text := range textFields(m) {
		w.Text(*text)
	}
	w.Uint(uint64(len(m.Properties)))
	w.Uint(uint64(len(m.Native)))
	binary.BigEndian.PutUint32(w[start:], uint32(len(w)-start-4))
	return append(append(append(w, m.Properties...), m.Native...), m.Body.Data...)
}

// DecodeMessage reads what AppendMessage wrote. The result shares no memory with data.
func DecodeMessage(data []byte) (*message.Message, error) {
	if len(data) < 4 || uint64(binary.BigEndian.Uint32(data)) > uint64(len(data)-4) {
		return nil, fmt.Errorf("%w: a message's header is cut short", ErrDamaged)
	}
	end := 4 + int(binary.BigEndian.Uint32(data))
	r, rest := NewReader(data[4:end]), slices.Clone(data[end:])
	flags := r.Uint()
	m := &message.Message{
		Persistent: flags&flagPersistent != 0,
		ID:         r.Uint(), CausedBy: r.Uint(), Transaction: r.Uint(), Priority: uint8(r.Uint()), Blank: message.Headers(r.Uint()),
		Body: message.Body{Kind: message.BodyKind(r.Uint()), Encoding: message.Encoding(r.Uint()), Compressed: flags&flagCompressed != 0},
	}
	m.Destination.Kind, m.ReplyTo.Kind, m.OriginalDestination.Kind = message.Kind(r.Uint()), message.Kind(r.Uint()), message.Kind(r.Uint())
	m.GroupSequence = int32(r.Int())
	for _, n := range signedFields(m) {
		*n = r.Int()
	}
	for _, text := range textFields(m) {
		*text = r.Text()
	}
	for _, part := range [...]*[]byte{(*[]byte)(&m.Properties), &m.Native} {
		if n := r.Uint(); n > uint64(len(rest)) {
			return nil, fmt.Errorf("%w: message %d is cut short", ErrDamaged, m.ID)
		} else if n > 0 {
			*part, rest = rest[:n:n], rest[n:]
		}
	}
	if flags&flagNullBody == 0 {
		m.Body.Data = rest
	}
	if m.Priority > message.MaxPriority {
		return nil, fmt.Errorf("%w: message %d has priority %d", ErrDamaged, m.ID, m.Priority)
	}
	return m, r.Err()
}

func signedFields(m *message.Message) [6]*int64 {
	return [...]*int64{&m.EnqueuedAt, &m.Timestamp, &m.Expiration, &m.Label.Producer.Session, &m.Label.Producer.Number, &m.Label.Sequence}
}

func textFields(m *message.Message) [11]*string {
	return [...]*string{
		&m.Destination.Name, &m.ReplyTo.Name, &m.OriginalDestination.Name, &m.Label.Text, &m.Label.Producer.Connection,
		&m.CorrelationID, &m.Type, &m.Group, &m.UserID, &m.Sender.User, &m.Sender.Agent,
	}
}

func flag(set bool, bit uint64) uint64 {
	if set {
		return bit
	}
	return 0
}

// Writer appends the fields of a stored value.
type Writer []byte

// Uint appends a varint.
func (w *Writer) Uint(n uint64) { *w = binary.AppendUvarint(*w, n) }

// Int appends a zigzag varint.
func (w *Writer) Int(n int64) { *w = binary.AppendVarint(*w, n) }

// Text appends a length and the bytes.
func (w *Writer) Text(text string) { *w = append(binary.AppendUvarint(*w, uint64(len(text))), text...) }

// Reader reads what a Writer wrote. It remembers a failure, and reads zeros from then on.
type Reader struct {
	data []byte
	// copied is data as a string, made on demand so that all texts share one allocation.
	copied string
	at     int
	failed bool
}

// NewReader reads from data, which its results do not share.
func NewReader(data []byte) Reader { return Reader{data: data} }

// Uint reads a varint.
func (r *Reader) Uint() uint64 {
	n, size := binary.Uvarint(r.data[r.at:])
	if size <= 0 {
		r.at, r.failed = len(r.data), true
		return 0
	}
	r.at += size
	return n
}

// Int reads a zigzag varint.
func (r *Reader) Int() int64 {
	n := r.Uint()
	return int64(n>>1) ^ -int64(n&1)
}

// Text reads a length and that many bytes.
func (r *Reader) Text() string {
	n := r.Uint()
	if n > uint64(len(r.data)-r.at) {
		r.at, r.failed = len(r.data), true
		return ""
	}
	if n == 0 {
		return ""
	}
	if r.copied == "" {
		r.copied = string(r.data)
	}
	r.at += int(n)
	return r.copied[r.at-int(n) : r.at]
}

// More reports whether any bytes are left.
func (r *Reader) More() bool { return r.at < len(r.data) }

// Err reports a value that ended before its fields did.
func (r *Reader) Err() error {
	if r.failed {
		return fmt.Errorf("%w: a stored value is cut short", ErrDamaged)
	}
	return nil
}
