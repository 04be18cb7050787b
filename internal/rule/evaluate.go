package rule

import "github.com/weirmq/weir/internal/message"

// subject is a message under evaluation, with what has been decoded of it.
// One subject serves every rule of an Index.
type subject struct {
	message  *message.Message
	attempts int
	// recent is a ring of the properties last read.
	recent [4]struct {
		name  string
		value value
	}
	reads int
	xml   xmlBody
}

func (s *subject) satisfies(r *Rule) bool { return r == nil || s.decide(r.root).isTrue() }

// decide evaluates a condition where unknown is as good as false, so that AND
// stops at either. That also settles which faults are reached, as in ActiveMQ.
func (s *subject) decide(n *node) value {
	if n.op == opBetween {
		return s.between(n, true)
	}
	if n.op != opAnd && n.op != opOr {
		return s.evaluate(n)
	}
	for _, term := range n.args {
		if v := s.decide(term); v.kind == faultKind || v.isTrue() == (n.op == opOr) {
			return v
		}
	}
	return boolValue(n.op == opAnd)
}

func (s *subject) evaluate(n *node) value {
	switch n.op {
	case opLiteral:
		return n.literal
	case opProperty:
		return s.property(n.text)
	case opHeader:
		return n.header(s.message, s.attempts)
	case opAnd, opOr:
		return s.junction(n)
	case opEqual:
		return equal(s.evaluate(n.args[0]), s.evaluate(n.args[1]), n.convert)
	case opLess, opLessOrEqual, opGreater, opGreaterOrEqual:
		return compare(n.op, s.evaluate(n.args[0]), s.evaluate(n.args[1]), n.convert)
	case opBetween, opNotBetween:
		return s.between(n, false)
	case opAdd, opSubtract, opMultiply, opDivide, opRemainder:
		return calculate(n.op, s.evaluate(n.args[0]), s.evaluate(n.args[1]))
	case opNegate:
		return negate(s.evaluate(n.args[0]))
	case opXPath:
		return boolValue(s.xml.selects(s.message.Body, n.text))
	case opRegex, opReplace, opSplit, opInList, opMakeList:
		return s.call(n)
	default:
		return n.test(s.evaluate(n.args[0]))
	}
}

// test applies a condition of one operand.
func (n *node) test(v value) value {
	switch {
	case n.op == opIsNull && v.kind != faultKind:
		return boolValue(v.kind == nullKind)
	case v.isAbsent():
		return v
	case n.op == opNot:
		return boolValue(!v.isTrue())
	case n.op == opLike:
		return boolValue(v.kind == stringKind && n.like.matches(v.text))
	case n.op == opIn:
		return n.set.contains(v, n.convert)
	default:
		return boolValue(v.isTrue())
	}
}

func (s *subject) junction(n *node) value {
	result, settled := boolValue(n.op == opAnd), false
	for i := 0; i < len(n.args) && !settled; i++ {
		result, settled = join(n.op, result, s.evaluate(n.args[i]))
	}
	return result
}

// join adds a term to an AND or an OR in three-valued logic, and reports
// whether the terms after it no longer matter.
func join(op operator, sofar, term value) (result value, settled bool) {
	switch {
	case term.kind == nullKind:
		return term, false
	case term.kind == faultKind || term.isTrue() == (op == opOr):
		return term, true
	default:
		return sofar, false
	}
}

// between does not treat NOT BETWEEN as the negation: for a string, both are false.
func (s *subject) between(n *node, stopAtUnknown bool) value {
	op, tests := opAnd, [...]operator{opGreaterOrEqual, opLessOrEqual}
	if n.op == opNotBetween {
		op, tests = opOr, [...]operator{opLess, opGreater}
	}
	v := s.evaluate(n.args[0])
	result, settled := boolValue(op == opAnd), false
	for i := 0; i < len(tests) && !settled; i++ {
		result, settled = join(op, result, compare(tests[i], v, s.evaluate(n.args[i+1]), n.convert))
		settled = settled || stopAtUnknown && result.kind == nullKind
	}
	return result
}

func (s *subject) property(name string) value {
	for i := range min(s.reads, len(s.recent)) {
		if s.recent[i].name == name {
			return s.recent[i].value
		}
	}
	typed, _ := s.message.Properties.Get(name)
	slot := &s.recent[s.reads%len(s.recent)]
	slot.name, slot.value = name, valueOf(typed)
	s.reads++
	return slot.value
}
