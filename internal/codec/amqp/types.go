package amqp

// Limits on decoding.
const (
	// MaxDepth bounds how deeply lists, maps, arrays and described values nest.
	MaxDepth = 100
	// MaxValues bounds the elements that one decoding turns into Go values.
	// A body that is only handed on may hold more.
	MaxValues = 1 << 20
	// maxZeroWidth bounds the array elements that take no bytes, such as nulls,
	// whose count the size of the input does not bound.
	maxZeroWidth = 4096
)

type (
	// Symbol is a name from a constrained set, in ASCII.
	Symbol string
	// Char is a Unicode code point.
	Char rune
	// Timestamp is milliseconds since the Unix epoch.
	Timestamp int64
	// UUID is an RFC 4122 identifier.
	UUID [16]byte
	// Decimal32 is an IEEE 754 decimal32 in the binary integer encoding.
	Decimal32 [4]byte
	// Decimal64 is an IEEE 754 decimal64 in the binary integer encoding.
	Decimal64 [8]byte
	// Decimal128 is an IEEE 754 decimal128 in the binary integer encoding.
	Decimal128 [16]byte
)

// Described is a value with a descriptor, usually a uint64 or a Symbol.
type Described struct {
	Descriptor any
	Value      any
}

// Array is a sequence of values of one type.
type Array struct {
	// Descriptor, unless nil, describes every item.
	Descriptor any
	Items      []any
	// emptyOf keeps the element type of a decoded array that has no items.
	emptyOf byte
}

// Entry is one key of a Map, with its value.
type Entry struct{ Key, Value any }

// Map is a list of entries in the order they were sent. The keys of a frame's
// properties, of an error's info and of annotations must be Symbols.
type Map []Entry

// Get returns the value whose key is the Symbol or string name.
func (m Map) Get(name string) (any, bool) {
	for _, entry := range m {
		if key, ok := asText(entry.Key); ok && key == name {
			return entry.Value, true
		}
	}
	return nil, false
}

func asText(value any) (string, bool) {
	if symbol, ok := value.(Symbol); ok {
		return string(symbol), true
	}
	text, ok := value.(string)
	return text, ok
}

// Optional is a field that may be left out.
type Optional[T any] struct {
	Value T
	Set   bool
}

// Some returns an Optional that is set.
func Some[T any](value T) Optional[T] { return Optional[T]{value, true} }

// Or returns the value if it is set, and otherwise the fallback.
func (o Optional[T]) Or(fallback T) T {
	if o.Set {
		return o.Value
	}
	return fallback
}

// The format codes. The high four bits of a code give the width of what follows.
const (
	typeDescribed  = 0x00
	typeNull       = 0x40
	typeTrue       = 0x41
	typeFalse      = 0x42
	typeUint0      = 0x43
	typeUlong0     = 0x44
	typeList0      = 0x45
	typeUbyte      = 0x50
	typeByte       = 0x51
	typeSmallUint  = 0x52
	typeSmallUlong = 0x53
	typeSmallInt   = 0x54
	typeSmallLong  = 0x55
	typeBool       = 0x56
	typeUshort     = 0x60
	typeShort      = 0x61
	typeUint       = 0x70
	typeInt        = 0x71
	typeFloat      = 0x72
	typeChar       = 0x73
	typeDecimal32  = 0x74
	typeUlong      = 0x80
	typeLong       = 0x81
	typeDouble     = 0x82
	typeTimestamp  = 0x83
	typeDecimal64  = 0x84
	typeDecimal128 = 0x94
	typeUUID       = 0x98
	typeBinary     = 0xa0
	typeString     = 0xa1
	typeSymbol     = 0xa3
	typeList       = 0xc0
	typeMap        = 0xc1
	typeArray      = 0xe0

	// long, added to one of the last six codes, makes its sizes four bytes, not one.
	long = 0x10
)

// widths gives, by a code's high bits, the bytes of a fixed-width value or of a size.
var widths = [16]int{0x5: 1, 0x6: 2, 0x7: 4, 0x8: 8, 0x9: 16, 0xa: 1, 0xb: 4, 0xc: 1, 0xd: 4, 0xe: 1, 0xf: 4}

// families maps each code to the one that stands for its type, and an unknown code to 0.
var families = func() (table [256]byte) {
	for _, codes := range [][]byte{
		{typeNull}, {typeBool, typeTrue, typeFalse}, {typeUbyte}, {typeUshort},
		{typeUint, typeSmallUint, typeUint0}, {typeUlong, typeSmallUlong, typeUlong0},
		{typeByte}, {typeShort}, {typeInt, typeSmallInt}, {typeLong, typeSmallLong},
		{typeFloat}, {typeDouble}, {typeDecimal32}, {typeDecimal64}, {typeDecimal128},
		{typeChar}, {typeTimestamp}, {typeUUID},
		{typeBinary, typeBinary + long}, {typeString, typeString + long}, {typeSymbol, typeSymbol + long},
		{typeList, typeList + long, typeList0}, {typeMap, typeMap + long}, {typeArray, typeArray + long},
	} {
		for _, code := range codes {
			table[code] = codes[0]
		}
	}
	return table
}()
