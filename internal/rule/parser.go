package rule

import (
	"math"
	"strconv"
	"strings"
)

// parser descends through the grammar, loosest binding first. After a problem
// it unwinds with whatever nodes it has, which Parse discards.
type parser struct {
	scanner
	convert bool
	depth   int
}

var (
	orderings = map[string]operator{"<": opLess, "<=": opLessOrEqual, ">": opGreater, ">=": opGreaterOrEqual}
	sums      = map[string]operator{"+": opAdd, "-": opSubtract}
	products  = map[string]operator{"*": opMultiply, "/": opDivide, "%": opRemainder}
	constants = map[string]value{"TRUE": boolValue(true), "FALSE": boolValue(false), "NULL": {}}
)

func (p *parser) rule() *node {
	root := p.or()
	if p.token.kind != endToken {
		p.failExpecting("an operator or the end")
	}
	return p.condition(root)
}

func (p *parser) node(op operator, start int, args ...*node) *node {
	n := &node{op: op, convert: p.convert, start: start, args: args}
	for _, arg := range args {
		n.height = max(n.height, arg.height+1)
	}
	p.checkDepth(n.height)
	return n
}

func (p *parser) checkDepth(depth int) {
	if depth > maxDepth {
		p.fail(p.token.start, "expressions nest more than %d deep", maxDepth)
	}
}

func (p *parser) condition(n *node) *node {
	if n.isName() {
		return p.node(opIsTrue, n.start, n)
	}
	if !n.isCondition() {
		p.fail(n.start, "expected a condition, found a value")
	}
	return n
}

func (p *parser) negatedIf(negated bool, n *node) *node {
	if negated {
		return p.node(opNot, n.start, n)
	}
	return n
}

func (p *parser) or() *node  { return p.junction("OR", opOr, p.and) }
func (p *parser) and() *node { return p.junction("AND", opAnd, p.equality) }

// junction keeps its terms side by side, so their number adds no depth.
func (p *parser) junction(keyword string, op operator, term func() *node) *node {
	first := term()
	if !p.at(keyword) {
		return first
	}
	terms := []*node{p.condition(first)}
	for p.accept(keyword) {
		terms = append(terms, p.condition(term()))
	}
	return p.node(op, first.start, terms...)
}

func (p *parser) equality() *node {
	left := p.comparison()
	for {
		switch {
		case p.at("=") || p.at("<>"):
			negated := p.advance().text == "<>"
			left = p.negatedIf(negated, p.node(opEqual, left.start, p.notNull(left), p.notNull(p.comparison())))
		case p.accept("IS"):
			negated := p.accept("NOT")
			p.expect("NULL")
			left = p.negatedIf(negated, p.node(opIsNull, left.start, left))
		default:
			return left
		}
	}
}

func (p *parser) notNull(n *node) *node {
	if n.op == opLiteral && n.literal.kind == nullKind {
		p.fail(n.start, "expected a value; test for NULL with IS NULL or IS NOT NULL")
	}
	return n
}

func (p *parser) comparison() *node {
	left := p.sum()
	for {
		if op, ok := p.acceptOperator(orderings); ok {
			left = p.node(op, left.start, p.ordered(left), p.ordered(p.sum()))
			continue
		}
		switch negated := p.accept("NOT"); {
		case p.accept("BETWEEN"):
			left = p.between(left, negated)
		case p.accept("LIKE"):
			left = p.negatedIf(negated, p.like(left))
		case p.accept("IN"):
			left = p.negatedIf(negated, p.in(left))
		case negated:
			p.failExpecting("BETWEEN, IN or LIKE")
		default:
			return left
		}
	}
}

func (p *parser) acceptOperator(among map[string]operator) (operator, bool) {
	op, ok := among[p.token.text]
	return op, ok && p.accept(p.token.text)
}

func (p *parser) ordered(n *node) *node {
	if n.isCondition() || n.op == opLiteral && !n.literal.isNumber() {
		p.failOperand(n, "a number, as only numbers have an order")
	}
	return n
}

func (p *parser) failOperand(n *node, expected string) {
	if n.op == opNot {
		expected = "parentheses around the condition that follows NOT"
	}
	p.fail(n.start, "expected %s", expected)
}

func (p *parser) between(left *node, negated bool) *node {
	op := opBetween
	if negated {
		op = opNotBetween
	}
	low := p.sum()
	p.expect("AND")
	return p.node(op, left.start, p.ordered(left), p.ordered(low), p.ordered(p.sum()))
}

func (p *parser) like(left *node) *node {
	pattern, escape := p.pattern(), noEscape
	if p.accept("ESCAPE") {
		start := p.token.start
		if runes := []rune(p.quoted()); len(runes) == 1 {
			escape = runes[0]
		} else {
			p.fail(start, "expected one character after ESCAPE")
		}
	}
	n := p.node(opLike, left.start, left)
	n.like = compileLike(pattern, escape)
	return n
}

func (p *parser) in(left *node) *node {
	if !left.isName() {
		p.failOperand(left, "a name before IN")
	}
	n := p.node(opIn, left.start, left)
	n.set = &literalSet{}
	p.expect("(")
	for more := true; more; more = p.accept(",") {
		item := p.unary()
		if item.op != opLiteral || !n.set.add(item.literal) {
			p.fail(item.start, "expected a list of only strings or only numbers")
		}
	}
	p.expect(")")
	return n
}

func (p *parser) sum() *node     { return p.arithmetic(sums, p.product) }
func (p *parser) product() *node { return p.arithmetic(products, p.unary) }

func (p *parser) arithmetic(operators map[string]operator, operand func() *node) *node {
	left := operand()
	for {
		op, ok := p.acceptOperator(operators)
		if !ok {
			return left
		}
		left = p.node(op, left.start, left, operand())
	}
}

// unary includes NOT, which ActiveMQ binds as tightly as a minus sign.
func (p *parser) unary() *node {
	p.checkDepth(p.depth)
	p.depth++
	defer func() { p.depth-- }()
	switch start := p.token.start; {
	case p.accept("+"):
		return p.unary()
	case p.accept("-"):
		return p.negative(start)
	case p.accept("NOT"):
		return p.node(opNot, start, p.condition(p.unary()))
	case p.accept("XPATH"):
		return p.xpath(start)
	case p.accept("("):
		inner := p.or()
		p.expect(")")
		return inner
	default:
		return p.primary()
	}
}

func (p *parser) negative(start int) *node {
	// The least long is the one number whose digits alone are out of range.
	if p.token.kind == numberToken && strings.TrimRight(p.token.text, "lL") == "9223372036854775808" {
		return literalNode(p.advance(), longValue(math.MinInt64))
	}
	operand := p.unary()
	if operand.op == opLiteral && operand.literal.isNumber() {
		operand.start, operand.literal = start, negate(operand.literal)
		return operand
	}
	return p.node(opNegate, start, operand)
}

func (p *parser) primary() *node {
	switch p.token.kind {
	case stringToken:
		t := p.advance()
		return literalNode(t, stringValue(t.text))
	case numberToken:
		return p.number()
	case nameToken:
		name := p.advance()
		if p.accept("(") {
			return p.call(name)
		}
		return nameNode(name)
	default:
		if constant, ok := constants[p.token.text]; ok {
			return literalNode(p.advance(), constant)
		}
		p.failExpecting("a name, a string or a number")
		return &node{}
	}
}

func literalNode(t token, v value) *node { return &node{op: opLiteral, start: t.start, literal: v} }

func nameNode(t token) *node {
	if h, ok := headers[t.text]; ok {
		return &node{op: opHeader, start: t.start, text: t.text, header: h}
	}
	return &node{op: opProperty, start: t.start, text: t.text}
}

// number makes an int of any whole number that fits one, even with an L, as ActiveMQ does.
func (p *parser) number() *node {
	text := p.token.text
	if !has(text, 1, "xX") && strings.ContainsAny(text, ".eE") {
		f, _ := strconv.ParseFloat(text, 64) // out of range, it is infinite
		return literalNode(p.advance(), doubleValue(f))
	}
	whole, err := strconv.ParseInt(strings.TrimRight(text, "lL"), 0, 64)
	if err != nil {
		p.failExpecting("a whole number within 64 bits (octal, if it starts with 0)")
	}
	if whole == int64(int32(whole)) {
		return literalNode(p.advance(), intValue(int32(whole)))
	}
	return literalNode(p.advance(), longValue(whole))
}

func (p *parser) quoted() string {
	if p.token.kind != stringToken {
		p.failExpecting("a string in single quotes")
	}
	return p.advance().text
}

func (p *parser) pattern() string {
	start, pattern := p.token.start, p.quoted()
	if err := checkPattern(pattern); err != nil {
		p.fail(start, "%v", err)
		return ""
	}
	return pattern
}
