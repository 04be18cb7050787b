package broker

import (
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/weirmq/weir/internal/delivery"
	"github.com/weirmq/weir/internal/message"
	"github.com/weirmq/weir/internal/rule"
	"github.com/weirmq/weir/internal/store"
)

// subscription is a backlog with consumers: a queue's, or a subscriber's to topics.
type subscription struct {
	*delivery.Subscription
	id uint64
	// durable subscriptions keep their persistent messages in the store.
	durable    bool
	deadLetter message.Destination

	// queueOf is the queue that this belongs to. The rest is for topics.
	queueOf *destination
	subscriptionSpec
	// label is the name shown in history and statistics.
	label   string
	sources []message.Destination
	filter  *rule.Rule
	topics  set[*destination]

	// count is every message that has not ended, and byType those with a type.
	count  int64
	byType map[string]int64
	// pending is how many of them are in the pipeline.
	pending int
	ended   [store.Published + 1]uint64
	// discarded counts the non-persistent messages that expired or failed.
	discarded uint64
	// spilled is set once the store may have something of this subscription's that is not durable.
	spilled bool

	// listeners are woken after each dispatch.
	listeners        []signal
	touched, dropped bool
	timer            *time.Timer
	timerAt          int64
}

// subscriptionSpec is what a subscription to topics is made from.
type subscriptionSpec struct {
	// Name is zero for a subscription that ends with its one consumer.
	Name     SubscriptionName `json:"name"`
	Source   string           `json:"source"`
	Selector string           `json:"selector,omitempty"`
	Shared   bool             `json:"shared,omitempty"`
	// Except is the agent whose messages are left out.
	Except string `json:"except,omitempty"`
}

// subscriptionRecord is stored under the subscription's number.
type subscriptionRecord struct {
	subscriptionSpec
	// RemovedBy is set while the backlog of a removed subscription is being ended.
	RemovedBy *message.Party `json:"removed_by,omitempty"`
}

func recordKey(id uint64) string { return strconv.FormatUint(id, 10) }

func (b *Broker) addSubscription(id uint64, durable bool, settings Settings) *subscription {
	sub := &subscription{Subscription: delivery.New(id, &b.budget), id: id, durable: durable, timerAt: math.MaxInt64}
	sub.configure(settings)
	b.subscriptions[id] = sub
	return sub
}

func (sub *subscription) configure(settings Settings) {
	sub.Policy, sub.deadLetter = settings.policy(), settings.deadLetterQueue()
}

// home is the destination, or pattern, whose settings apply.
func (sub *subscription) home() message.Destination {
	if sub.queueOf != nil {
		return sub.queueOf.Destination
	}
	return sub.sources[0]
}

// subscribeToTopics enters a new or recovered subscription. Its spec has been checked.
func (b *Broker) subscribeToTopics(id uint64, spec subscriptionSpec, filter *rule.Rule) *subscription {
	sources := message.ParseDestination(spec.Source, message.Topic).Parts()
	sub := b.addSubscription(id, spec.Name.Durable, b.settingsFor(sources[0]))
	sub.subscriptionSpec, sub.label, sub.sources, sub.filter, sub.topics = spec, spec.Name.String(), sources, filter, set[*destination]{}
	if spec.Name.Name != "" {
		b.named[spec.Name] = sub
	}
	for _, source := range sources {
		if source.IsPattern() {
			b.wildcardSubscriptions.add(sub)
		} else if b.destinations[source] == nil && !source.Kind.IsTemporary() {
			b.createDestination(source, nil)
		}
		for _, topic := range b.matching(source) {
			sub.link(topic)
		}
	}
	if len(sources) > 1 {
		// A member that is deleted and made again must be linked again.
		b.wildcardSubscriptions.add(sub)
	}
	return sub
}

func (sub *subscription) covers(topic message.Destination) bool {
	return slices.ContainsFunc(sub.sources, func(source message.Destination) bool { return covers(source, topic) })
}

func (sub *subscription) link(topic *destination) {
	if _, linked := sub.topics[topic]; !linked {
		sub.topics.add(topic)
		topic.subscribers.Add(sub, sub.filter)
	}
}

// onlyOf reports whether the subscription has no other source than d.
func (sub *subscription) onlyOf(d *destination) bool {
	return sub.queueOf == d || len(sub.sources) == 1 && sub.sources[0] == d.Destination
}

const (
	// Each subscription counts this many types of message apart, and the rest as otherTypes.
	maxCountedTypes = 256
	maxTypeLength   = 128
	otherTypes      = "(other)"
)

// countedAs returns the name under which a message's type is counted.
func (sub *subscription) countedAs(messageType string) string {
	if messageType == "" || sub.byType[messageType] > 0 || len(sub.byType) < maxCountedTypes && len(messageType) <= maxTypeLength {
		return messageType
	}
	return otherTypes
}

func (sub *subscription) addCount(countedAs string, change int64) {
	if sub.count += change; countedAs == "" {
		return
	}
	switch count, known := sub.byType[countedAs]; {
	case count+change == 0:
		delete(sub.byType, countedAs)
	case known:
		sub.byType[countedAs] = count + change
	case sub.byType == nil:
		sub.byType = map[string]int64{strings.Clone(countedAs): change}
	default:
		sub.byType[strings.Clone(countedAs)] = change
	}
}

func (sub *subscription) stopTimer() {
	if sub.timer != nil {
		sub.timer.Stop()
	}
}

// dropSubscription takes a subscription out of the broker's memory, and ends its consumers.
func (b *Broker) dropSubscription(sub *subscription) {
	sub.dropped = true
	b.touch(sub)
	sub.stopTimer()
	delete(b.subscriptions, sub.id)
	delete(b.wildcardSubscriptions, sub)
	if b.named[sub.Name] == sub {
		delete(b.named, sub.Name)
	}
	for _, seated := range slices.Clone(sub.Consumers()) {
		seated.Owner.(*seat).lose(sub.home())
	}
	sub.Close()
	for topic := range sub.topics {
		topic.subscribers.Remove(sub)
		b.dropIfUnheard(topic)
	}
}

// eraseSubscription drops a subscription and whatever the store has of it, without history.
func (b *Broker) eraseSubscription(sub *subscription) {
	b.dropSubscription(sub)
	if sub.durable || sub.spilled {
		t := b.pipeline.open
		t.ErasedSubscriptions = append(t.ErasedSubscriptions, sub.id)
	}
	if sub.durable && sub.queueOf == nil {
		b.putDefinition(store.SubscriptionRecord, recordKey(sub.id), nil)
	}
}
