package broker

import (
	"slices"
	"strings"
	"time"

	"github.com/weirmq/weir/internal/delivery"
	"github.com/weirmq/weir/internal/message"
	"github.com/weirmq/weir/internal/rule"
)

// ConsumerSpec says what a consumer wants.
type ConsumerSpec struct {
	// Destination may be a pattern or a composite.
	Destination message.Destination
	Selector    string
	// Subscription names a subscription to topics, which is made if need be. With
	// no Name, the consumer has one of its own that ends with it.
	Subscription SubscriptionName
	// Shared lets several consumers share the named subscription.
	Shared bool
	// Join takes the named subscription as it is, and fails if there is none. The
	// Selector then chooses among its messages, as on a queue.
	Join bool
	// Browse lists what is in a queue, or a joined subscription, and consumes nothing.
	Browse bool
	// NoLocal leaves out topic messages sent under the session's client id.
	NoLocal   bool
	Exclusive bool
	Priority  int
	// Presettled messages end as they are delivered, and are lost if the client never gets them.
	Presettled bool
	// Redelivers is set for a client that retries by itself: it keeps what it
	// rolled back, and says GiveUp by its own count.
	Redelivers bool
	// Urgent deliveries do not wait for the session to have room, and have no Size.
	Urgent bool
	// Session and Number identify the consumer in advisories. One is made up if both are 0.
	Session, Number int64
}

// Sink is a door's side of a consumer. Its methods run under the broker's lock, like Done.
type Sink interface {
	Deliver(d Delivery)
	// Drained answers Drain or Pull: nothing is left, and the unused credit is gone.
	Drained(unused int)
	// Ended says that nothing more will come. The reason is nil at the end of a
	// browse; otherwise the consumer's destination is gone. The door still closes it.
	Ended(reason error)
}

// Delivery is a message for a consumer.
type Delivery struct {
	// Message is shared, and must not be changed.
	Message *message.Message
	// Tag names the delivery in a Settlement. Tags rise across the whole broker.
	Tag uint64
	// Attempts counts the failed deliveries before this one.
	Attempts int
	// Size must be given back with Session.Written.
	Size         int
	FirstInGroup bool
	// Managed is set for a retry under the destination's own max_attempts, which overrules the client's count.
	Managed bool
}

// Consumer receives from one or more subscriptions. It starts with no credit.
type Consumer struct {
	session  *Session
	spec     ConsumerSpec
	sink     Sink
	selector *rule.Rule
	// filtered is the subscription to topics that has applied the selector already.
	filtered *subscription
	closed   bool

	seats []*seat
	// patterns are the queue wildcards, which gain seats as queues are made.
	patterns []message.Destination
	browser  *browser
	// turn is the seat that is offered new credit first.
	turn int

	credit delivery.Credit
	// window is how many deliveries may be open at once, or 0 when credit is given outright.
	window, open int
	delivered    uint64
	// pulling is set while a Pull may still time out, which pull then times.
	pulling     bool
	pull        *time.Timer
	outstanding outstanding
	// seenThrough is the highest tag that the client has spoken of.
	seenThrough uint64
	// settlesInTransactions is set once it has.
	settlesInTransactions bool
}

// seat is a consumer's place at one subscription.
type seat struct {
	delivery.Consumer
	owner *Consumer
	sub   *subscription
}

// Subscribe opens a consumer. done is called once whatever it made is durable.
func (s *Session) Subscribe(spec ConsumerSpec, sink Sink, done Done) (*Consumer, error) {
	selector, err := parseRule(spec.Selector)
	if err != nil {
		return nil, err
	}
	parts, err := partsOf(spec.Destination)
	b := s.lock()
	defer s.unlock()
	if err = firstError(s.usable(), err); err != nil {
		return nil, err
	}
	if spec.Session == 0 && spec.Number == 0 {
		s.lastNumber++
		spec.Number = s.lastNumber
	}
	c := &Consumer{session: s, spec: spec, sink: sink, selector: selector, credit: delivery.Credit{Bytes: &s.room}}
	if spec.Urgent {
		c.credit.Bytes = new(-minRoom)
	}
	subs, err := c.findSubscriptions(parts)
	if err != nil {
		return nil, err
	}
	s.consumers.add(c)
	if spec.Browse {
		c.startBrowser(subs)
	} else {
		for _, sub := range subs {
			c.sit(sub)
		}
		if len(c.patterns) > 0 {
			b.wildcardConsumers.add(c)
		}
	}
	b.adviseConsumer(c, message.ConsumerAdded, nil)
	b.whenDefined(s, done)
	return c, nil
}

// findSubscriptions finds or makes the subscriptions behind the parts of the consumer's destination.
func (c *Consumer) findSubscriptions(parts []message.Destination) ([]*subscription, error) {
	b, name := c.session.broker, c.spec.Subscription
	if c.spec.Join {
		sub := b.named[name]
		if sub == nil {
			return nil, refuse(ErrNotFound, "there is no subscription %s on %s", name, c.spec.Destination)
		}
		if !sub.Shared && !c.spec.Browse && len(sub.Consumers()) > 0 {
			return nil, refuse(ErrInUse, "the subscription %s is in use by another consumer", name)
		}
		return []*subscription{sub}, nil
	}
	var topics []string
	for _, part := range parts {
		if err := c.checkPart(part); err != nil {
			return nil, err
		}
		if part.Kind.IsTopic() {
			topics = append(topics, part.String())
		}
	}
	var subs []*subscription
	if len(topics) > 0 {
		sub, err := c.topicSubscription(strings.Join(topics, ","))
		if err != nil {
			return nil, err
		}
		subs, c.filtered = append(subs, sub), sub
	}
	seated := set[*destination]{}
	for _, part := range parts {
		switch defined := b.definedAs(part); {
		case part.Kind.IsTopic():
			continue
		case defined != nil:
			subs = append(subs, defined)
			continue
		case isWildcard(part):
			c.patterns = append(c.patterns, part)
		case b.destinations[part] == nil:
			b.createDestination(part, nil)
		}
		for _, d := range b.matching(part) {
			if _, twice := seated[d]; !twice {
				seated.add(d)
				subs = append(subs, d.queue)
			}
		}
	}
	return subs, nil
}

func (c *Consumer) checkPart(part message.Destination) error {
	switch named := c.spec.Subscription.Name != ""; {
	case c.spec.Browse && part.Kind.IsTopic():
		return refuse(ErrInvalidDestination, "%s is a topic, and only a queue or a subscription can be browsed", part)
	case named && part.Kind != message.Topic:
		return refuse(ErrInvalidDestination, "a named subscription needs a topic, and %s is not one", part)
	case !part.Kind.IsTemporary():
		return nil
	}
	d, err := c.session.broker.resolve(part)
	if err == nil && d.owner != c.session && !c.spec.Browse {
		return refuse(ErrInvalidDestination, "%s belongs to another connection, and only that one may receive from it", part)
	}
	return err
}

func (c *Consumer) topicSubscription(source string) (*subscription, error) {
	b := c.session.broker
	spec := subscriptionSpec{Name: c.spec.Subscription, Source: source, Selector: strings.TrimSpace(c.spec.Selector), Shared: c.spec.Shared}
	if c.spec.NoLocal {
		spec.Except = c.session.party.Agent
	}
	if spec.Name.Name != "" {
		return b.namedSubscription(spec, c.selector, c.session.party)
	}
	spec.Name = SubscriptionName{}
	sub := b.subscribeToTopics(b.newSerial(), spec, c.selector)
	b.replayAdvisories(sub)
	return sub, nil
}

func (c *Consumer) sit(sub *subscription) {
	at := &seat{owner: c, sub: sub}
	at.Consumer = delivery.Consumer{
		Owner: at, Credit: &c.credit, Priority: c.spec.Priority, Exclusive: c.spec.Exclusive, Redelivers: c.spec.Redelivers,
		Discards: c.spec.Redelivers && sub.queueOf == nil && sub.Name.Name == "" && sub.Policy.MaxAttempts == 0,
	}
	if c.selector != nil && sub != c.filtered {
		at.Selector = c.selector
	}
	c.seats = append(c.seats, at)
	sub.Attach(&at.Consumer)
	c.session.broker.touch(sub)
}

// lose takes away a seat whose subscription is being dropped.
func (at *seat) lose(source message.Destination) {
	c := at.owner
	c.seats = slices.DeleteFunc(c.seats, func(other *seat) bool { return other == at })
	if len(c.seats)+len(c.patterns) == 0 && !c.closed {
		c.sink.Ended(refuse(ErrNotFound, "%s was deleted", source))
		c.session.broker.needsFlush(c.session)
	}
}

func (at *seat) deliver(d delivery.Delivery) {
	c, e := at.owner, d.Entry
	e.Tag = c.hand(at.sub, e, Delivery{
		Message: d.Message, Attempts: int(e.Attempts), Size: int(e.Size), FirstInGroup: d.FirstInGroup,
		Managed: e.Attempts > 0 && at.sub.Policy.MaxAttempts > 0,
	})
	if c.spec.Presettled {
		c.session.broker.end(at.sub, e, c.session.accepted(0))
	}
}

// hand passes a delivery to the door, and returns its tag. A browser's has no entry.
func (c *Consumer) hand(sub *subscription, e *delivery.Entry, d Delivery) uint64 {
	b := c.session.broker
	b.effects.lastTag++
	if d.Tag = b.effects.lastTag; c.spec.Urgent {
		d.Size = 0
	}
	c.delivered++
	c.session.received++
	if c.spec.Presettled {
		c.refill()
	} else {
		c.open++
		c.outstanding.add(held{tag: d.Tag, label: hashLabel(d.Message.Label), sub: sub, entry: e, open: true})
	}
	if c.credit.Messages == 0 {
		c.stopPull()
	}
	c.sink.Deliver(d)
	b.needsFlush(c.session)
	return d.Tag
}

// CloseConsumers closes consumers of the session together, so that none is handed
// what another gives back. Messages settled in an open transaction stay with it.
func (s *Session) CloseConsumers(seen Seen, consumers ...*Consumer) {
	s.lock()
	defer s.unlock()
	for _, c := range consumers {
		c.close(seen)
	}
}

func (c *Consumer) close(seen Seen) {
	if c.closed {
		return
	}
	b := c.session.broker
	c.closed = true
	c.stopPull()
	delete(b.effects.draining, c)
	delete(b.wildcardConsumers, c)
	delete(c.session.consumers, c)
	failed := c.failedIfSeen(uint64(seen))
	for _, at := range slices.Clone(c.seats) {
		if sub := at.sub; sub.queueOf == nil && !sub.durable && len(sub.Consumers()) == 1 {
			b.eraseSubscription(sub)
		} else {
			sub.Detach(b.now, &at.Consumer, failed, b.fx(sub))
		}
	}
	c.seats, c.outstanding = nil, outstanding{}
	c.wake()
	b.adviseConsumer(c, message.ConsumerRemoved, nil)
}
