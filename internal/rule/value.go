package rule

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/weirmq/weir/internal/message"
)

type kind uint8

// The numeric kinds are Java's, from the narrowest to the widest.
const (
	nullKind kind = iota
	boolKind
	byteKind
	shortKind
	intKind
	longKind
	floatKind
	doubleKind
	charKind
	stringKind
	listKind
	// opaqueKind is a byte array or a map: not null, and equal to nothing.
	opaqueKind
	// faultKind stands for an exception in ActiveMQ. It ends the evaluation, with no match.
	faultKind
)

// value is the result of an expression. The zero value is null, or "unknown".
type value struct {
	kind kind
	// bits is a whole number, a char, 0 or 1, or the bits of a float64.
	bits  int64
	text  string
	items *[]value
}

var fault = value{kind: faultKind}

func intValue(n int32) value        { return value{kind: intKind, bits: int64(n)} }
func longValue(n int64) value       { return value{kind: longKind, bits: n} }
func doubleValue(f float64) value   { return floatingValue(doubleKind, f) }
func stringValue(text string) value { return value{kind: stringKind, text: text} }
func listValue(items []value) value { return value{kind: listKind, items: &items} }

func floatingValue(k kind, f float64) value {
	return value{kind: k, bits: int64(math.Float64bits(f))}
}

func boolValue(b bool) value {
	if b {
		return value{kind: boolKind, bits: 1}
	}
	return value{kind: boolKind}
}

func valueOf(typed any) value {
	switch v := typed.(type) {
	case nil:
		return value{}
	case string:
		return stringValue(v)
	case bool:
		return boolValue(v)
	case int8:
		return value{kind: byteKind, bits: int64(v)}
	case int16:
		return value{kind: shortKind, bits: int64(v)}
	case int32:
		return intValue(v)
	case int64:
		return longValue(v)
	case float32:
		return floatingValue(floatKind, float64(v))
	case float64:
		return doubleValue(v)
	case message.Char:
		return value{kind: charKind, bits: int64(v)}
	case []any:
		items := make([]value, len(v))
		for i, item := range v {
			items[i] = valueOf(item)
		}
		return listValue(items)
	default:
		return value{kind: opaqueKind}
	}
}

func (v value) isTrue() bool     { return v.kind == boolKind && v.bits == 1 }
func (v value) isNumber() bool   { return byteKind <= v.kind && v.kind <= doubleKind }
func (v value) isFloating() bool { return v.kind == floatKind || v.kind == doubleKind }

// isAbsent reports whether v is null or a fault, which most operators pass on.
func (v value) isAbsent() bool { return v.kind == nullKind || v.kind == faultKind }

func (v value) float() float64 {
	if v.isFloating() {
		return math.Float64frombits(uint64(v.bits))
	}
	return float64(v.bits)
}

// same is Java's equals: no conversion, so the int 1 is not the long 1.
func same(a, b value) bool {
	switch {
	case a.kind != b.kind || a.kind == opaqueKind:
		return false
	case a.kind == listKind:
		return slices.EqualFunc(*a.items, *b.items, same)
	default:
		return order(a, b) == 0
	}
}

// String writes v as Java does, for "+" and REGEX.
func (v value) String() string {
	switch v.kind {
	case stringKind:
		return v.text
	case boolKind:
		return strconv.FormatBool(v.isTrue())
	case byteKind, shortKind, intKind, longKind:
		return strconv.FormatInt(v.bits, 10)
	case floatKind:
		return javaFloat(v.float(), 32)
	case doubleKind:
		return javaFloat(v.float(), 64)
	case charKind:
		return string(rune(v.bits))
	case listKind:
		texts := make([]string, len(*v.items))
		for i, item := range *v.items {
			texts[i] = item.String()
		}
		return "[" + strings.Join(texts, ", ") + "]"
	default:
		return "null"
	}
}

func javaFloat(f float64, bits int) string {
	format := byte('E')
	switch size := math.Abs(f); {
	case math.IsNaN(f):
		return "NaN"
	case math.IsInf(f, 0):
		return strings.TrimPrefix(strconv.FormatFloat(f, 'f', -1, bits), "+") + "inity"
	case size == 0 || 1e-3 <= size && size < 1e7:
		format = 'f'
	}
	text, exponent, scientific := strings.Cut(strconv.FormatFloat(f, format, -1, bits), "E")
	if !strings.Contains(text, ".") {
		text += ".0"
	}
	if scientific {
		power, _ := strconv.Atoi(exponent) // FormatFloat wrote it
		text += "E" + strconv.Itoa(power)
	}
	return text
}
