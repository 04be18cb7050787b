package broker

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/weirmq/weir/internal/message"
	"github.com/weirmq/weir/internal/rule"
)

// Definition is what an operator says of a destination, or of a pattern.
type Definition struct {
	Destination   message.Destination
	Settings      Settings
	Subscriptions []SubscriptionDefinition
}

// SubscriptionDefinition is a durable, shared subscription that belongs to its topic.
type SubscriptionDefinition struct {
	Name, Where string
}

// Change is one difference that Apply made, or would make.
type Change struct {
	Destination message.Destination
	// Subscription is empty for a change to the destination itself.
	Subscription string
	Created      bool
	// Before and After are the destination's own settings.
	Before, After Settings
	// WhereBefore and WhereAfter are the subscription's rule.
	WhereBefore, WhereAfter string
}

// Check names the first mistake in a definition.
func (d *Definition) Check() error {
	if err := firstError(checkConfigurable(d.Destination), d.Settings.Check()); err != nil {
		return err
	}
	names := set[string]{}
	for _, sub := range d.Subscriptions {
		if _, twice := names[sub.Name]; twice {
			return refuse(ErrInvalid, "%s has two subscriptions named %q", d.Destination, sub.Name)
		}
		if d.Destination.Kind != message.Topic {
			return refuse(ErrInvalid, "%s has subscriptions, which only a topic can", d.Destination)
		}
		if err := sub.Check(); err != nil {
			return err
		}
		names.add(sub.Name)
	}
	return nil
}

// Check names the first mistake in a subscription's definition.
func (d SubscriptionDefinition) Check() error {
	if d.Name == "" || strings.Contains(d.Name, ":") {
		return refuse(ErrInvalid, "a subscription needs a name, without a colon, and has %q", d.Name)
	}
	_, err := parseRule(d.Where)
	return firstError(checkText(ErrInvalid, "a subscription's name", d.Name), err)
}

func parseRule(text string) (*rule.Rule, error) {
	parsed, err := rule.Parse(text)
	if err != nil {
		return nil, refuse(ErrInvalidSelector, "%v", err)
	}
	return parsed, nil
}

// Apply makes what the definitions name and replaces its settings: all of it, or
// after an error nothing. It removes nothing, and a subscription whose rule changes
// keeps its backlog. It returns the differences, once they are durable.
func (s *Session) Apply(definitions []Definition, dryRun bool) ([]Change, error) {
	seen := set[message.Destination]{}
	for i := range definitions {
		d := &definitions[i]
		if _, twice := seen[d.Destination]; twice {
			return nil, refuse(ErrInvalid, "%s is defined twice", d.Destination)
		}
		if err := d.Check(); err != nil {
			return nil, err
		}
		seen.add(d.Destination)
	}
	b := s.lock()
	var changes []Change
	err := s.usable()
	for i := 0; i < len(definitions) && err == nil; i++ {
		changes, err = b.appendChanges(changes, &definitions[i]), b.checkHidesNoQueue(&definitions[i])
	}
	if err == nil && !dryRun && len(changes) > 0 {
		for _, change := range changes {
			b.makeChange(change)
		}
		b.refreshSettings()
	}
	b.unlock()
	return changes, firstError(err, b.barrier())
}

// checkHidesNoQueue refuses a new subscription whose "topic::name" is a queue in
// use, since that queue's messages and consumers would be cut off.
func (b *Broker) checkHidesNoQueue(d *Definition) error {
	for _, sub := range d.Subscriptions {
		name := message.Destination{Kind: message.Queue, Name: d.Destination.Name + "::" + sub.Name}
		if hidden := b.destinations[name]; hidden != nil && b.definedAs(name) == nil && hidden.queue.count+hidden.delayed+int64(hidden.consumerCount()) > 0 {
			return refuse(ErrInUse, "the subscription %q would hide %s, which has messages or consumers; empty or delete that first", sub.Name, name)
		}
	}
	return nil
}

func (b *Broker) appendChanges(changes []Change, d *Definition) []Change {
	name := d.Destination
	created := b.destinations[name] == nil && !isWildcard(name)
	if before := b.settings[name]; created || !reflect.DeepEqual(before, d.Settings) {
		changes = append(changes, Change{Destination: name, Created: created, Before: before, After: d.Settings})
	}
	for _, wanted := range d.Subscriptions {
		change := Change{Destination: name, Subscription: wanted.Name, WhereAfter: strings.TrimSpace(wanted.Where), Created: true}
		if sub := b.named[DefinedOn(name.Name, wanted.Name)]; sub != nil {
			change.Created, change.WhereBefore = false, sub.Selector
		}
		if change.Created || change.WhereBefore != change.WhereAfter {
			changes = append(changes, change)
		}
	}
	return changes
}

func (b *Broker) makeChange(c Change) {
	if c.Subscription == "" {
		if c.Created && b.destinations[c.Destination] == nil {
			b.createDestination(c.Destination, nil)
		}
		b.setSettings(c.Destination, c.After)
		return
	}
	name := DefinedOn(c.Destination.Name, c.Subscription)
	filter, _ := parseRule(c.WhereAfter) // checked by Apply
	sub := b.named[name]
	if sub == nil {
		sub = b.subscribeToTopics(b.newSerial(), subscriptionSpec{Name: name, Source: c.Destination.String(), Shared: true}, nil)
	}
	sub.Selector, sub.filter = c.WhereAfter, filter
	for topic := range sub.topics {
		topic.subscribers.Add(sub, filter)
	}
	b.putSubscription(sub)
}

// Definitions returns what Apply would need to make the broker's destinations
// again, by name. Clients' own durable subscriptions are left to them.
func (s *Session) Definitions() []Definition {
	b := s.lock()
	defer b.mu.Unlock()
	all := map[message.Destination]*Definition{}
	define := func(name message.Destination) *Definition {
		if all[name] == nil {
			all[name] = &Definition{Destination: name, Settings: b.settings[name]}
		}
		return all[name]
	}
	for name, d := range b.destinations {
		if !d.transient {
			define(name)
		}
	}
	for name := range b.settings {
		define(name)
	}
	for name, sub := range b.named {
		if name.Topic != "" {
			d := define(sub.home())
			d.Subscriptions = append(d.Subscriptions, SubscriptionDefinition{name.Name, sub.Selector})
		}
	}
	definitions := make([]Definition, 0, len(all))
	for _, name := range slices.SortedFunc(maps.Keys(all), compareNames) {
		slices.SortFunc(all[name].Subscriptions, func(x, y SubscriptionDefinition) int { return cmp.Compare(x.Name, y.Name) })
		definitions = append(definitions, *all[name])
	}
	return definitions
}

func compareNames(x, y message.Destination) int {
	return cmp.Or(cmp.Compare(x.Name, y.Name), cmp.Compare(x.Kind, y.Kind))
}
