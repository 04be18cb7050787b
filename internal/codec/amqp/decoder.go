package amqp

import (
	"bytes"
	"math"
)

// DecodeValue reads one value and returns the bytes after it. Binary values share data's memory.
func DecodeValue(data []byte) (value any, rest []byte, err error) {
	d := decoder{data: data}
	if value = d.value(d.code()); d.err != nil {
		return nil, nil, d.err
	}
	return value, data[d.at:], nil
}

// decoder remembers its first failure, and reads zeros from then on.
type decoder struct {
	// data ends where the innermost list, map or array does.
	data []byte
	at   int
	// mirror, if set, is the start of data as a string, so that the strings in it cost no allocation.
	mirror string
	// borrowed says that data will be overwritten, so binary values are copied.
	borrowed bool

	depth, values, zeroWidth int
	err                      *Error
}

func (d *decoder) fail(format string, args ...any) {
	if d.err == nil {
		d.err = Errorf(DecodeError, format, args...)
	}
	d.data, d.at = nil, 0
}

// failure returns err as an interface that is nil when err is.
func (d *decoder) failure() error {
	if d.err == nil {
		return nil
	}
	return d.err
}

func (d *decoder) mismatch(code byte, want string) {
	d.fail("got type code %#02x, want %s", code, want)
}

func (d *decoder) left() int { return len(d.data) - d.at }

func (d *decoder) code() byte {
	if d.at >= len(d.data) {
		d.fail("the bytes end where a value should start")
		return typeNull
	}
	d.at++
	return d.data[d.at-1]
}

func (d *decoder) take(n uint64) []byte {
	if n > uint64(d.left()) {
		d.fail("a value of %d bytes exceeds the %d bytes left", n, d.left())
		return nil
	}
	start := d.at
	d.at += int(n)
	return d.data[start:d.at:d.at]
}

// bits reads the big-endian number that follows code: a fixed-width value, or a size.
func (d *decoder) bits(code byte) (n uint64) {
	if widths[code>>4] == 1 && d.at < len(d.data) {
		d.at++
		return uint64(d.data[d.at-1])
	}
	for _, b := range d.take(uint64(widths[code>>4])) {
		n = n<<8 | uint64(b)
	}
	return n
}

func (d *decoder) boolean(code byte) bool {
	if families[code] != typeBool {
		d.mismatch(code, "a boolean")
	}
	return code == typeTrue || d.bits(code) != 0
}

// unsigned accepts any unsigned type whose value fits.
func (d *decoder) unsigned(code byte, limit uint64) uint64 {
	if family := families[code]; family != typeUint && family != typeUlong && family != typeUbyte && family != typeUshort {
		d.mismatch(code, "an unsigned number")
	}
	n := d.bits(code)
	if n > limit {
		d.fail("%d is above the limit of %d", n, limit)
	}
	return n
}

func (d *decoder) signed(code byte) int64 {
	unused := 64 - 8*widths[code>>4]
	return int64(d.bits(code)<<unused) >> unused
}

// view returns the content of a binary, string or symbol without copying it.
func (d *decoder) view(code byte) []byte {
	if code < typeBinary || code >= typeList || families[code] == 0 {
		d.mismatch(code, "a binary, string or symbol")
	}
	return d.take(d.bits(code))
}

func (d *decoder) binary(code byte) []byte {
	if d.borrowed {
		return bytes.Clone(d.view(code))
	}
	return d.view(code)
}

func (d *decoder) text(code byte) string {
	content := d.view(code)
	if d.at <= len(d.mirror) {
		return d.mirror[d.at-len(content) : d.at]
	}
	return string(content)
}

func (d *decoder) descend() {
	if d.depth++; d.depth > MaxDepth {
		d.fail("values nest more than %d deep", MaxDepth)
	}
}

// enter starts on a list, map or array. The caller reads count elements and gives outer to leave.
func (d *decoder) enter(code byte) (count int, outer []byte) {
	d.descend()
	size := d.bits(code)
	if size > uint64(d.left()) {
		d.fail("a list, map or array of %d bytes exceeds the %d bytes left", size, d.left())
		return 0, nil
	}
	outer, d.data = d.data, d.data[:d.at+int(size)]
	n := d.bits(code)
	switch family := families[code]; {
	case n > math.MaxInt32, family != typeArray && n > uint64(d.left()):
		d.fail("a count of %d exceeds the %d bytes left", n, d.left())
	case family == typeMap && n%2 != 0:
		d.fail("a map has a key with no value")
	default:
		return int(n), outer
	}
	return 0, nil
}

func (d *decoder) leave(outer []byte) {
	if d.depth--; d.err == nil {
		d.at, d.data = len(d.data), outer
	}
}

// elements checks an array's count against its element type, and returns it, or 0 if it is false.
func (d *decoder) elements(code byte, count int) int {
	width := widths[code>>4]
	switch {
	case families[code] == 0:
		d.fail("unknown type code %#02x in an array", code)
	case width == 0 && count > maxZeroWidth-d.zeroWidth:
		d.fail("arrays hold more than %d elements of no width", maxZeroWidth)
	case width == 0:
		d.zeroWidth += count
		return count
	case count > d.left()/width:
		d.fail("an array of %d elements exceeds the %d bytes left", count, d.left())
	default:
		return count
	}
	return 0
}

// afford returns count, or 0 if that many more values would be too many.
func (d *decoder) afford(count int) int {
	if count > MaxValues-d.values {
		d.fail("there are more than %d values", MaxValues)
		return 0
	}
	d.values += count
	return count
}

func (d *decoder) value(code byte) any {
	switch families[code] {
	case typeNull:
		return nil
	case typeBool:
		return d.boolean(code)
	case typeUbyte:
		return uint8(d.bits(code))
	case typeUshort:
		return uint16(d.bits(code))
	case typeUint:
		return uint32(d.bits(code))
	case typeUlong:
		return d.bits(code)
	case typeByte:
		return int8(d.signed(code))
	case typeShort:
		return int16(d.signed(code))
	case typeInt:
		return int32(d.signed(code))
	case typeLong:
		return d.signed(code)
	case typeFloat:
		return math.Float32frombits(uint32(d.bits(code)))
	case typeDouble:
		return math.Float64frombits(d.bits(code))
	case typeChar:
		return Char(d.bits(code))
	case typeTimestamp:
		return Timestamp(d.bits(code))
	case typeDecimal32, typeDecimal64, typeDecimal128, typeUUID:
		return d.opaque(code)
	case typeBinary:
		return d.binary(code)
	case typeString:
		return d.text(code)
	case typeSymbol:
		return Symbol(d.text(code))
	case typeList:
		return d.list(code)
	case typeMap:
		return d.entries(code)
	case typeArray:
		return d.array(code)
	}
	if !d.described(code) {
		return nil
	}
	value := Described{d.value(d.code()), d.value(d.code())}
	d.depth--
	return value
}

// described descends into a described value, which is all that a code of no family may start.
func (d *decoder) described(code byte) bool {
	if code != typeDescribed {
		d.fail("unknown type code %#02x", code)
	}
	d.descend()
	return d.err == nil
}

func (d *decoder) opaque(code byte) any {
	var raw [16]byte
	copy(raw[:], d.take(uint64(widths[code>>4])))
	switch code {
	case typeDecimal32:
		return Decimal32(raw[:])
	case typeDecimal64:
		return Decimal64(raw[:])
	case typeDecimal128:
		return Decimal128(raw)
	}
	return UUID(raw)
}

func (d *decoder) list(code byte) []any {
	count, outer := d.enter(code)
	items := make([]any, d.afford(count))
	for i := range items {
		items[i] = d.value(d.code())
	}
	d.leave(outer)
	return items
}

// enterMap is enter for a place where only a map may stand. It counts entries.
func (d *decoder) enterMap(code byte) (count int, outer []byte) {
	if families[code] != typeMap {
		d.mismatch(code, "a map")
	}
	count, outer = d.enter(code)
	return d.afford(count) / 2, outer
}

func (d *decoder) entries(code byte) Map {
	count, outer := d.enterMap(code)
	entries := make(Map, count)
	for i := range entries {
		entries[i] = Entry{d.value(d.code()), d.value(d.code())}
	}
	d.leave(outer)
	return entries
}

func (d *decoder) array(code byte) (array Array) {
	count, outer := d.enter(code)
	if code = d.code(); code == typeDescribed {
		array.Descriptor = d.value(d.code())
		code = d.code()
	}
	array.Items = make([]any, d.afford(d.elements(code, count)))
	for i := range array.Items {
		array.Items[i] = d.value(code)
	}
	if count == 0 {
		array.emptyOf = code
	}
	d.leave(outer)
	return array
}

// skip passes over a value, checking it as value would, without allocating.
func (d *decoder) skip(code byte) {
	switch families[code] {
	case 0:
		if d.described(code) {
			d.skip(d.code())
			d.skip(d.code())
			d.depth--
		}
	case typeBinary, typeString, typeSymbol:
		d.take(d.bits(code))
	case typeList, typeMap:
		count, outer := d.enter(code)
		for ; count > 0 && d.err == nil; count-- {
			d.skip(d.code())
		}
		d.leave(outer)
	case typeArray:
		count, outer := d.enter(code)
		if code = d.code(); code == typeDescribed {
			d.skip(d.code())
			code = d.code()
		}
		// Elements of a fixed width need no more checking than their count.
		for count = d.elements(code, count); code >= typeBinary && count > 0 && d.err == nil; count-- {
			d.skip(code)
		}
		d.leave(outer)
	default:
		d.take(uint64(widths[code>>4]))
	}
}
