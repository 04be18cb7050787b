package rule

import (
	"fmt"
	"math"
	"regexp"
	"strings"
)

type function struct {
	op           operator
	usage        string
	fewest, most int
	// regexAt is which argument is a regular expression, or -1.
	regexAt int
}

var functions = map[string]function{
	"INLIST":   {opInList, "INLIST(list, value)", 2, 2, -1},
	"MAKELIST": {opMakeList, "MAKELIST(value, ...)", 1, math.MaxInt, -1},
	"REGEX":    {opRegex, "REGEX(pattern, value)", 2, 2, 0},
	"REPLACE":  {opReplace, "REPLACE(text, pattern, replacement)", 3, 3, 1},
	"SPLIT":    {opSplit, "SPLIT(text, pattern) or SPLIT(text, pattern, limit)", 2, 3, 1},
}

// call parses what follows a function's opening parenthesis.
func (p *parser) call(name token) *node {
	f, known := functions[name.text]
	if !known {
		p.fail(name.start, "expected INLIST, MAKELIST, REGEX, REPLACE or SPLIT, found the unknown function %.40q", name.text)
	}
	var args []*node
	for more := true; more; more = p.accept(",") {
		args = append(args, p.or())
	}
	p.expect(")")
	n := p.node(f.op, name.start, args...)
	if len(args) < f.fewest || len(args) > f.most {
		p.fail(name.start, "expected %s", f.usage)
	} else if f.regexAt >= 0 && args[f.regexAt].literal.kind == stringKind {
		var err error
		if n.regex, err = compileRegex(args[f.regexAt].literal.text); err != nil {
			p.fail(args[f.regexAt].start, "expected a regular expression in RE2 syntax: %.200v", err)
		}
	}
	return n
}

func checkPattern(pattern string) error {
	if len(pattern) > maxPattern {
		return fmt.Errorf("a pattern of %d bytes is longer than the limit of %d", len(pattern), maxPattern)
	}
	return nil
}

func compileRegex(pattern string) (*regexp.Regexp, error) {
	if err := checkPattern(pattern); err != nil {
		return nil, err
	}
	return regexp.Compile(pattern)
}

// regexFor returns nil for a pattern, taken from a message, that does not compile.
func (n *node) regexFor(pattern value) *regexp.Regexp {
	if n.regex != nil {
		return n.regex
	}
	regex, _ := compileRegex(pattern.String())
	return regex
}

func (s *subject) call(n *node) value {
	args := make([]value, 0, 3)
	for _, arg := range n.args {
		v := s.evaluate(arg)
		if v.kind == faultKind {
			return v
		}
		args = append(args, v)
	}
	switch n.op {
	case opMakeList:
		return listValue(append([]value(nil), args...)) // the copy lets args stay on the stack
	case opInList:
		return inList(args[0], args[1])
	case opRegex:
		return n.find(args[0], args[1])
	default:
		return n.rewrite(args)
	}
}

func inList(list, wanted value) value {
	if list.kind != listKind {
		return fault
	}
	for _, item := range *list.items {
		if item.kind == nullKind {
			return fault
		}
		if same(item, wanted) {
			return boolValue(true)
		}
	}
	return boolValue(false)
}

func (n *node) find(pattern, v value) value {
	if pattern.kind == nullKind || v.kind == nullKind {
		return boolValue(false)
	}
	if regex := n.regexFor(pattern); regex != nil {
		return boolValue(regex.MatchString(v.String()))
	}
	return fault
}

// rewrite applies REPLACE or SPLIT.
func (n *node) rewrite(args []value) value {
	if args[0].kind != stringKind || args[1].kind != stringKind || len(args[0].text) > maxLength {
		return fault
	}
	switch text, regex := args[0].text, n.regexFor(args[1]); {
	case regex == nil:
		return fault
	case n.op == opReplace:
		return replace(text, regex, args[2])
	case len(args) == 2:
		return split(text, regex, 0)
	case args[2].kind == intKind:
		return split(text, regex, int(args[2].bits))
	default:
		return fault
	}
}

// split is Java's String.split, in which a limit of 0 drops empty strings from the end.
func split(text string, regex *regexp.Regexp, limit int) value {
	var parts []value
	start := 0
	for _, match := range regex.FindAllStringIndex(text, -1) {
		if match[1] > 0 && (limit <= 0 || len(parts) < limit-1) {
			parts, start = append(parts, stringValue(text[start:match[0]])), match[1]
		}
	}
	parts = append(parts, stringValue(text[start:]))
	for limit == 0 && text != "" && len(parts) > 0 && parts[len(parts)-1].text == "" {
		parts = parts[:len(parts)-1]
	}
	return listValue(parts)
}

// replace is Java's String.replaceAll.
func replace(text string, regex *regexp.Regexp, replacement value) value {
	var result []byte
	start := 0
	for _, match := range regex.FindAllStringSubmatchIndex(text, -1) {
		result = append(result, text[start:match[0]]...)
		for rest := replacement.text; rest != ""; {
			var piece string
			var ok bool
			if piece, rest, ok = expand(rest, regex, text, match); !ok || len(result)+len(piece) > maxLength {
				return fault
			}
			result = append(result, piece...)
		}
		if replacement.kind != stringKind {
			return fault
		}
		start = match[1]
	}
	return concatenate(string(result), text[start:])
}

// expand reads one piece of a replacement: a byte, an escaped byte, $1 or ${name}.
func expand(template string, regex *regexp.Regexp, text string, match []int) (piece, rest string, ok bool) {
	group, rest := -1, template[1:]
	switch {
	case template[0] != '\\' && template[0] != '$':
		return template[:1], rest, true
	case template[0] == '\\' && rest != "":
		return rest[:1], rest[1:], true
	case has(rest, 0, "{"):
		if name, after, closed := strings.Cut(rest[1:], "}"); closed {
			group, rest = regex.SubexpIndex(name), after
		}
	default:
		// A number takes as many digits as still name a group.
		for has(rest, 0, digits) {
			longer := max(group, 0)*10 + int(rest[0]-'0')
			if longer > regex.NumSubexp() {
				break
			}
			group, rest = longer, rest[1:]
		}
	}
	if group < 0 || match[2*group] < 0 {
		return "", rest, group >= 0
	}
	return text[match[2*group]:match[2*group+1]], rest, true
}
