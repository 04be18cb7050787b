package openwire

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
)

// maxDepth bounds commands within commands. A dispatched advisory about a
// message needs two levels.
const maxDepth = 8

// coder moves fields between a struct and a frame, in either direction. Reading
// expects a zeroed struct. Writing never stores through a pointer it is given,
// because the struct may be shared. After a failure it reads only zeros, which
// also stand for null, so callers need no checks of their own.
type coder struct {
	reading bool
	version int
	buf     []byte
	// pos is how much of buf has been read.
	pos   int
	depth int
	err   error
	names interner
}

func (c *coder) fail(format string, args ...any) {
	if c.err == nil {
		c.err = fmt.Errorf(format, args...)
	}
	if c.reading {
		c.pos = len(c.buf)
	}
}

// end fails if bytes are left unread, as they are when the peer uses another layout.
func (c *coder) end() {
	if left := len(c.buf) - c.pos; left > 0 {
		c.fail("%d bytes follow the last field", left)
	}
}

// take returns the next n bytes of the frame itself, or nil if there are fewer.
func (c *coder) take(n int) []byte {
	if uint(n) > uint(len(c.buf)-c.pos) {
		c.overrun(n)
		return nil
	}
	c.pos += n
	return c.buf[c.pos-n : c.pos]
}

func (c *coder) overrun(n int) {
	c.fail("a field of %d bytes at offset %d does not fit the %d bytes left", n, c.pos, len(c.buf)-c.pos)
}

// octet writes b and returns it, or returns the byte read.
func (c *coder) octet(b byte) byte {
	if !c.reading {
		c.buf = append(c.buf, b)
		return b
	}
	if c.pos >= len(c.buf) {
		c.overrun(1)
		return 0
	}
	c.pos++
	return c.buf[c.pos-1]
}

// flag writes set and returns it, or returns the flag read.
func (c *coder) flag(set bool) bool {
	var b byte
	if set {
		b = 1
	}
	return c.octet(b) != 0
}

func (c *coder) bool(v *bool) {
	if set := c.flag(*v); c.reading {
		*v = set
	}
}

func (c *coder) int8(v *int8) {
	if b := c.octet(byte(*v)); c.reading {
		*v = int8(b)
	}
}

func (c *coder) readUint16() int {
	if data := c.take(2); data != nil {
		return int(binary.BigEndian.Uint16(data))
	}
	return 0
}

func (c *coder) int32(v *int32) {
	if !c.reading {
		n := *v
		c.buf = append(c.buf, byte(n>>24), byte(n>>16), byte(n>>8), byte(n))
	} else if data := c.take(4); data != nil {
		*v = int32(binary.BigEndian.Uint32(data))
	}
}

func (c *coder) int64(v *int64) {
	if !c.reading {
		n := *v
		c.buf = append(c.buf, byte(n>>56), byte(n>>48), byte(n>>40), byte(n>>32), byte(n>>24), byte(n>>16), byte(n>>8), byte(n))
	} else if data := c.take(8); data != nil {
		*v = int64(binary.BigEndian.Uint64(data))
	}
}

// view writes data, or returns the byte array read as a part of the frame. Nil is null.
func (c *coder) view(data []byte) []byte {
	if !c.flag(data != nil) {
		return nil
	}
	length := int32(len(data)) // Append refuses a frame long enough to overflow this
	c.int32(&length)
	if c.reading {
		return c.take(int(length))
	}
	c.buf = append(c.buf, data...)
	return data
}

func (c *coder) bytes(v *[]byte) {
	if data := c.view(*v); c.reading {
		*v = bytes.Clone(data)
	}
}

// binary is a byte array held in a string. It is never written as null.
func (c *coder) binary(v *string) {
	if c.reading {
		*v = string(c.view(nil))
	} else {
		c.view([]byte(*v))
	}
}

// count writes the length of an array, or returns the one read. Each element
// takes at least one byte, so a count beyond the bytes left is false.
func (c *coder) count(n int, present bool) int {
	if !c.flag(present) {
		return 0
	}
	limit := math.MaxInt16
	if c.reading {
		n = c.readUint16()
		limit = min(limit, len(c.buf)-c.pos)
	} else {
		c.buf = append(c.buf, byte(n>>8), byte(n))
	}
	if n > limit {
		c.fail("an array has %d elements where at most %d fit", n, limit)
		return 0
	}
	return n
}

// ignoredArray writes null, or reads an array by calling element for each member.
func (c *coder) ignoredArray(element func(*coder)) {
	for n := c.count(0, false); n > 0 && c.err == nil; n-- {
		element(c)
	}
}

// object writes the start of a nested object, or returns the type of the one
// read. It fails for a type outside first to last, and returns typeNull.
func (c *coder) object(code, first, last typeCode, want string) typeCode {
	if !c.flag(code != typeNull) {
		return typeNull
	}
	code = typeCode(c.octet(byte(code)))
	if code < first || code > last {
		c.fail("found %v in place of %s", code, want)
		return typeNull
	}
	return code
}

// nullable starts a nested object that can have only one type, and reports
// whether its fields follow.
func (c *coder) nullable(present bool, code typeCode) bool {
	if !c.flag(present) {
		return false
	}
	if found := typeCode(c.octet(byte(code))); found != code {
		c.fail("found %v in place of %v", found, code)
		return false
	}
	return true
}

// command moves all that follows a command's type byte.
func (c *coder) command(code typeCode, command Command) {
	if code != typeWireFormatInfo {
		head := command.Head()
		c.int32(&head.ID)
		c.bool(&head.ResponseRequired)
	}
	if c.reading && code.isMessage() {
		command.(*Message).Envelope = newEnvelope(code)
	}
	command.fields(c)
}

func (c *coder) nested(code typeCode, command Command) {
	if c.depth == maxDepth {
		c.fail("commands nest more than %d deep", maxDepth)
		return
	}
	c.depth++
	c.command(code, command)
	c.depth--
}

// anyCommand moves a nested command of any type.
func (c *coder) anyCommand(v *Command) {
	code := typeNull
	if *v != nil {
		code = (*v).code()
	}
	if code = c.object(code, typeWireFormatInfo, typeIntegerResponse, "a command"); code == typeNull {
		return
	}
	if c.reading {
		if *v = code.newCommand(); *v == nil {
			c.fail("nested %v is not a supported command", code)
			return
		}
	}
	c.nested(code, *v)
}

func ignoreCommand(c *coder) { c.anyCommand(new(Command)) }
