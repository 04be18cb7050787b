package stomp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/weirmq/weir/internal/broker"
	wire "github.com/weirmq/weir/internal/codec/stomp"
	"github.com/weirmq/weir/internal/message"
	"github.com/weirmq/weir/internal/rule"
)

const (
	defaultPrefetch = 1000
	topicPrefetch   = 32767
	// writePatience is how long a closing ack:auto subscription waits for a write
	// under way. After that its messages go back, and the client may get them too.
	writePatience = 5 * time.Second
)

type ackMode uint8

const (
	ackAuto ackMode = iota
	ackCumulative
	ackIndividual
)

var ackModes = map[string]ackMode{"": ackAuto, "auto": ackAuto, "client": ackCumulative, "client-individual": ackIndividual}

type subscription struct {
	*broker.Consumer
	connection *connection
	number     uint64
	// id is empty if a 1.0 client gave none.
	id             string
	destination    message.Destination
	mode           ackMode
	browser        bool
	transformation string
	// staged counts the acknowledgements that wait in transactions.
	staged int

	// mu guards the rest, which the reader shares with the writer.
	mu      sync.Mutex
	stopped bool
	unacked unacked
	// writing is the last ack:auto tag in the write under way, or 0.
	writing uint64
	// wrote is made if the subscription stops during that write, and closed after it.
	wrote chan struct{}
}

func (c *connection) subscribe(f *wire.Frame, done broker.Done) error {
	s, err := c.newSubscription(f)
	if err != nil {
		return err
	}
	spec := broker.ConsumerSpec{
		Destination: s.destination, Browse: s.browser, NoLocal: f.Flag("activemq.noLocal"), Exclusive: f.Flag("activemq.exclusive"),
	}
	if selector := strings.TrimPrefix(f.Get("selector"), rule.ConvertStrings); strings.TrimSpace(selector) != "" {
		spec.Selector = rule.ConvertStrings + selector
	}
	if spec.Subscription, err = c.durableName(f); err != nil {
		return err
	}
	if spec.Priority, err = countIn(f, "activemq.priority", 0); err != nil {
		return err
	}
	prefetch := defaultPrefetch
	if s.destination.Kind.IsTopic() && !spec.Subscription.Durable {
		prefetch = topicPrefetch
	}
	if prefetch, err = countIn(f, "activemq.prefetchSize", prefetch); err != nil {
		return err
	}
	if s.Consumer, err = c.session.Subscribe(spec, s, done); err != nil {
		return err
	}
	if c.subscriptions[s.number] = s; s.id != "" {
		c.subscriptionIDs[s.id] = s
	}
	s.SetWindow(max(prefetch, 1)) // STOMP has no way to pull, so 0 would never deliver
	return nil
}

func (c *connection) newSubscription(f *wire.Frame) (*subscription, error) {
	id, err := c.subscriptionID(f)
	if err != nil {
		return nil, err
	}
	if c.subscriptionIDs[id] != nil {
		return nil, fmt.Errorf("the subscription id %q is in use on this connection", id)
	}
	mode, known := ackModes[strings.ToLower(strings.TrimSpace(f.Get("ack")))]
	if !known {
		return nil, fmt.Errorf("ack is %.64q, and must be auto, client or client-individual", f.Get("ack"))
	}
	destination, err := c.destinationOf(f)
	if err != nil {
		return nil, err
	}
	c.lastSubscription++
	return &subscription{
		connection: c, number: c.lastSubscription, id: id, destination: destination, mode: mode,
		browser: f.Flag("browser"), transformation: f.Get("transformation"),
	}, nil
}

func (c *connection) subscriptionID(f *wire.Frame) (string, error) {
	id, missing := f.Require("id")
	if c.version == wire.V10 {
		missing = nil
	}
	return id, cmp.Or(missing, checkLength("id", id))
}

func (c *connection) destinationOf(f *wire.Frame) (message.Destination, error) {
	text, err := f.Require("destination")
	if err != nil {
		return message.Destination{}, err
	}
	return c.names.Parse(text)
}

func countIn(f *wire.Frame, header string, otherwise int) (int, error) {
	text, given := f.Lookup(header)
	if !given {
		return otherwise, nil
	}
	n, err := strconv.ParseUint(strings.TrimSpace(text), 10, 31)
	if err != nil {
		return 0, fmt.Errorf("%s is %.64q, not a whole number from 0 to 2147483647", header, text)
	}
	return int(n), nil
}

// durableName returns the zero name if the frame has none.
func (c *connection) durableName(f *wire.Frame) (broker.SubscriptionName, error) {
	// ActiveMQ still takes the misspelling that it began with.
	name := cmp.Or(f.Get("activemq.subscriptionName"), f.Get("activemq.subcriptionName"))
	switch {
	case name == "":
		return broker.SubscriptionName{}, nil
	case c.session.ClientID == "":
		return broker.SubscriptionName{}, errors.New("a durable subscription needs the header client-id in CONNECT")
	}
	return broker.SubscriptionName{ClientID: c.session.ClientID, Name: strings.Clone(name), Durable: true}, nil
}

func (c *connection) unsubscribe(f *wire.Frame, done broker.Done) error {
	name, err := c.durableName(f)
	if err != nil {
		return err
	}
	if name.Durable {
		return c.session.Unsubscribe(name, done)
	}
	s, err := c.findSubscription(f)
	if err != nil {
		return err
	}
	for _, tx := range c.transactions {
		tx.enlist(s)
	}
	c.closeSubscriptions(false, s)
	confirm(done)
	return nil
}

func (c *connection) findSubscription(f *wire.Frame) (*subscription, error) {
	id, err := c.subscriptionID(f)
	switch s := c.subscriptionIDs[id]; {
	case err != nil || s != nil:
		return s, err
	case id != "":
		return nil, fmt.Errorf("this connection has no subscription with the id %q", id)
	}
	destination, err := c.destinationOf(f)
	if err != nil {
		return nil, err
	}
	var oldest *subscription
	for _, s := range c.subscriptions {
		if s.destination == destination && (oldest == nil || s.number < oldest.number) {
			oldest = s
		}
	}
	if oldest == nil {
		return nil, fmt.Errorf("this connection has no subscription to %s", c.names.Format(destination))
	}
	return oldest, nil
}

// closeSubscriptions first stops them all, so that none is handed what another gives back.
func (c *connection) closeSubscriptions(crashed bool, closing ...*subscription) {
	for _, s := range closing {
		s.stop()
	}
	patience, cancel := context.WithTimeout(context.Background(), writePatience)
	defer cancel()
	for _, s := range closing {
		if s.mode == ackAuto && s.awaitWrite(patience) {
			c.session.CloseConsumers(broker.SeenNone, s.Consumer)
		} else {
			s.Leave(crashed)
		}
		delete(c.subscriptions, s.number)
		delete(c.subscriptionIDs, s.id)
	}
}

func (s *subscription) stop() {
	s.SetWindow(0)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.stopped = true; s.writing != 0 {
		s.wrote = make(chan struct{})
	}
}

// awaitWrite reports whether every message that the client may have got has been consumed.
func (s *subscription) awaitWrite(patience context.Context) bool {
	if s.wrote == nil {
		return true
	}
	s.connection.flush() // earlier frames need not wait too
	select {
	case <-s.wrote:
		return true
	case <-s.connection.broken:
	case <-patience.Done():
	}
	return false
}

func (s *subscription) acceptWritten() {
	_ = s.Settle(broker.Settlement{Last: s.writing, Outcome: broker.Accept}, nil) // else they have gone back already
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.writing = 0; s.wrote != nil {
		close(s.wrote)
	}
}

// Deliver implements broker.Sink.
func (s *subscription) Deliver(d broker.Delivery) {
	s.connection.out.Push(output{to: s, delivery: d}, d.Size)
}

// Drained implements broker.Sink. STOMP never drains.
func (s *subscription) Drained(int) {}

// Ended implements broker.Sink.
func (s *subscription) Ended(reason error) {
	c := s.connection
	if reason != nil {
		c.out.Push(c.refusal(reason, ""), 0)
		return
	}
	c.out.Push(output{frame: wire.AppendBrowseEnd(nil, c.version, s.id, c.names.Format(s.destination))}, 0)
}
