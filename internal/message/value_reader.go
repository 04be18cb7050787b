package message

import (
	"encoding/binary"
	"fmt"
	"math"
)

// DecodeMap reads what AppendMap wrote. Byte arrays in the result share data's memory.
func DecodeMap(data []byte) (Map, error) {
	if len(data) == 0 {
		return nil, nil
	}
	r := valueReader{rest: data}
	fields := r.fields(0)
	return fields, r.err
}

// DecodeStream reads what AppendStream wrote. Byte arrays in the result share data's memory.
func DecodeStream(data []byte) ([]any, error) {
	r := valueReader{rest: data}
	var values []any
	for len(r.rest) > 0 {
		values = append(values, r.value(0))
	}
	return values, r.err
}

// valueReader remembers its first failure, and reads zeros from then on.
type valueReader struct {
	rest []byte
	err  error
}

func (r *valueReader) fail(format string, args ...any) {
	if r.err == nil {
		r.err = fmt.Errorf(format, args...)
	}
	r.rest = nil
}

func (r *valueReader) take(n uint64) []byte {
	if n > uint64(len(r.rest)) {
		r.fail("a value of %d bytes exceeds the %d bytes left", n, len(r.rest))
		return nil
	}
	data := r.rest[:n:n]
	r.rest = r.rest[n:]
	return data
}

func (r *valueReader) number(size uint64) uint64 {
	var padded [8]byte
	copy(padded[8-size:], r.take(size))
	return binary.BigEndian.Uint64(padded[:])
}

// count reads how many fields or items follow. Each takes at least one byte, so
// a count beyond the bytes left is false. ActiveMQ writes -1 for a null map.
func (r *valueReader) count(depth int) int {
	n := int(int32(r.number(4)))
	switch {
	case depth > MaxDepth:
		r.fail("values nest more than %d deep", MaxDepth)
	case n > len(r.rest):
		r.fail("a count of %d exceeds the %d bytes left", n, len(r.rest))
	default:
		return max(n, 0)
	}
	return 0
}

func (r *valueReader) name() []byte { return FromJavaText(r.take(r.number(2))) }

func (r *valueReader) fields(depth int) Map {
	fields := Map{}
	for n := r.count(depth); n > 0 && r.err == nil; n-- {
		fields = append(fields, Field{string(r.name()), r.value(depth)})
	}
	return fields
}

func (r *valueReader) value(depth int) any {
	switch tag := r.number(1); tag {
	case tagNull:
	case tagBool:
		return r.number(1) != 0
	case tagInt8:
		return int8(r.number(1))
	case tagChar:
		return Char(r.number(2))
	case tagInt16:
		return int16(r.number(2))
	case tagInt32:
		return int32(r.number(4))
	case tagInt64:
		return int64(r.number(8))
	case tagFloat32:
		return math.Float32frombits(uint32(r.number(4)))
	case tagFloat64:
		return math.Float64frombits(r.number(8))
	case tagString:
		return string(FromJavaText(r.take(r.number(2))))
	case tagLongString:
		return string(FromJavaText(r.take(r.number(4))))
	case tagBytes:
		return r.take(r.number(4))
	case tagMap:
		return r.fields(depth + 1)
	case tagList:
		items := []any{}
		for n := r.count(depth + 1); n > 0 && r.err == nil; n-- {
			items = append(items, r.value(depth+1))
		}
		return items
	default:
		r.fail("unknown value type %d", tag)
	}
	return nil
}

var fixedSizes = [...]uint64{tagBool: 1, tagInt8: 1, tagChar: 2, tagInt16: 2, tagInt32: 4, tagInt64: 8, tagFloat64: 8, tagFloat32: 4}

// skip passes over a value without allocating.
func (r *valueReader) skip(depth int) {
	switch tag := r.number(1); {
	case tag < uint64(len(fixedSizes)):
		r.take(fixedSizes[tag])
	case tag == tagString:
		r.take(r.number(2))
	case tag == tagBytes || tag == tagLongString:
		r.take(r.number(4))
	case tag == tagMap || tag == tagList:
		for n := r.count(depth + 1); n > 0 && r.err == nil; n-- {
			if tag == tagMap {
				r.take(r.number(2))
			}
			r.skip(depth + 1)
		}
	default:
		r.fail("unknown value type %d", tag)
	}
}
