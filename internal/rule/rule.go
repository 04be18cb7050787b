// Package rule owns the selector language: JMS selectors, with the answers that
// ActiveMQ gives where it and the JMS specification differ. See docs/rules.md.
package rule

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/weirmq/weir/internal/message"
)

// ConvertStrings is a prefix that makes a rule convert a string which it compares
// with a number or a boolean. STOMP needs it, as its headers are all strings.
const ConvertStrings = "convert_string_expressions:"

const (
	maxLength  = 1 << 20 // bytes in a rule, and in a string that it builds
	maxDepth   = 1000    // operators and parentheses within each other
	maxPattern = 8 << 10 // bytes in a LIKE pattern, regular expression or XPath
)

// Rule is a parsed selector. The nil *Rule matches every message.
type Rule struct {
	text string
	root *node
}

// Parse reads a selector. Blank text gives the nil *Rule.
func Parse(text string) (*Rule, error) {
	if len(text) > maxLength {
		return nil, fmt.Errorf("a selector of %d bytes is longer than the limit of %d", len(text), maxLength)
	}
	source, convert := strings.CutPrefix(text, ConvertStrings)
	if strings.TrimSpace(source) == "" {
		return nil, nil
	}
	p := parser{scanner: newScanner(source), convert: convert}
	root := p.rule()
	if p.problem != "" {
		position := utf8.RuneCountInString(source[:p.problemAt]) + 1
		return nil, fmt.Errorf("invalid selector at character %d: %s", position, p.problem)
	}
	return &Rule{text: text, root: root}, nil
}

// String returns the text that Parse was given.
func (r *Rule) String() string {
	if r == nil {
		return ""
	}
	return r.text
}

// Match reports whether the rule is true of m, after the given number of failed
// deliveries. It is safe for concurrent use.
func (r *Rule) Match(m *message.Message, attempts int) bool {
	if r == nil {
		return true
	}
	s := subject{message: m, attempts: attempts}
	return s.satisfies(r)
}
