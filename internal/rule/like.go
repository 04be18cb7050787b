package rule

import "unicode/utf8"

// likePattern holds characters and the two wildcards.
type likePattern []rune

const (
	anyCharacter rune = -1 - iota
	anyRun
	noEscape
)

// compileLike reads the escape as an ordinary character unless a wildcard or
// another escape follows it.
func compileLike(text string, escape rune) likePattern {
	runes := []rune(text)
	pattern := make(likePattern, 0, len(runes))
	for i := 0; i < len(runes); i++ {
		r := runes[i]
		switch {
		case r == escape && i+1 < len(runes) && (runes[i+1] == '%' || runes[i+1] == '_' || runes[i+1] == escape):
			i++
			r = runes[i]
		case r == '%':
			r = anyRun
		case r == '_':
			r = anyCharacter
		}
		pattern = append(pattern, r)
	}
	return pattern
}

// matches only ever backs up to the latest %, so it takes at most the length
// of the text times the length of the pattern.
func (p likePattern) matches(text string) bool {
	at, retryAt, retryText := 0, -1, ""
	for text != "" {
		r, size := utf8.DecodeRuneInString(text)
		switch {
		case at < len(p) && p[at] == anyRun:
			if at++; at == len(p) {
				return true
			}
			retryAt, retryText = at, text
		case at < len(p) && (p[at] == r || p[at] == anyCharacter):
			at, text = at+1, text[size:]
		case retryAt >= 0:
			_, size = utf8.DecodeRuneInString(retryText)
			retryText = retryText[size:]
			at, text = retryAt, retryText
		default:
			return false
		}
	}
	for at < len(p) && p[at] == anyRun {
		at++
	}
	return at == len(p)
}
