package message

import (
	"encoding/binary"
	"slices"
)

// Properties are a message's named values, kept in AppendMap's binary form and
// read on demand. The nil Properties is empty.
type Properties []byte

// NewProperties encodes fields. It fails for a value that is not a typed value.
func NewProperties(fields Map) (Properties, error) {
	if len(fields) == 0 {
		return nil, nil
	}
	return AppendMap(nil, fields)
}

// Check reports why bytes from a client are not well-formed properties.
func (p Properties) Check() error {
	if len(p) == 0 {
		return nil
	}
	r := valueReader{rest: p}
	for n := r.count(0); n > 0 && r.err == nil; n-- {
		r.take(r.number(2))
		r.skip(0)
	}
	return r.err
}

// Get returns the named property, decoding no other.
func (p Properties) Get(name string) (any, bool) {
	if len(p) == 0 {
		return nil, false
	}
	r := valueReader{rest: p}
	for n := r.count(0); n > 0 && r.err == nil; n-- {
		if string(r.name()) == name {
			value := r.value(0)
			return value, r.err == nil
		}
		r.skip(0)
	}
	return nil, false
}

// Fields decodes every property.
func (p Properties) Fields() (Map, error) { return DecodeMap(p) }

// With returns a copy in which the given fields are set. The others keep their
// bytes. It panics for a value that is not a typed value.
func (p Properties) With(fields ...Field) Properties {
	kept, count := p.without(func(name string) bool {
		_, replaced := Map(fields).Get(name)
		return replaced
	})
	w := valueWriter{buf: kept}
	for _, field := range fields {
		w.field(field, 0)
	}
	if w.err != nil {
		panic(w.err)
	}
	binary.BigEndian.PutUint32(w.buf, uint32(count+len(fields)))
	return w.buf
}

// Without returns a copy that lacks the named properties.
func (p Properties) Without(names ...string) Properties {
	kept, count := p.without(func(name string) bool { return slices.Contains(names, name) })
	if count == 0 {
		return nil
	}
	binary.BigEndian.PutUint32(kept, uint32(count))
	return kept
}

// without copies the fields that drop spares, after four bytes left for the count.
func (p Properties) without(drop func(name string) bool) (kept []byte, count int) {
	kept = make([]byte, 4, len(p)+64)
	if len(p) == 0 {
		return kept, 0
	}
	r := valueReader{rest: p}
	for n := r.count(0); n > 0; n-- {
		field := r.rest
		name := r.name()
		if r.skip(0); r.err != nil {
			break
		}
		if !drop(string(name)) {
			kept = append(kept, field[:len(field)-len(r.rest)]...)
			count++
		}
	}
	return kept, count
}
