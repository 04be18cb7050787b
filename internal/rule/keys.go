package rule

import "math"

// key is what an Index files a rule under. Numbers are filed as float64, which
// can put unequal longs together; evaluating the rule tells them apart.
type key struct {
	class  keyClass
	number uint64
	text   string
}

type keyClass uint8

const (
	// everyKey lists all the rules on a name, for values that no key can stand for.
	everyKey keyClass = iota
	textKey
	numberKey
	// quotedNumberKey is a string such as '5', which ConvertStrings lets a number equal.
	quotedNumberKey
)

// requirement says that a rule holds only if a name has one of some values.
// No one value finds two of the keys, so no rule is found twice.
type requirement struct {
	name *node
	keys []key
}

// requirements appends one for each conjunct "name = literal" or "name IN (...)".
func requirements(dst []requirement, n *node) []requirement {
	switch n.op {
	case opAnd:
		for _, term := range n.args {
			dst = requirements(dst, term)
		}
	case opIn:
		dst = append(dst, requirement{n.args[0], distinctKeys(n.set.items)})
	case opEqual:
		name, other := n.args[0], n.args[1]
		if !name.isName() {
			name, other = other, name
		}
		if literal := other.literal; name.isName() && (literal.kind == stringKind || literal.isNumber()) {
			keys := []key{keyOf(literal)}
			if f, ok := parseJavaFloat(literal.text, 64); ok && n.convert {
				keys = append(keys, numericKey(quotedNumberKey, f))
			}
			dst = append(dst, requirement{name, keys})
		}
	default:
	}
	return dst
}

func distinctKeys(literals []value) []key {
	var keys []key
	seen := map[key]bool{}
	for _, literal := range literals {
		if k := keyOf(literal); !seen[k] {
			seen[k], keys = true, append(keys, k)
		}
	}
	return keys
}

func keyOf(v value) key {
	if v.kind == stringKind {
		return key{class: textKey, text: v.text}
	}
	return numericKey(numberKey, v.float())
}

// numericKey gives both zeros and every NaN one key.
func numericKey(class keyClass, f float64) key {
	if f == 0 || math.IsNaN(f) {
		return key{class: class}
	}
	return key{class: class, number: math.Float64bits(f)}
}

// probes appends the keys under which the rules that v may satisfy are filed.
func probes(dst []key, v value) []key {
	switch {
	case v.kind == stringKind:
		if f, ok := parseJavaFloat(v.text, 64); ok {
			dst = append(dst, numericKey(numberKey, f))
		}
		return append(dst, keyOf(v))
	case v.kind == floatKind || v.kind == boolKind:
		// Many literals round to one float32, and many strings convert to one boolean.
		return append(dst, key{class: everyKey})
	case v.isNumber():
		return append(dst, keyOf(v), numericKey(quotedNumberKey, v.float()))
	default:
		return dst
	}
}
