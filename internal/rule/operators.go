package rule

import (
	"cmp"
	"math"
	"strconv"
	"strings"
)

// equal treats null as ActiveMQ does: two nulls are equal, and only a null on
// the left makes the answer unknown.
func equal(a, b value, convert bool) value {
	switch {
	case a.kind == faultKind || b.kind == faultKind:
		return fault
	case a.kind == nullKind && b.kind != nullKind:
		return value{}
	}
	a, b, ok := align(a, b, convert)
	return boolValue(ok && same(a, b))
}

// compare applies <, <=, > or >=. Values of unlike kinds give false.
func compare(op operator, a, b value, convert bool) value {
	switch {
	case a.isAbsent():
		return a
	case a.kind >= listKind || b.kind >= listKind:
		return fault
	case b.isAbsent():
		return b
	}
	a, b, ok := align(a, b, convert)
	switch sign := order(a, b); {
	case !ok:
		return boolValue(false)
	case sign < 0:
		return boolValue(op == opLess || op == opLessOrEqual)
	case sign > 0:
		return boolValue(op == opGreater || op == opGreaterOrEqual)
	default:
		return boolValue(op == opLessOrEqual || op == opGreaterOrEqual)
	}
}

// align brings two values to one kind, if they can be compared.
func align(a, b value, convert bool) (_, _ value, ok bool) {
	switch {
	case a.kind == b.kind:
		ok = true
	case a.isNumber() && b.isNumber():
		// ActiveMQ never widens a byte or a short on the right.
		ok = b.kind >= intKind || b.kind > a.kind
		wider := max(a.kind, b.kind)
		a, b = widen(a, wider), widen(b, wider)
	case convert && a.kind == stringKind:
		a, ok = fromString(a.text, b.kind)
	case convert && b.kind == stringKind:
		b, ok = fromString(b.text, a.kind)
	}
	return a, b, ok
}

func widen(v value, to kind) value {
	switch {
	case to == doubleKind:
		return doubleValue(v.float())
	case to == floatKind && v.kind != floatKind:
		return floatingValue(floatKind, float64(float32(v.bits)))
	default:
		return value{kind: to, bits: v.bits}
	}
}

var bitSizes = [...]int{byteKind: 8, shortKind: 16, intKind: 32, longKind: 64, floatKind: 32, doubleKind: 64}

func fromString(text string, to kind) (value, bool) {
	switch to {
	case boolKind:
		return boolValue(strings.EqualFold(text, "true")), true
	case byteKind, shortKind, intKind, longKind:
		n, err := strconv.ParseInt(text, 10, bitSizes[to])
		return value{kind: to, bits: n}, err == nil
	case floatKind, doubleKind:
		f, ok := parseJavaFloat(text, bitSizes[to])
		return floatingValue(to, f), ok
	default:
		return value{}, false
	}
}

// parseJavaFloat differs from ParseFloat as Java does: it takes spaces around
// the number and a type letter after it, but not "inf", "nan" or underscores.
func parseJavaFloat(text string, bits int) (float64, bool) {
	text = strings.TrimSpace(text)
	if word := strings.TrimLeft(text, "+-"); word != "NaN" && word != "Infinity" {
		if !has(word, 0, digits+".") || strings.Contains(word, "_") {
			return 0, false
		}
		if last := len(text) - 1; has(text, last, "fFdD") {
			text = text[:last]
		}
	}
	f, err := strconv.ParseFloat(text, bits)
	return f, err == nil || math.IsInf(f, 0)
}

// order is Java's compareTo for values of one kind: -0.0 is below 0.0, and NaN above all.
func order(a, b value) int {
	switch {
	case a.kind == stringKind:
		return strings.Compare(a.text, b.text)
	case a.isFloating():
		return cmp.Compare(floatRank(a), floatRank(b))
	default:
		return cmp.Compare(a.bits, b.bits)
	}
}

func floatRank(v value) int64 {
	switch {
	case math.IsNaN(v.float()):
		return math.MaxInt64
	case v.bits < 0:
		return v.bits ^ math.MaxInt64
	default:
		return v.bits
	}
}

func negate(v value) value {
	switch {
	case v.isFloating():
		return floatingValue(v.kind, -v.float())
	case v.kind == longKind:
		return longValue(-v.bits)
	case v.isNumber():
		return intValue(int32(-v.bits))
	case v.kind == faultKind:
		return v
	default:
		return value{}
	}
}

// calculate divides in floating point, and lets whole numbers wrap around.
func calculate(op operator, a, b value) value {
	switch {
	case a.isAbsent():
		return a
	case b.isAbsent():
		return b
	case op == opAdd && a.kind == stringKind:
		return concatenate(a.text, b.String())
	case !a.isNumber() || !b.isNumber():
		return fault
	case op == opDivide:
		return doubleValue(a.float() / b.float())
	case op == opRemainder:
		return doubleValue(math.Mod(a.float(), b.float()))
	case a.isFloating() || b.isFloating():
		return doubleValue(apply(op, a.float(), b.float()))
	case a.kind == longKind || b.kind == longKind:
		return longValue(apply(op, a.bits, b.bits))
	default:
		return intValue(int32(apply(op, a.bits, b.bits)))
	}
}

func apply[N int64 | float64](op operator, a, b N) N {
	switch op {
	case opAdd:
		return a + b
	case opSubtract:
		return a - b
	default:
		return a * b
	}
}

func concatenate(a, b string) value {
	if len(a)+len(b) > maxLength {
		return fault
	}
	return stringValue(a + b)
}
