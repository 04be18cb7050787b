package message

import (
	"encoding/binary"
	"fmt"
	"math"
)

// A typed value is one of nil, bool, int8, Char, int16, int32, int64, float32,
// float64, string, []byte, Map or []any. Its binary form is ActiveMQ's, so that
// properties and map bodies pass between JMS clients without being decoded:
//
//	value  = tag, then big-endian data; a string, byte array, map or list starts with its length
//	map    = int32 count, then for each field a uint16 length, the name and a value
//	stream = values back to back
const (
	tagNull = iota
	tagBool
	tagInt8
	tagChar
	tagInt16
	tagInt32
	tagInt64
	tagFloat64
	tagFloat32
	tagString
	tagBytes
	tagMap
	tagList
	tagLongString
)

// MaxDepth bounds how deeply maps and lists may nest.
const MaxDepth = 64

// longString is the length from which ActiveMQ's clients expect tagLongString.
const longString = 8191

// Char is Java's char: one UTF-16 code unit.
type Char uint16

// Field is a named, typed value.
type Field struct {
	Name  string
	Value any
}

// Map is a list of fields in the order they were sent.
type Map []Field

// Get returns the value of the named field.
func (m Map) Get(name string) (any, bool) {
	for _, field := range m {
		if field.Name == name {
			return field.Value, true
		}
	}
	return nil, false
}

// AppendMap appends the binary form of fields.
func AppendMap(dst []byte, fields Map) ([]byte, error) {
	w := valueWriter{buf: dst}
	w.fields(fields, 0)
	return w.buf, w.err
}

// AppendStream appends the binary form of a stream body.
func AppendStream(dst []byte, values []any) ([]byte, error) {
	w := valueWriter{buf: dst, javaText: true}
	for _, value := range values {
		w.value(value, 0)
	}
	return w.buf, w.err
}

type valueWriter struct {
	buf []byte
	err error
	// javaText is set for streams. Java clients read a stream's strings as
	// modified UTF-8, but a map's as standard UTF-8.
	javaText bool
}

func (w *valueWriter) fields(fields Map, depth int) {
	if w.count(len(fields), depth) {
		for _, field := range fields {
			w.field(field, depth)
		}
	}
}

// count starts a map or a list, unless it lies deeper than a reader would go.
func (w *valueWriter) count(n, depth int) bool {
	if depth > MaxDepth {
		w.err = fmt.Errorf("values nest more than %d deep", MaxDepth)
		return false
	}
	w.buf = binary.BigEndian.AppendUint32(w.buf, uint32(n))
	return true
}

func (w *valueWriter) field(field Field, depth int) {
	start := len(w.buf)
	w.buf = AppendJavaText(append(w.buf, 0, 0), field.Name)
	length := len(w.buf) - start - 2
	if length > math.MaxUint16 {
		w.err = fmt.Errorf("a name of %d bytes is longer than the limit of %d", length, math.MaxUint16)
	}
	binary.BigEndian.PutUint16(w.buf[start:], uint16(length))
	w.value(field.Value, depth)
}

func (w *valueWriter) value(value any, depth int) {
	be := binary.BigEndian
	switch v := value.(type) {
	case nil:
		w.buf = append(w.buf, tagNull)
	case bool:
		w.buf = append(w.buf, tagBool, 0)
		if v {
			w.buf[len(w.buf)-1] = 1
		}
	case int8:
		w.buf = append(w.buf, tagInt8, byte(v))
	case Char:
		w.buf = be.AppendUint16(append(w.buf, tagChar), uint16(v))
	case int16:
		w.buf = be.AppendUint16(append(w.buf, tagInt16), uint16(v))
	case int32:
		w.buf = be.AppendUint32(append(w.buf, tagInt32), uint32(v))
	case int64:
		w.buf = be.AppendUint64(append(w.buf, tagInt64), uint64(v))
	case float32:
		w.buf = be.AppendUint32(append(w.buf, tagFloat32), math.Float32bits(v))
	case float64:
		w.buf = be.AppendUint64(append(w.buf, tagFloat64), math.Float64bits(v))
	case string:
		w.text(v)
	case []byte:
		w.buf = append(be.AppendUint32(append(w.buf, tagBytes), uint32(len(v))), v...)
	case Map:
		w.buf = append(w.buf, tagMap)
		w.fields(v, depth+1)
	case []any:
		w.buf = append(w.buf, tagList)
		if w.count(len(v), depth+1) {
			for _, item := range v {
				w.value(item, depth+1)
			}
		}
	default:
		w.err = fmt.Errorf("a message cannot hold a value of type %T", value)
	}
}

func (w *valueWriter) text(text string) {
	if w.javaText {
		text = string(AppendJavaText(nil, text))
	}
	if len(text) < longString {
		w.buf = binary.BigEndian.AppendUint16(append(w.buf, tagString), uint16(len(text)))
	} else {
		w.buf = binary.BigEndian.AppendUint32(append(w.buf, tagLongString), uint32(len(text)))
	}
	w.buf = append(w.buf, text...)
}
