package broker

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/weirmq/weir/internal/message"
	"github.com/weirmq/weir/internal/rule"
	"github.com/weirmq/weir/internal/store"
)

const (
	// MaxNameLength bounds, in bytes, the name of a destination, a subscription or a client.
	MaxNameLength = 1024
	// maxComposite bounds the members of a composite destination.
	maxComposite = 1000
)

type destination struct {
	id uint64
	message.Destination
	// transient destinations, temporary or advisory, are not stored, nor are their messages.
	transient bool
	// owner is the session with which a temporary destination ends.
	owner    *Session
	settings Settings

	// queue is a queue's one subscription.
	queue *subscription
	// feed is the topic, or pattern, of which a virtual topic's queue gets copies.
	feed message.Destination

	subscribers   rule.Index[*subscription]
	virtualQueues []*destination

	delayed  int64
	enqueued uint64
	// wasDelayed is set once the store may have something of a transient destination's.
	wasDelayed bool
}

// destinationRecord is stored under the destination's full name.
type destinationRecord struct {
	ID    uint64 `json:"id"`
	Queue uint64 `json:"queue,omitempty"`
}

// checkName refuses a destination that is not fit to be named, plain or pattern.
func checkName(name message.Destination) error {
	if name.Kind < message.Queue || name.Kind > message.TempTopic || name.Name == "" {
		return refuse(ErrInvalidDestination, "no destination was named")
	}
	return checkText(ErrInvalidDestination, "a destination's name", name.Name)
}

func checkText(kind error, what, text string) error {
	switch {
	case len(text) > MaxNameLength:
		return refuse(kind, "%s has %d bytes, and the limit is %d", what, len(text), MaxNameLength)
	case !utf8.ValidString(text) || strings.ContainsFunc(text, unicode.IsControl):
		return refuse(kind, "%s, %q, has a control character or is not UTF-8", what, text)
	}
	return nil
}

// partsOf splits a composite and checks its members.
func partsOf(name message.Destination) ([]message.Destination, error) {
	if count := strings.Count(name.Name, ",") + 1; count > maxComposite {
		return nil, refuse(ErrInvalidDestination, "a composite destination has %d members, and the limit is %d", count, maxComposite)
	}
	parts := name.Parts()
	if len(parts) == 0 {
		return nil, checkName(message.Destination{})
	}
	for _, part := range parts {
		if err := checkName(part); err != nil {
			return nil, err
		}
	}
	return parts, nil
}

// feedOf returns the virtual topic that a queue named Consumer.X.VirtualTopic.Y gets copies of.
func feedOf(queue message.Destination) message.Destination {
	rest, ok := strings.CutPrefix(queue.Name, "Consumer.")
	group, topic, _ := strings.Cut(rest, ".")
	if !ok || queue.Kind != message.Queue || group == "*" || group == ">" || !strings.HasPrefix(topic, "VirtualTopic.") {
		return message.Destination{}
	}
	return message.Destination{Kind: message.Topic, Name: topic}
}

// isWildcard reports whether a name stands for other destinations. A virtual
// topic's queue is one queue, even if it is fed by a pattern.
func isWildcard(name message.Destination) bool { return name.IsPattern() && feedOf(name).IsZero() }

// covers reports whether a consumer of pattern gets d's messages. Only a pattern
// that asks for advisories gets them.
func covers(pattern, d message.Destination) bool {
	return pattern.Matches(d) && isAdvisory(pattern) == isAdvisory(d)
}

// resolve returns the one destination of a name, which is made on first use unless it is temporary.
func (b *Broker) resolve(name message.Destination) (*destination, error) {
	if d := b.destinations[name]; d != nil {
		return d, nil
	}
	if err := firstError(checkName(name), checkSingle(name)); err != nil {
		return nil, err
	}
	switch {
	case name.Kind.IsTemporary():
		return nil, refuse(ErrNotFound, "%s does not exist: it was deleted, or its connection has ended", name)
	case b.definedAs(name) != nil:
		return nil, refuse(ErrInvalidDestination, "%s is a subscription; send to its topic", name)
	}
	return b.createDestination(name, nil), nil
}

func checkSingle(name message.Destination) error {
	if isWildcard(name) || name.IsComposite() {
		return refuse(ErrInvalidDestination, "%s stands for many destinations, and here one is needed", name)
	}
	return nil
}

func (b *Broker) createDestination(name message.Destination, owner *Session) *destination {
	name.Name = strings.Clone(name.Name)
	record := destinationRecord{ID: b.newSerial()}
	if !name.Kind.IsTopic() {
		record.Queue = b.newSerial()
	}
	d := b.addDestination(name, record)
	if d.owner = owner; !d.transient {
		b.putDefinition(store.DestinationRecord, name.String(), record)
	}
	b.adviseDestination(d, message.DestinationAdded, nil)
	return d
}

// addDestination enters a new or recovered destination, and ties it to the patterns that cover it.
func (b *Broker) addDestination(name message.Destination, record destinationRecord) *destination {
	d := &destination{
		id: record.ID, Destination: name, feed: feedOf(name),
		transient: name.Kind.IsTemporary() || isAdvisory(name), settings: b.settingsFor(name),
	}
	b.destinations[name], b.destinationsByID[d.id] = d, d
	if name.Kind.IsTopic() {
		for sub := range b.wildcardSubscriptions {
			if sub.covers(name) {
				sub.link(d)
			}
		}
		if strings.HasPrefix(name.Name, "VirtualTopic.") {
			for queue := range b.virtualQueues {
				d.feedIfCovered(queue)
			}
		}
		return d
	}
	d.queue = b.addSubscription(record.Queue, !d.transient, d.settings)
	d.queue.queueOf = d
	for c := range b.wildcardConsumers {
		if slices.ContainsFunc(c.patterns, func(pattern message.Destination) bool { return covers(pattern, name) }) {
			c.sit(d.queue)
		}
	}
	if !d.feed.IsZero() {
		b.virtualQueues.add(d)
		for _, topic := range b.matching(d.feed) {
			topic.feedIfCovered(d)
		}
	}
	return d
}

func (d *destination) feedIfCovered(queue *destination) {
	if queue.feed.Matches(d.Destination) {
		d.virtualQueues = append(d.virtualQueues, queue)
	}
}

// matching returns the existing destinations that a name or pattern covers, by name.
func (b *Broker) matching(pattern message.Destination) []*destination {
	var found []*destination
	if !isWildcard(pattern) {
		if d := b.destinations[pattern]; d != nil {
			found = append(found, d)
		}
		return found
	}
	for name, d := range b.destinations {
		if covers(pattern, name) {
			found = append(found, d)
		}
	}
	slices.SortFunc(found, func(x, y *destination) int { return strings.Compare(x.Name, y.Name) })
	return found
}

// CreateDestination makes a destination, or each of a composite's, if it does
// not exist. A temporary one belongs to the session. Patterns are passed over.
func (s *Session) CreateDestination(name message.Destination, done Done) error {
	b := s.lock()
	defer s.unlock()
	parts, err := partsOf(name)
	if err = firstError(s.usable(), err); err != nil {
		return err
	}
	for _, part := range parts {
		switch d := b.destinations[part]; {
		case d != nil && part.Kind.IsTemporary() && d.owner != s:
			return refuse(ErrInUse, "%s belongs to another connection", part)
		case d != nil || isWildcard(part) || isAdvisory(part) || b.definedAs(part) != nil:
		case part.Kind.IsTemporary():
			d = b.createDestination(part, s)
			s.temporaries.add(d)
			b.temporaries.add(d)
		default:
			b.createDestination(part, nil)
		}
	}
	b.confirmAfter(!name.Kind.IsTemporary() && b.pipeline.defined > b.pipeline.committed, s, done)
	return nil
}

// DeleteDestination erases a destination, or all that a pattern or composite
// names, with their messages, history and durable subscriptions. It refuses if
// any is in use. One that does not exist is no error.
func (s *Session) DeleteDestination(name message.Destination, done Done) error {
	b := s.lock()
	defer s.unlock()
	parts, err := partsOf(name)
	if err = firstError(s.usable(), err); err != nil {
		return err
	}
	var doomed []*destination
	for _, part := range parts {
		doomed = append(doomed, b.matching(part)...)
	}
	for _, d := range doomed {
		if err := d.checkUnused(s); err != nil {
			return err
		}
	}
	for _, d := range doomed {
		if b.destinationsByID[d.id] != nil {
			b.deleteDestination(d, s.party)
		}
	}
	b.confirmAfter(!name.Kind.IsTemporary(), s, done)
	return nil
}

func (d *destination) checkUnused(by *Session) error {
	if d.owner != nil && d.owner != by {
		return refuse(ErrInUse, "%s belongs to another connection", d)
	}
	for _, sub := range d.subscriptions() {
		_, inFlight := sub.Taken()
		switch {
		case len(sub.Consumers()) > 0:
			return refuse(ErrInUse, "%s has consumers; close them first", d)
		case inFlight > 0 && sub.durable:
			return refuse(ErrInUse, "%s has messages in an unfinished transaction or repair", d)
		case !sub.onlyOf(d) && sub.count > 0:
			return refuse(ErrInUse, "the subscription %s spans %s and has messages waiting; empty it or remove it first", sub.label, d)
		}
	}
	return nil
}

// subscriptions returns a queue's own subscription, or all that get a topic's messages.
func (d *destination) subscriptions() []*subscription {
	if d.queue != nil {
		return []*subscription{d.queue}
	}
	return slices.Collect(d.subscribers.All())
}

func (b *Broker) deleteDestination(d *destination, by message.Party) {
	var waiting int64
	delete(b.destinations, d.Destination)
	delete(b.destinationsByID, d.id)
	for _, sub := range d.subscriptions() {
		if sub.onlyOf(d) {
			waiting += sub.count
			b.eraseSubscription(sub)
		} else {
			delete(sub.topics, d)
		}
	}
	if !d.feed.IsZero() {
		delete(b.virtualQueues, d)
		for _, topic := range b.matching(d.feed) {
			topic.virtualQueues = slices.DeleteFunc(topic.virtualQueues, func(queue *destination) bool { return queue == d })
		}
	}
	if d.owner != nil {
		delete(d.owner.temporaries, d)
		delete(b.temporaries, d)
	}
	if !d.transient || d.wasDelayed {
		t := b.durably()
		t.ErasedDestinations = append(t.ErasedDestinations, d.id)
	}
	if !d.transient {
		b.putDefinition(store.DestinationRecord, d.String(), nil)
		if _, configured := b.settings[d.Destination]; configured {
			b.setSettings(d.Destination, Settings{})
		}
		b.log.Info("destination deleted", "destination", d.String(), "waiting", waiting, "delayed", d.delayed, "user", by.User, "agent", by.Agent)
	}
	b.adviseDestination(d, message.DestinationRemoved, nil)
}

func firstError(errs ...error) error {
	for _, err := range errs {
		if err != nil {
			return err
		}
	}
	return nil
}
