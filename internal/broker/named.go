package broker

import (
	"math"
	"strings"

	"github.com/weirmq/weir/internal/message"
	"github.com/weirmq/weir/internal/rule"
	"github.com/weirmq/weir/internal/store"
)

// SubscriptionName identifies a subscription that outlives a consumer or has several.
type SubscriptionName struct {
	// Topic is set for one that is defined on its topic, and ClientID for one that belongs to a client.
	Topic    string `json:"topic,omitempty"`
	ClientID string `json:"client_id,omitempty"`
	Name     string `json:"name"`
	// Durable subscriptions last until removed; others until their last consumer leaves.
	Durable bool `json:"durable,omitempty"`
}

func (n SubscriptionName) String() string {
	if n.ClientID == "" {
		return n.Name
	}
	return n.ClientID + ":" + n.Name
}

// namedSubscription returns the subscription that a spec names. As in JMS, one
// that exists with another source or selector is replaced, unless it is in use.
func (b *Broker) namedSubscription(spec subscriptionSpec, filter *rule.Rule, by message.Party) (*subscription, error) {
	name := spec.Name
	if err := firstError(checkText(ErrInvalid, "a subscription's name", name.Name), checkText(ErrInvalid, "a client id", name.ClientID)); err != nil {
		return nil, err
	}
	sub := b.named[name]
	switch {
	case sub == nil:
	case len(sub.Consumers()) > 0 && (!spec.Shared || sub.subscriptionSpec != spec):
		return nil, refuse(ErrInUse, "the subscription %s is in use by another consumer", name)
	case sub.Shared != spec.Shared:
		return nil, refuse(ErrInUse, "the subscription %s exists, and cannot change between shared and unshared; remove it first", name)
	case sub.subscriptionSpec == spec:
		return sub, nil
	default:
		b.removeSubscription(sub, by)
	}
	sub = b.subscribeToTopics(b.newSerial(), spec, filter)
	if sub.durable {
		b.putSubscription(sub)
	}
	return sub, nil
}

func (b *Broker) putSubscription(sub *subscription) {
	b.putDefinition(store.SubscriptionRecord, recordKey(sub.id), subscriptionRecord{subscriptionSpec: sub.subscriptionSpec})
}

// DefinedOn names the durable, shared subscription that belongs to a topic, and not to a client.
func DefinedOn(topic, name string) SubscriptionName {
	return SubscriptionName{Topic: topic, Name: name, Durable: true}
}

// definedAs returns the subscription that a client reaches as the queue "topic::name", if there is one.
func (b *Broker) definedAs(queue message.Destination) *subscription {
	if topic, name, ok := strings.Cut(queue.Name, "::"); ok && queue.Kind == message.Queue {
		return b.named[DefinedOn(topic, name)]
	}
	return nil
}

// FindSubscription returns the consumer spec that would resume a named subscription.
func (s *Session) FindSubscription(name SubscriptionName) (ConsumerSpec, bool) {
	b := s.lock()
	defer s.unlock()
	sub := b.named[name]
	if sub == nil {
		return ConsumerSpec{}, false
	}
	return sub.consumerSpec(), true
}

func (sub *subscription) consumerSpec() ConsumerSpec {
	return ConsumerSpec{
		Destination: message.ParseDestination(sub.Source, message.Topic), Selector: sub.Selector,
		Subscription: sub.Name, Shared: sub.Shared, NoLocal: sub.Except != "",
	}
}

// Unsubscribe removes a durable subscription that has no consumers. Its waiting messages end.
func (s *Session) Unsubscribe(name SubscriptionName, done Done) error {
	b := s.lock()
	defer s.unlock()
	switch sub := b.named[name]; {
	case s.usable() != nil:
		return s.usable()
	case sub == nil:
		return refuse(ErrNotFound, "there is no durable subscription %s", name)
	case len(sub.Consumers()) > 0:
		return refuse(ErrInUse, "the subscription %s is in use; close its consumers first", name)
	default:
		b.removeSubscription(sub, s.party)
	}
	b.whenDefined(s, done)
	return nil
}

// removeSubscription drops a durable subscription at once, and ends its backlog in the background.
func (b *Broker) removeSubscription(sub *subscription, by message.Party) {
	if sub.count == 0 {
		b.eraseSubscription(sub)
		return
	}
	b.log.Info("subscription removed", "subscription", sub.label, "waiting", sub.count, "user", by.User, "agent", by.Agent)
	b.dropSubscription(sub)
	record := subscriptionRecord{sub.subscriptionSpec, &by}
	b.putDefinition(store.SubscriptionRecord, recordKey(sub.id), record)
	b.endBacklog(store.Place{Subscription: sub.id}, record)
}

// endBacklog gives a page of a removed subscription's messages their history, and
// then queues itself for the next page. A restart begins it again.
func (b *Broker) endBacklog(from store.Place, record subscriptionRecord) {
	b.afterBarrier(func() error {
		page, err := b.store.Scan(store.Range{Start: from, End: math.MaxUint64, MaxItems: 4096, MaxBytes: math.MaxInt, RefsOnly: true})
		if err != nil {
			return err
		}
		b.lock()
		defer b.unlock()
		t := b.durably()
		for _, item := range page.Items {
			t.Ended = append(t.Ended, store.Ending{
				Ref: item.Ref, Outcome: store.Removed, At: b.now, Subscriber: record.Name.String(), By: *record.RemovedBy,
				Reason: "its subscription was removed",
			})
		}
		switch from.Position = page.Next; {
		case page.Next < math.MaxUint64:
			b.endBacklog(from, record)
		case from.Priority < message.MaxPriority:
			b.endBacklog(store.Place{Subscription: from.Subscription, Priority: from.Priority + 1}, record)
		default:
			b.putDefinition(store.SubscriptionRecord, recordKey(from.Subscription), nil)
		}
		return nil
	})
}
