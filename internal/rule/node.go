package rule

import "regexp"

type operator uint8

const (
	opLiteral operator = iota
	opProperty
	opHeader
	opNegate
	opAdd
	opSubtract
	opMultiply
	opDivide
	opRemainder
	opMakeList
	opReplace
	opSplit

	// The operators from here on give true, false or unknown.
	opOr
	opAnd
	opNot
	opIsTrue
	opIsNull
	opEqual
	opLess
	opLessOrEqual
	opGreater
	opGreaterOrEqual
	opBetween
	opNotBetween
	opIn
	opLike
	opXPath
	opRegex
	opInList
)

// node is one operation of a rule. It is a struct and not an interface so that
// the subject does not escape to the heap on each match.
type node struct {
	op operator
	// convert is set under ConvertStrings.
	convert bool
	// start is the offset in the source, for errors.
	start  int
	height int
	args   []*node

	// text is the name of a property or a header, or an XPath.
	text    string
	literal value
	header  header
	set     *literalSet
	like    likePattern
	regex   *regexp.Regexp
}

func (n *node) isName() bool { return n.op == opProperty || n.op == opHeader }

func (n *node) isCondition() bool {
	return n.op >= opOr || n.op == opLiteral && n.literal.kind <= boolKind
}
