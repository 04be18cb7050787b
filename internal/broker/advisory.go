package broker

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/weirmq/weir/internal/message"
)

// Advisories are ActiveMQ's topics that tell of the broker's own events. Its
// clients depend on those for temporary destinations. Each advise method sends to
// every subscriber, or only to the one given, which is how a newcomer is caught up.
const advisoryPrefix = "ActiveMQ.Advisory."

var advisoryKinds = [...]string{message.Queue: "Queue", message.Topic: "Topic", message.TempQueue: "TempQueue", message.TempTopic: "TempTopic"}

func isAdvisory(name message.Destination) bool {
	return name.Kind == message.Topic && strings.HasPrefix(name.Name, advisoryPrefix)
}

// advisoryTopic returns the topic of that name, or nil if nobody would hear it.
func (b *Broker) advisoryTopic(suffix string, only *subscription) *destination {
	name := message.Destination{Kind: message.Topic, Name: advisoryPrefix + suffix}
	if only != nil && !only.covers(name) {
		return nil
	}
	if d := b.destinations[name]; d != nil {
		return d
	}
	for sub := range b.wildcardSubscriptions {
		if sub.covers(name) {
			return b.createDestination(name, nil)
		}
	}
	return nil
}

// dropIfUnheard forgets an advisory topic that no subscription names outright.
func (b *Broker) dropIfUnheard(d *destination) {
	if !d.transient || !isAdvisory(d.Destination) || b.destinationsByID[d.id] == nil {
		return
	}
	for sub := range d.subscribers.All() {
		if slices.Contains(sub.sources, d.Destination) {
			return
		}
	}
	b.deleteDestination(d, message.Party{})
}

func (b *Broker) advise(topic *destination, only *subscription, content *message.Advisory, fields ...message.Field) {
	m := &message.Message{
		ID: b.newIDs(1), Destination: topic.Destination, Type: "Advisory", Body: content.Body(), EnqueuedAt: b.now,
		Properties: message.Properties(nil).With(append(fields,
			message.Field{Name: "originBrokerName", Value: b.options.Name}, message.Field{Name: "originBrokerId", Value: b.id})...),
	}
	b.label(m)
	if only == nil {
		b.publish(topic, m, false)
	} else if only.filter.Match(m, 0) {
		b.enqueue(topic, m, []*subscription{only}, false)
	}
	b.dropIfUnheard(topic)
}

func (b *Broker) adviseDestination(d *destination, event message.Event, only *subscription) {
	if isAdvisory(d.Destination) {
		return
	}
	if topic := b.advisoryTopic(advisoryKinds[d.Kind], only); topic != nil {
		content := message.Advisory{Event: event, Destination: d.Destination}
		if d.owner != nil {
			content.Connection = d.owner.Connection
		}
		b.advise(topic, only, &content)
	}
}

func (b *Broker) adviseConnection(s *Session, event message.Event, only *subscription) {
	if topic := b.advisoryTopic("Connection", only); topic != nil {
		b.advise(topic, only, &message.Advisory{Event: event, Connection: s.Connection, ClientID: s.ClientID, User: s.User, Address: s.Address})
	}
}

// usageTopic is the topic for the consumers or the producers of a destination.
func (b *Broker) usageTopic(role string, of message.Destination, only *subscription) *destination {
	if isAdvisory(of) || of.IsComposite() || of.IsPattern() {
		return nil
	}
	kind := message.Queue
	if of.Kind.IsTopic() {
		kind = message.Topic
	}
	return b.advisoryTopic(role+"."+advisoryKinds[kind]+"."+of.Name, only)
}

func (b *Broker) adviseConsumer(c *Consumer, event message.Event, only *subscription) {
	for _, part := range c.spec.Destination.Parts() {
		topic := b.usageTopic("Consumer", part, only)
		if topic == nil {
			continue
		}
		count := 0
		if d := b.destinations[part]; d != nil {
			count = d.consumerCount()
		}
		b.advise(topic, only, &message.Advisory{
			Event: event, Destination: part, Connection: c.session.Connection, Session: c.spec.Session, Number: c.spec.Number,
			ClientID: c.session.ClientID, Selector: c.spec.Selector, Subscription: c.spec.Subscription.Name,
		}, message.Field{Name: "consumerCount", Value: int32(count)})
	}
}

func (d *destination) consumerCount() (count int) {
	for _, sub := range d.subscriptions() {
		count += len(sub.Consumers())
	}
	return count
}

func (b *Broker) adviseProducer(s *Session, id ProducerID, to message.Destination, event message.Event, only *subscription) {
	for _, part := range to.Parts() {
		topic := b.usageTopic("Producer", part, only)
		if topic == nil {
			continue
		}
		count := 0
		for _, other := range b.sessions {
			for _, target := range other.producers {
				if slices.Contains(target.Parts(), part) {
					count++
				}
			}
		}
		b.advise(topic, only, &message.Advisory{Event: event, Destination: part, Connection: s.Connection, Session: id.Session, Number: id.Number},
			message.Field{Name: "producerCount", Value: int32(count)})
	}
}

// replayAdvisories tells a new subscriber what exists already.
func (b *Broker) replayAdvisories(sub *subscription) {
	wants := func(prefix string) bool {
		return slices.ContainsFunc(sub.sources, func(source message.Destination) bool {
			return isAdvisory(source) && (source.IsPattern() || strings.HasPrefix(source.Name, advisoryPrefix+prefix))
		})
	}
	// Every JMS connection asks for the temporary ones, so those are found without a search.
	var existing []*destination
	if wants("Temp") {
		existing = slices.AppendSeq(existing, maps.Keys(b.temporaries))
	}
	if wants("Queue") || wants("Topic") {
		for _, d := range b.destinations {
			if !d.transient {
				existing = append(existing, d)
			}
		}
	}
	slices.SortFunc(existing, func(x, y *destination) int { return cmp.Compare(x.id, y.id) })
	for _, d := range existing {
		b.adviseDestination(d, message.DestinationAdded, sub)
	}
	if !wants("Con") && !wants("Producer") {
		return
	}
	for _, s := range slices.SortedFunc(maps.Values(b.sessions), func(x, y *Session) int { return cmp.Compare(x.since, y.since) }) {
		b.adviseConnection(s, message.ConnectionAdded, sub)
		for c := range s.consumers {
			b.adviseConsumer(c, message.ConsumerAdded, sub)
		}
		for id, to := range s.producers {
			b.adviseProducer(s, id, to, message.ProducerAdded, sub)
		}
	}
}
