package broker

import (
	"context"
	"slices"

	"github.com/weirmq/weir/internal/message"
)

// Target names one backlog: a queue, or a subscription of a topic by the name that Stats shows.
type Target struct {
	Destination  message.Destination
	Subscription string
}

func (t Target) String() string {
	if t.Subscription == "" {
		return t.Destination.String()
	}
	return t.Destination.String() + "::" + t.Subscription
}

func (b *Broker) find(t Target) (*subscription, error) {
	if sub := b.definedAs(t.Destination); sub != nil {
		return sub, nil
	}
	if sub := b.named[DefinedOn(t.Destination.Name, t.Subscription)]; sub != nil && t.Destination.Kind == message.Topic {
		return sub, nil
	}
	d, err := b.existing(t.Destination)
	switch {
	case err != nil:
		return nil, err
	case d.queue != nil && t.Subscription != "":
		return nil, refuse(ErrInvalid, "%s is a queue, and has no subscriptions", d)
	case d.queue != nil:
		return d.queue, nil
	case t.Subscription == "":
		return nil, refuse(ErrInvalid, "%s is a topic, whose messages wait in its subscriptions; name one", d)
	}
	for sub := range d.subscribers.All() {
		if sub.label == t.Subscription {
			return sub, nil
		}
	}
	return nil, refuse(ErrNotFound, "%s has no subscription %q", d, t.Subscription)
}

// byTopic spells out a target that names a subscription as the queue "topic::name".
func (b *Broker) byTopic(t Target) Target {
	if sub := b.definedAs(t.Destination); sub != nil {
		return Target{sub.home(), sub.label}
	}
	return t
}

func (b *Broker) existing(name message.Destination) (*destination, error) {
	if d := b.destinations[name]; d != nil {
		return d, nil
	}
	return nil, refuse(ErrNotFound, "%s does not exist", name)
}

// Exists reports whether there is a destination of exactly that name.
func (s *Session) Exists(name message.Destination) bool {
	b := s.lock()
	defer b.mu.Unlock()
	return b.destinations[name] != nil || b.definedAs(name) != nil
}

// SubscriptionOf returns the name under which a target's subscription is joined or removed.
func (s *Session) SubscriptionOf(t Target) (SubscriptionName, error) {
	b := s.lock()
	defer b.mu.Unlock()
	sub, err := b.find(t)
	if err != nil {
		return SubscriptionName{}, err
	}
	return sub.Name, nil
}

// Listen waits until one of the targets has a message ready, and returns the first
// that has. It consumes nothing. A queue that does not exist is made.
func (s *Session) Listen(ctx context.Context, targets []Target) (Target, error) {
	b := s.lock()
	defer b.unlock()
	wake := newSignal()
	subs := make([]*subscription, len(targets))
	for i, t := range targets {
		var err error
		if t.Destination.Kind == message.Queue && b.definedAs(t.Destination) == nil {
			_, err = b.resolve(t.Destination)
		}
		if err == nil {
			subs[i], err = b.find(t)
		}
		if err != nil {
			return Target{}, err
		}
	}
	for _, sub := range subs {
		sub.listeners = append(sub.listeners, wake)
	}
	defer func() {
		for _, sub := range subs {
			sub.listeners = slices.DeleteFunc(sub.listeners, func(other signal) bool { return other == wake })
		}
	}()
	for {
		for i, sub := range subs {
			if sub.dropped {
				return Target{}, refuse(ErrNotFound, "%s was deleted", targets[i])
			}
			if sub.ready() > 0 {
				return targets[i], nil
			}
		}
		if err := firstError(s.usable(), ctx.Err()); err != nil {
			return Target{}, err
		}
		b.unlock()
		select {
		case <-wake:
		case <-ctx.Done():
		case <-b.stopping.Done():
		}
		b.lock()
	}
}
