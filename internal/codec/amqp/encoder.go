package amqp

import (
	"encoding/binary"
	"fmt"
	"math"
	"strings"
	"unicode/utf8"
)

// AppendValue appends a value in its shortest form. It fails for a Go type that
// is not an AMQP value, and for an Array of mixed types.
func AppendValue(dst []byte, value any) ([]byte, error) {
	e := encoder{buf: dst}
	e.value(value)
	return e.result(dst)
}

type encoder struct {
	buf []byte
	// wide forbids the short forms, since an array's elements share one code.
	wide  bool
	depth int
	err   error
}

// result returns what was written, or after a failure dst as it was.
func (e *encoder) result(dst []byte) ([]byte, error) {
	if e.err != nil {
		return dst, e.err
	}
	return e.buf, nil
}

// bits writes code and the number that follows it: a fixed-width value, or a size.
func (e *encoder) bits(code byte, n uint64) {
	switch widths[code>>4] {
	case 0:
		e.buf = append(e.buf, code)
	case 1:
		e.buf = append(e.buf, code, byte(n))
	case 2:
		e.buf = binary.BigEndian.AppendUint16(append(e.buf, code), uint16(n))
	case 4:
		e.buf = binary.BigEndian.AppendUint32(append(e.buf, code), uint32(n))
	default:
		e.buf = binary.BigEndian.AppendUint64(append(e.buf, code), n)
	}
}

func (e *encoder) boolean(value bool) {
	code, n := byte(typeFalse), uint64(0)
	if value {
		code, n = typeTrue, 1
	}
	if e.wide {
		code = typeBool
	}
	e.bits(code, n)
}

func (e *encoder) unsigned(code byte, n uint64) {
	switch {
	case e.wide || n > math.MaxUint8:
	case code == typeUint && n == 0:
		code = typeUint0
	case code == typeUint:
		code = typeSmallUint
	case code == typeUlong && n == 0:
		code = typeUlong0
	case code == typeUlong:
		code = typeSmallUlong
	}
	e.bits(code, n)
}

func (e *encoder) signed(code, small byte, n int64) {
	if !e.wide && n == int64(int8(n)) {
		code = small
	}
	e.bits(code, uint64(n))
}

func sized[T string | []byte](e *encoder, code byte, content T) {
	if e.wide || len(content) > math.MaxUint8 {
		code += long
	}
	e.bits(code, uint64(len(content)))
	e.buf = append(e.buf, content...)
}

// text writes a string or symbol. Clients fail the whole connection on bytes
// that are not UTF-8, which other protocols let through.
func (e *encoder) text(code byte, text string) {
	if !utf8.ValidString(text) {
		text = strings.ToValidUTF8(text, "\uFFFD")
	}
	sized(e, code, text)
}

func (e *encoder) descriptor(code uint64) {
	e.buf = append(e.buf, typeDescribed, typeSmallUlong, byte(code))
}

// longHead is the code, size and count of a list, map or array in its long form.
const longHead = 9

// begin leaves room for the head of a list, map or array, which end fills in.
func (e *encoder) begin() (start int) {
	e.buf = append(e.buf, make([]byte, longHead)...)
	return len(e.buf) - longHead
}

func (e *encoder) end(start int, code byte, count int) {
	head, content := e.buf[start:], e.buf[start+longHead:]
	switch {
	case e.wide || len(content) >= math.MaxUint8 || count > math.MaxUint8:
		head[0] = code + long
		binary.BigEndian.PutUint32(head[1:], uint32(len(content)+4))
		binary.BigEndian.PutUint32(head[5:], uint32(count))
	case code == typeList && count == 0:
		e.buf = append(e.buf[:start], typeList0)
	default:
		e.buf = append(append(e.buf[:start], code, byte(len(content)+1), byte(count)), content...)
	}
}

func (e *encoder) value(value any) {
	switch v := value.(type) {
	case nil:
		e.bits(typeNull, 0)
	case bool:
		e.boolean(v)
	case uint8:
		e.bits(typeUbyte, uint64(v))
	case uint16:
		e.bits(typeUshort, uint64(v))
	case uint32:
		e.unsigned(typeUint, uint64(v))
	case uint64:
		e.unsigned(typeUlong, v)
	case int8:
		e.bits(typeByte, uint64(v))
	case int16:
		e.bits(typeShort, uint64(v))
	case int32:
		e.signed(typeInt, typeSmallInt, int64(v))
	case int64:
		e.signed(typeLong, typeSmallLong, v)
	case float32:
		e.bits(typeFloat, uint64(math.Float32bits(v)))
	case float64:
		e.bits(typeDouble, math.Float64bits(v))
	case Char:
		e.bits(typeChar, uint64(v))
	case Timestamp:
		e.bits(typeTimestamp, uint64(v))
	case Decimal32:
		e.buf = append(append(e.buf, typeDecimal32), v[:]...)
	case Decimal64:
		e.buf = append(append(e.buf, typeDecimal64), v[:]...)
	case Decimal128:
		e.buf = append(append(e.buf, typeDecimal128), v[:]...)
	case UUID:
		e.buf = append(append(e.buf, typeUUID), v[:]...)
	case []byte:
		sized(e, typeBinary, v)
	case string:
		e.text(typeString, v)
	case Symbol:
		e.text(typeSymbol, string(v))
	default:
		e.compound(value)
	}
}

// nested writes a value that is inside another.
func (e *encoder) nested(value any, wide bool) {
	outer := e.wide
	e.wide = wide
	e.value(value)
	e.wide = outer
}

func (e *encoder) compound(value any) {
	if e.depth >= MaxDepth {
		e.err = fmt.Errorf("values nest more than %d deep", MaxDepth)
		return
	}
	e.depth++
	switch v := value.(type) {
	case []any:
		start := e.begin()
		for _, item := range v {
			e.nested(item, false)
		}
		e.end(start, typeList, len(v))
	case Map:
		start := e.begin()
		for _, entry := range v {
			e.nested(entry.Key, false)
			e.nested(entry.Value, false)
		}
		e.end(start, typeMap, 2*len(v))
	case Array:
		e.array(v)
	case Described:
		e.buf = append(e.buf, typeDescribed)
		e.nested(v.Descriptor, false)
		e.value(v.Value)
	default:
		e.err = fmt.Errorf("AMQP has no type for a value of type %T", value)
	}
	e.depth--
}

func (e *encoder) array(array Array) {
	start := e.begin()
	if array.Descriptor != nil {
		e.buf = append(e.buf, typeDescribed)
		e.nested(array.Descriptor, false)
	}
	if len(array.Items) == 0 {
		e.buf = append(e.buf, max(array.emptyOf, typeNull))
	}
	first := len(e.buf)
	for i, item := range array.Items {
		at := len(e.buf)
		if e.nested(item, true); e.err != nil {
			return
		}
		if e.buf[at] != e.buf[first] || e.buf[at] == typeDescribed {
			e.err = fmt.Errorf("an array's items must be of one undescribed type, and item %d is a %T", i, item)
			return
		}
		if i > 0 {
			e.buf = append(e.buf[:at], e.buf[at+1:]...)
		}
	}
	e.end(start, typeArray, len(array.Items))
}
