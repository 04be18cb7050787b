package amqp

import (
	"math"
	"sync"
)

// fields walks a composite's list, reading or writing, so that each composite
// states its layout once. A field at its zero is written as null, or left off the end.
type fields struct {
	writing bool
	e       encoder
	d       decoder
	listState
}

type listState struct {
	// count is the fields written so far, or those left to read.
	count int
	// nulls is how many of the last fields written are null.
	nulls int
	// name is the field being read, for errors.
	name string
	// must is set while the next field is mandatory.
	must bool
}

// Calling a layout through an interface moves its fields to the heap, hence the pool.
var writers = sync.Pool{New: func() any { return new(fields) }}

func appendComposite(dst []byte, c Composite) ([]byte, error) {
	f := writers.Get().(*fields)
	f.writing, f.e.buf = true, dst
	f.write(c)
	out, err := f.e.result(dst)
	f.e = encoder{}
	writers.Put(f)
	return out, err
}

func (f *fields) write(c Composite) {
	outer := f.listState
	start := f.beginList(c.code())
	c.layout(f)
	f.endList(start)
	f.listState = outer
}

func (f *fields) beginList(descriptor uint64) (start int) {
	f.listState = listState{}
	f.e.descriptor(descriptor)
	return f.e.begin()
}

func (f *fields) endList(start int) {
	f.e.buf = f.e.buf[:len(f.e.buf)-f.nulls]
	f.e.end(start, typeList, f.count-f.nulls)
}

// read decodes the composite that code starts. It returns nil on failure.
func (f *fields) read(code byte) Composite {
	descriptor := f.d.descriptor(code)
	if descriptor >= uint64(len(descriptors)) || descriptors[descriptor].make == nil {
		f.d.fail("descriptor %#x is not that of a frame, terminus or delivery state", descriptor)
		return nil
	}
	return f.readInto(descriptors[descriptor].make())
}

// readInto decodes the list that follows c's descriptor.
func (f *fields) readInto(c Composite) Composite {
	state := f.listState
	outer := f.enterList()
	c.layout(f)
	f.leaveList(outer, c.code())
	if f.listState = state; f.d.err != nil {
		return nil
	}
	return c
}

func (f *fields) enterList() (outer []byte) {
	code := f.d.code()
	if families[code] != typeList {
		f.d.mismatch(code, "a list")
	}
	f.listState = listState{name: "fields"}
	f.count, outer = f.d.enter(code)
	return outer
}

// leaveList passes over any fields that a later version of AMQP added.
func (f *fields) leaveList(outer []byte, descriptor uint64) {
	if f.d.leave(outer); f.d.err != nil && len(f.d.err.Description) < maxErrorPath {
		f.d.err.Description = descriptors[descriptor].name + " " + f.name + ": " + f.d.err.Description
	}
}

// maxErrorPath keeps an error from deep inside a frame short enough to be sent in the smallest one.
const maxErrorPath = 200

// required marks the next field as mandatory.
func (f *fields) required() *fields {
	f.must = true
	return f
}

// writes reports whether the caller is to write its field now.
func (f *fields) writes(present bool) bool {
	if !f.writing {
		return false
	}
	present, f.must = present || f.must, false
	if f.count++; present {
		f.nulls = 0
	} else {
		f.nulls++
		f.e.buf = append(f.e.buf, typeNull)
	}
	return present
}

// reads reports whether the caller is to read its field now, and the field's type.
func (f *fields) reads(name string) (code byte, present bool) {
	if f.writing || f.d.err != nil {
		return 0, false
	}
	f.name, code = name, typeNull
	if f.count > 0 {
		f.count--
		code = f.d.code()
	}
	if code == typeNull && f.must {
		f.d.fail("this mandatory field is missing")
	}
	f.must = false
	return code, code != typeNull
}

func (f *fields) flag(name string, p *bool) {
	if f.writes(*p) {
		f.e.boolean(*p)
	} else if code, ok := f.reads(name); ok {
		*p = f.d.boolean(code)
	}
}

type unsigned interface {
	uint8 | uint16 | uint32 | uint64
}

func optional[T unsigned](f *fields, name string, p *Optional[T]) {
	limit := uint64(^T(0))
	if f.writes(p.Set) {
		code := byte(typeUlong)
		switch limit {
		case math.MaxUint8:
			code = typeUbyte
		case math.MaxUint16:
			code = typeUshort
		case math.MaxUint32:
			code = typeUint
		}
		f.e.unsigned(code, uint64(p.Value))
	} else if code, ok := f.reads(name); ok {
		*p = Some(T(f.d.unsigned(code, limit)))
	}
}

func number[T unsigned](f *fields, name string, p *T) {
	field := Optional[T]{*p, *p != 0}
	if optional(f, name, &field); !f.writing {
		*p = field.Value
	}
}

func (f *fields) time(name string, p *int64) {
	if f.writes(*p != 0) {
		f.e.bits(typeTimestamp, uint64(*p))
	} else if code, ok := f.reads(name); ok {
		if code != typeTimestamp {
			f.d.mismatch(code, "a timestamp")
		}
		*p = f.d.signed(code)
	}
}

func (f *fields) text(name string, p *string) {
	if f.writes(*p != "") {
		f.e.text(typeString, *p)
	} else if code, ok := f.reads(name); ok {
		*p = f.d.text(code)
	}
}

func (f *fields) optionalText(name string, p *Optional[string]) {
	if f.writes(p.Set) {
		f.e.text(typeString, p.Value)
	} else if code, ok := f.reads(name); ok {
		*p = Some(f.d.text(code))
	}
}

func (f *fields) symbol(name string, p *Symbol) {
	if f.writes(*p != "") {
		f.e.text(typeSymbol, string(*p))
	} else if code, ok := f.reads(name); ok {
		*p = Symbol(f.d.text(code))
	}
}

func (f *fields) binary(name string, p *[]byte) {
	if f.writes(*p != nil) {
		sized(&f.e, typeBinary, *p)
	} else if code, ok := f.reads(name); ok {
		*p = f.d.binary(code)
	}
}

// view is binary without the copy.
func (f *fields) view(name string, p *[]byte) {
	borrowed := f.d.borrowed
	f.d.borrowed = false
	f.binary(name, p)
	f.d.borrowed = borrowed
}

func (f *fields) value(name string, p *any) {
	if f.writes(*p != nil) {
		f.e.value(*p)
	} else if code, ok := f.reads(name); ok {
		*p = f.d.value(code)
	}
}

func (f *fields) entries(name string, p *Map) {
	if f.writes(len(*p) > 0) {
		f.e.value(*p)
	} else if code, ok := f.reads(name); ok {
		*p = f.d.entries(code)
	}
}

// symbols is a "multiple" field: one symbol, or an array of them.
func (f *fields) symbols(name string, p *[]Symbol) {
	if f.writes(len(*p) > 0) {
		array := Array{emptyOf: typeSymbol}
		for _, symbol := range *p {
			array.Items = append(array.Items, symbol)
		}
		f.e.array(array)
	} else if code, ok := f.reads(name); ok {
		items := []any{f.d.value(code)}
		if array, ok := items[0].(Array); ok {
			items = array.Items
		}
		for _, item := range items {
			text, ok := asText(item)
			if !ok {
				f.d.fail("got a %T, want a symbol", item)
				return
			}
			*p = append(*p, Symbol(text))
		}
	}
}

// nested is a field that holds a composite of type T.
func nested[T interface {
	Composite
	comparable
}](f *fields, name string, p *T) {
	var absent T
	if f.writes(*p != absent) {
		f.write(*p)
	} else if code, ok := f.reads(name); ok {
		if c := f.read(code); c != nil {
			if *p, ok = c.(T); !ok {
				f.d.fail("%s does not belong here", Name(c))
			}
		}
	}
}
