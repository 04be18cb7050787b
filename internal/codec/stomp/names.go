package stomp

import (
	"fmt"
	"strings"

	"github.com/weirmq/weir/internal/message"
)

var (
	prefixes = [...]string{
		message.Queue: "/queue/", message.Topic: "/topic/",
		message.TempQueue: "/remote-temp-queue/", message.TempTopic: "/remote-temp-topic/",
	}
	localPrefixes = [...]string{message.TempQueue: "/temp-queue/", message.TempTopic: "/temp-topic/"}
)

// Names translates destinations for one connection. "/temp-queue/x" and
// "/temp-topic/x" are names that only that connection knows; everyone else sees
// "/remote-temp-queue/ID". With the zero Names, x is taken as the ID.
type Names struct {
	// Resolve returns the destination behind a local name such as {TempQueue, "x"}, making it on first use.
	Resolve func(local message.Destination) (message.Destination, error)
	// Local returns the "x" of a temporary destination, if it is this connection's own.
	Local func(temporary message.Destination) (name string, ok bool)
}

// Parse reads a destination header. A bare name is a queue, "topic://x" and its
// kin are accepted, and commas join several destinations into a composite.
// As in ActiveMQ, options after a question mark are no part of the name.
func (n Names) Parse(text string) (message.Destination, error) {
	text, _, _ = strings.Cut(text, "?")
	first, rest, composite := strings.Cut(text, ",")
	d, err := n.parseOne(first)
	if !composite || err != nil {
		return d, err
	}
	names := []string{d.Name}
	for member := range strings.SplitSeq(rest, ",") {
		part, err := n.parseOne(member)
		if err != nil {
			return message.Destination{}, err
		}
		if part.Kind != d.Kind {
			part.Name = part.String()
		}
		names = append(names, part.Name)
	}
	return message.Destination{Kind: d.Kind, Name: strings.Join(names, ",")}, nil
}

func (n Names) parseOne(text string) (message.Destination, error) {
	d, local := cutPrefix(strings.TrimSpace(text))
	if d.Name == "" {
		return message.Destination{}, fmt.Errorf("the destination %q has no name", text)
	}
	if local && n.Resolve != nil {
		return n.Resolve(d)
	}
	return d, nil
}

func cutPrefix(text string) (d message.Destination, local bool) {
	for kind := message.Queue; kind <= message.TempTopic; kind++ {
		if name, ok := strings.CutPrefix(text, prefixes[kind]); ok {
			return message.Destination{Kind: kind, Name: name}, false
		}
		if name, ok := strings.CutPrefix(text, localPrefixes[kind]); ok && kind.IsTemporary() {
			return message.Destination{Kind: kind, Name: name}, true
		}
	}
	return message.ParseDestination(text, message.Queue), false
}

// Format is the reverse of Parse.
func (n Names) Format(d message.Destination) string {
	prefix, name := n.spell(d)
	return prefix + name
}

// spell is Format in two parts, which saves joining them.
func (n Names) spell(d message.Destination) (prefix, name string) {
	if d.IsComposite() {
		var members []string
		for _, part := range d.Parts() {
			members = append(members, n.Format(part))
		}
		return "", strings.Join(members, ",")
	}
	if d.Kind.IsTemporary() && n.Local != nil {
		if name, ok := n.Local(d); ok {
			return localPrefixes[d.Kind], name
		}
	}
	if int(d.Kind) >= len(prefixes) {
		return "", d.String()
	}
	return prefixes[d.Kind], d.Name
}
