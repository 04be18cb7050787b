package rule

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

type tokenKind uint8

const (
	endToken tokenKind = iota
	// symbolToken is an operator, punctuation or a keyword in upper case.
	symbolToken
	nameToken
	stringToken
	numberToken
)

type token struct {
	kind       tokenKind
	text       string
	start, end int
}

var keywords = []string{"AND", "BETWEEN", "ESCAPE", "FALSE", "IN", "IS", "LIKE", "NOT", "NULL", "OR", "TRUE", "XPATH", "XQUERY"}

const (
	digits    = "0123456789"
	hexDigits = digits + "abcdefABCDEF"
)

// scanner remembers its first problem, and is at the end from then on.
type scanner struct {
	source    string
	token     token
	lastBreak int
	problem   string
	problemAt int
}

func newScanner(source string) scanner {
	s := scanner{source: source, lastBreak: strings.LastIndexAny(source, "\r\n")}
	s.advance()
	return s
}

func (s *scanner) fail(at int, format string, args ...any) {
	if s.problem == "" {
		s.problem, s.problemAt = fmt.Sprintf(format, args...), at
	}
	s.token = token{start: len(s.source), end: len(s.source)}
}

func (s *scanner) failExpecting(what string) {
	if t := s.token; t.kind == endToken {
		s.fail(t.start, "expected %s, found the end", what)
	} else {
		s.fail(t.start, "expected %s, found %.40q", what, s.source[t.start:t.end])
	}
}

func (s *scanner) at(symbol string) bool {
	return s.token.kind == symbolToken && s.token.text == symbol
}

func (s *scanner) accept(symbol string) bool {
	found := s.at(symbol)
	if found {
		s.advance()
	}
	return found
}

func (s *scanner) expect(symbol string) {
	if !s.accept(symbol) {
		s.failExpecting(`"` + symbol + `"`)
	}
}

// advance returns the current token and moves to the next.
func (s *scanner) advance() token {
	current := s.token
	start := s.skipSpace(current.end)
	rest := s.source[start:]
	kind, length := measure(rest)
	s.token = token{kind, rest[:max(length, 0)], start, start + length}
	switch {
	case length < 0:
		s.fail(start, "expected a closing ' for this string")
	case kind == stringToken:
		s.token.text = strings.ReplaceAll(rest[1:length-1], "''", "'")
	case kind == nameToken:
		if i := slices.IndexFunc(keywords, func(k string) bool { return len(k) == length && strings.EqualFold(k, s.token.text) }); i >= 0 {
			s.token.kind, s.token.text = symbolToken, keywords[i]
		}
	}
	return current
}

func (s *scanner) skipSpace(at int) int {
	for {
		at = skip(s.source, at, " \t\r\n\f")
		switch rest := s.source[at:]; {
		case strings.HasPrefix(rest, "--") && at < s.lastBreak: // with no line break after them, they are two minus signs
			at += strings.IndexAny(rest, "\r\n")
		case strings.HasPrefix(rest, "/*"):
			_, after, closed := strings.Cut(rest[2:], "*/")
			if !closed {
				s.fail(at, "expected a closing */ for this comment")
			}
			at = len(s.source) - len(after)
		default:
			return at
		}
	}
}

// measure finds the token that text starts with. An unclosed string has length -1.
func measure(text string) (kind tokenKind, length int) {
	first, size := utf8.DecodeRuneInString(text)
	switch {
	case text == "":
		return endToken, 0
	case first == '\'':
		return stringToken, stringLength(text)
	case has(text, 0, digits) || first == '.' && has(text, 1, digits):
		return numberToken, numberLength(text)
	case startsName(first):
		rest := strings.TrimLeftFunc(text, func(r rune) bool { return startsName(r) || unicode.IsDigit(r) })
		return nameToken, len(text) - len(rest)
	case first == '<' && has(text, 1, "=>") || first == '>' && has(text, 1, "="):
		return symbolToken, 2
	default:
		return symbolToken, size
	}
}

func startsName(r rune) bool { return r == '_' || r == '$' || unicode.IsLetter(r) }

func stringLength(text string) int {
	for i := 1; i < len(text); i++ {
		if text[i] != '\'' {
			continue
		}
		if i++; !has(text, i, "'") {
			return i
		}
	}
	return -1
}

func numberLength(text string) int {
	end := skip(text, 0, digits)
	if text[:end] == "0" && has(text, 1, "xX") && has(text, 2, hexDigits) {
		end = skip(text, 2, hexDigits)
	}
	if has(text, end, "lL") {
		return end + 1
	}
	if has(text, end, ".") {
		end = skip(text, end+1, digits)
	}
	if has(text, end, "eE") {
		exponent := end + 1
		if has(text, exponent, "+-") {
			exponent++
		}
		if has(text, exponent, digits) {
			return skip(text, exponent, digits)
		}
	}
	return end
}

func has(text string, at int, set string) bool {
	return at < len(text) && strings.IndexByte(set, text[at]) >= 0
}

func skip(text string, at int, set string) int {
	for has(text, at, set) {
		at++
	}
	return at
}
