package message

import (
	"fmt"
	"strings"
)

// Kind tells the name spaces of destinations apart. The values are stored.
type Kind uint8

// The kinds of destination. The zero Kind means "no destination".
const (
	Queue Kind = iota + 1
	Topic
	TempQueue
	TempTopic
)

var schemes = [...]string{Queue: "queue://", Topic: "topic://", TempQueue: "temp-queue://", TempTopic: "temp-topic://"}

// IsTopic reports whether each subscriber gets its own copy of a message.
func (k Kind) IsTopic() bool { return k == Topic || k == TempTopic }

// IsTemporary reports whether the destination ends with the connection that made it.
func (k Kind) IsTemporary() bool { return k == TempQueue || k == TempTopic }

// Destination names a queue or a topic. The name may be a wildcard pattern, or
// a composite: several names joined by commas.
type Destination struct {
	Kind Kind
	Name string
}

// ParseDestination reads "queue://orders" and its kin. A bare name gets the kind given.
func ParseDestination(text string, bare Kind) Destination {
	for kind := Queue; kind <= TempTopic; kind++ {
		if name, ok := strings.CutPrefix(text, schemes[kind]); ok {
			return Destination{kind, name}
		}
	}
	return Destination{bare, text}
}

// IsZero reports whether d stands for no destination.
func (d Destination) IsZero() bool { return d.Kind == 0 }

func (d Destination) String() string {
	if int(d.Kind) >= len(schemes) {
		return fmt.Sprintf("kind%d://%s", d.Kind, d.Name)
	}
	return schemes[d.Kind] + d.Name
}

// IsComposite reports whether d names several destinations.
func (d Destination) IsComposite() bool { return strings.IndexByte(d.Name, ',') >= 0 }

// Parts splits a composite into its distinct members, in order.
func (d Destination) Parts() []Destination {
	if !d.IsComposite() {
		return []Destination{d}
	}
	var parts []Destination
	seen := map[Destination]bool{}
	for name := range strings.SplitSeq(d.Name, ",") {
		part := ParseDestination(strings.TrimSpace(name), d.Kind)
		if part.Name != "" && !seen[part] {
			seen[part] = true
			parts = append(parts, part)
		}
	}
	return parts
}

// IsPattern reports whether a segment of the name is a wildcard.
func (d Destination) IsPattern() bool {
	if d.Kind.IsTemporary() || !strings.ContainsAny(d.Name, "*>") {
		return false
	}
	for segment := range strings.SplitSeq(d.Name, ".") {
		if segment == "*" || segment == ">" {
			return true
		}
	}
	return false
}

// Matches reports whether the pattern d covers other. In a pattern, "*" stands
// for one dot-separated segment and ">" for all that follow, or none.
func (d Destination) Matches(other Destination) bool {
	if d.Kind != other.Kind {
		return false
	}
	rest, more := other.Name, true
	for want := range strings.SplitSeq(d.Name, ".") {
		if want == ">" {
			return true
		}
		if !more {
			return false
		}
		var segment string
		segment, rest, more = strings.Cut(rest, ".")
		if want != "*" && want != segment {
			return false
		}
	}
	return !more
}
