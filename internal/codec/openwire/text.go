package openwire

import (
	"encoding/binary"
	"math"
	"unicode/utf8"

	"github.com/weirmq/weir/internal/message"
)

// string moves a string for which empty and null mean the same.
func (c *coder) string(v *string) { c.text(v, false, nil) }

// text moves a string, and reports whether it is present but empty. When writing,
// blank asks for that in place of null. A string that repeats from frame to frame
// comes with the place to remember it in.
func (c *coder) text(v *string, blank bool, last *interned) bool {
	if !c.flag(blank || *v != "") {
		return false
	}
	switch {
	case !c.reading:
		c.writeText(*v)
	case last != nil:
		*v = c.names.intern(c.take(c.readUint16()), last)
	default:
		*v = string(message.FromJavaText(c.take(c.readUint16())))
	}
	return *v == ""
}

func (c *coder) writeText(text string) {
	length := len(text)
	if length <= math.MaxUint16 { // modified UTF-8 is never shorter
		c.buf = append(c.buf, 0, 0)
		start := len(c.buf)
		c.buf = append(c.buf, text...)
		if !isPlainASCII(c.buf[start:]) {
			c.buf = appendReadableText(c.buf[:start], text)
		}
		length = len(c.buf) - start
		binary.BigEndian.PutUint16(c.buf[start-2:], uint16(length))
	}
	if length > math.MaxUint16 {
		c.fail("the text %.32q... takes %d bytes, more than the limit of %d", text, length, math.MaxUint16)
	}
}

// isPlainASCII reports whether every byte is from 1 to 127. It tests eight at a
// time: subtracting 1 sets the high bit of a zero byte.
func isPlainASCII(data []byte) bool {
	const ones, highBits = 0x0101010101010101, 0x8080808080808080
	var seen uint64
	for ; len(data) >= 8; data = data[8:] {
		word := binary.LittleEndian.Uint64(data)
		seen |= word | (word - ones)
	}
	for _, b := range data {
		seen |= uint64(b | (b - 1))
	}
	return seen&highBits == 0
}

// appendReadableText appends modified UTF-8 that Java's readUTF accepts, since a
// client drops its connection over any other. A byte that is not UTF-8 becomes
// U+FFFD, but a lone surrogate, which Java strings may hold, is kept.
func appendReadableText(dst []byte, text string) []byte {
	start := 0
	for i := 0; i < len(text); {
		r, size := utf8.DecodeRuneInString(text[i:])
		switch {
		case r != utf8.RuneError || size > 1:
			i += size
		case i+2 < len(text) && text[i] == 0xED && text[i+1]&0xE0 == 0xA0 && text[i+2]&0xC0 == 0x80:
			i += 3
		default:
			dst = utf8.AppendRune(message.AppendJavaText(dst, text[start:i]), utf8.RuneError)
			i++
			start = i
		}
	}
	return message.AppendJavaText(dst, text[start:])
}

// The bounds of one decoder's interner.
const (
	maxInternedCount  = 256
	maxInternedLength = 256
)

// interner spares an allocation for each string that a connection repeats. When
// full it starts again.
type interner struct {
	known map[string]string
	// The last string of each sort usually comes next too, which spares the lookup.
	connection, destination, header interned
}

type interned struct{ wire, text string }

func (in *interner) intern(wire []byte, last *interned) string {
	if string(wire) == last.wire {
		return last.text
	}
	text, ok := in.known[string(wire)]
	if !ok {
		text = string(message.FromJavaText(wire))
	}
	if len(wire) > maxInternedLength {
		return text
	}
	*last = interned{wire: text, text: text}
	if string(wire) != text {
		last.wire = string(wire)
	}
	if !ok {
		if in.known == nil || len(in.known) == maxInternedCount {
			in.known = map[string]string{}
		}
		in.known[last.wire] = text
	}
	return text
}
