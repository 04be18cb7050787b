package amqp

import (
	"fmt"
	"math"
	"math/big"
	"time"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/weirmq/weir/internal/message"
)

// toJMS returns the nearest of the message package's typed values. An unsigned
// number becomes the next wider signed one, a timestamp its milliseconds, an
// array a list and a described value its content. What no JMS type can hold
// exactly, such as a UUID, a decimal or a ulong from 2^63, becomes text.
func toJMS(value any, depth int) any {
	switch v := value.(type) {
	case nil, bool, int8, int16, int32, int64, float32, float64, string, []byte:
		return value
	case uint8:
		return int16(v)
	case uint16:
		return int32(v)
	case uint32:
		return int64(v)
	case uint64:
		if v <= math.MaxInt64 {
			return int64(v)
		}
	case Timestamp:
		return int64(v)
	case Char:
		if v >= 0 && v <= math.MaxUint16 {
			return message.Char(v)
		}
	case Described:
		return toJMS(v.Value, depth)
	case Array:
		return toJMS(v.Items, depth)
	case []any:
		if depth < message.MaxDepth {
			items := make([]any, len(v))
			for i, item := range v {
				items[i] = toJMS(item, depth+1)
			}
			return items
		}
	case Map:
		if depth < message.MaxDepth {
			all := make(message.Map, len(v))
			for i, entry := range v {
				all[i] = message.Field{Name: valueText(entry.Key), Value: toJMS(entry.Value, depth+1)}
			}
			return all
		}
	}
	return valueText(value)
}

// fromJMS returns the AMQP value for one of the message package's typed values.
func fromJMS(value any) any {
	switch v := value.(type) {
	case message.Char:
		if utf16.IsSurrogate(rune(v)) {
			return Char(utf8.RuneError)
		}
		return Char(v)
	case []any:
		items := make([]any, len(v))
		for i, item := range v {
			items[i] = fromJMS(item)
		}
		return items
	case message.Map:
		entries := make(Map, len(v))
		for i, field := range v {
			entries[i] = Entry{field.Name, fromJMS(field.Value)}
		}
		return entries
	}
	return value
}

// valueText spells any value for a place where only text fits.
func valueText(value any) string {
	switch v := value.(type) {
	case string:
		return v
	case Symbol:
		return string(v)
	case []byte:
		return string(v)
	case nil:
		return "null"
	case Char:
		return string(rune(v))
	case Timestamp:
		return time.UnixMilli(int64(v)).UTC().Format(time.RFC3339Nano)
	case Described:
		return valueText(v.Value)
	}
	return fmt.Sprint(value)
}

func (d Decimal32) String() string  { return decimalText(d[:], 8, 101) }
func (d Decimal64) String() string  { return decimalText(d[:], 10, 398) }
func (d Decimal128) String() string { return decimalText(d[:], 14, 6176) }

// decimalText spells a decimal exactly, as "-12.50" or "125E3". After the sign
// come the exponent and the coefficient; if the next two bits are 11, both start
// two bits later and the coefficient has an implied 100 in front.
func decimalText(raw []byte, exponentBits, bias int) string {
	sign := ""
	if raw[0]&0x80 != 0 {
		sign = "-"
	}
	switch raw[0] & 0x7c {
	case 0x7c:
		return "NaN"
	case 0x78:
		return sign + "Infinity"
	}
	width, implied := 8*len(raw)-1-exponentBits, int64(0)
	if raw[0]&0x60 == 0x60 {
		width, implied = width-2, 4
	}
	unit := new(big.Int).Lsh(big.NewInt(1), uint(width))
	high, coefficient := new(big.Int).QuoRem(new(big.Int).SetBytes(raw), unit, new(big.Int))
	digits := coefficient.Add(coefficient, unit.Mul(unit, big.NewInt(implied))).String()
	switch exponent := int(high.Int64())&(1<<exponentBits-1) - bias; {
	case exponent == 0:
		return sign + digits
	case exponent > 0 || exponent < -len(digits)-6:
		return fmt.Sprintf("%s%sE%d", sign, digits, exponent)
	default:
		digits = fmt.Sprintf("%0*s", 1-exponent, digits)
		point := len(digits) + exponent
		return sign + digits[:point] + "." + digits[point:]
	}
}
