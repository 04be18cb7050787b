package rule

import "slices"

// literalSet is the list after IN: strings, or numbers, which ActiveMQ lacks.
type literalSet struct {
	items []value
	texts map[string]bool
}

// add reports whether v is of a kind that the set can hold.
func (s *literalSet) add(v value) bool {
	switch {
	case v.isNumber() && s.texts == nil:
	case v.kind == stringKind && len(s.items) == 0:
		s.texts = map[string]bool{v.text: true}
	case v.kind == stringKind && s.texts != nil:
		s.texts[v.text] = true
	default:
		return false
	}
	s.items = append(s.items, v)
	return true
}

// contains is unknown for a value that is not of the set's kind.
func (s *literalSet) contains(v value, convert bool) value {
	switch {
	case s.texts != nil && v.kind == stringKind:
		return boolValue(s.texts[v.text])
	case s.texts == nil && (v.isNumber() || convert && v.kind == stringKind):
		return boolValue(slices.ContainsFunc(s.items, func(item value) bool { return equal(v, item, convert).isTrue() }))
	default:
		return value{}
	}
}
