package openwire

import (
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/weirmq/weir/internal/broker"
	wire "github.com/weirmq/weir/internal/codec/openwire"
	"github.com/weirmq/weir/internal/message"
)

// temporaryAdvisories is what every Java connection subscribes to.
const temporaryAdvisories = "ActiveMQ.Advisory.TempQueue,ActiveMQ.Advisory.TempTopic"

type consumer struct {
	*broker.Consumer
	connection  *connection
	id          wire.ConsumerID
	destination message.Destination
	prefetch    int32
	presettled  bool
	// firstTag is that of its first delivery. A lower one is from before a failover.
	firstTag atomic.Uint64
}

func (c *connection) subscribe(info *wire.ConsumerInfo) error {
	if c.consumers[info.Consumer] != nil { // repeated after a failover
		c.session.Sync(c.done(info.Header))
		return nil
	}
	// A client refuses to send to a temporary destination until it has been told of
	// it, so that news must not wait behind a window while the request overtakes it.
	urgent := info.Consumer.Session == -1 && strings.HasPrefix(info.Destination.Name, temporaryAdvisories)
	spec := broker.ConsumerSpec{
		Destination: info.Destination, Selector: info.Selector, Browse: info.Browser,
		NoLocal: info.NoLocal, Exclusive: info.Exclusive, Priority: int(info.Priority),
		Redelivers: true, Presettled: urgent, Urgent: urgent, Session: info.Consumer.Session, Number: info.Consumer.Value,
	}
	if info.Subscription != "" && info.Destination.Kind.IsTopic() {
		spec.Subscription = broker.SubscriptionName{ClientID: c.session.ClientID, Name: info.Subscription, Durable: true}
	}
	added := &consumer{connection: c, id: info.Consumer, destination: info.Destination, presettled: urgent}
	var err error
	if added.Consumer, err = c.session.Subscribe(spec, added, c.done(info.Header)); err != nil {
		return err
	}
	c.consumers[info.Consumer] = added
	added.setPrefetch(info.Prefetch)
	return nil
}

func (r *consumer) setPrefetch(prefetch int32) {
	if r.presettled {
		prefetch = max(prefetch, 1000)
	}
	r.prefetch = prefetch
	r.SetWindow(int(prefetch))
}

func (c *connection) control(command *wire.ConsumerControl) {
	if r := c.consumers[command.Consumer]; r != nil && command.Prefetch != r.prefetch {
		r.setPrefetch(command.Prefetch)
	}
}

func (c *connection) pull(command *wire.MessagePull) {
	r := c.consumers[command.Consumer]
	if r == nil || r.prefetch > 0 {
		return
	}
	wait := broker.Forever
	if command.Timeout != 0 && command.Timeout < broker.Forever.Milliseconds() {
		wait = time.Duration(max(command.Timeout, 0)) * time.Millisecond
	}
	r.Pull(1, wait)
}

func (c *connection) closeConsumers(of wire.SessionID, seen broker.Seen) {
	var closing []*broker.Consumer
	for id, r := range c.consumers {
		if id.Session == of.Value {
			closing = append(closing, r.Consumer)
			delete(c.consumers, id)
		}
	}
	c.session.CloseConsumers(seen, closing...)
}

// Deliver implements broker.Sink.
func (r *consumer) Deliver(d broker.Delivery) {
	if r.firstTag.Load() == 0 {
		r.firstTag.Store(d.Tag)
	}
	r.connection.out.Push(output{consumer: r, delivery: d}, d.Size)
}

// Drained implements broker.Sink.
func (r *consumer) Drained(unused int) {
	if unused > 0 {
		r.connection.out.Push(output{consumer: r}, 0)
	}
}

// Ended implements broker.Sink.
func (r *consumer) Ended(reason error) {
	if reason == nil {
		r.connection.out.Push(output{consumer: r}, 0)
	}
}

// undeliverable dead-letters a message that OpenWire cannot carry.
func (r *consumer) undeliverable(tag uint64, cause error) {
	reason := "it cannot be given to an OpenWire client: " + cause.Error()
	_ = r.Settle(broker.Settlement{First: tag, Last: tag, Outcome: broker.Reject, Reason: reason}, nil) // else it has gone back already
	r.connection.writer.session.Flush()
}

var outcomes = map[wire.AckType]broker.Outcome{
	wire.AckDelivered: broker.Received, wire.AckPoison: broker.GiveUp, wire.AckStandard: broker.Accept,
	wire.AckRedelivered: broker.Failed, wire.AckIndividual: broker.Accept, wire.AckExpired: broker.Expire,
}

var errNotHeld = errors.New("a message being acknowledged was not delivered on this connection")

func (c *connection) acknowledge(ack *wire.MessageAck) error {
	c.replay.underWay = false
	st := broker.Settlement{Outcome: outcomes[ack.Type]}
	if st.Outcome == 0 {
		return fmt.Errorf("an acknowledgement has the unknown type %d", ack.Type)
	}
	// Only consumption is part of a transaction.
	if st.Outcome == broker.Accept && ack.Transaction.Kind != wire.NoTransaction {
		tx, err := c.enlist(ack.Transaction)
		if err != nil {
			return err
		}
		st.Transaction, tx.replayedWithoutAck = tx.Transaction, false
	}
	if cause := ack.PoisonCause; cause.Class != "" {
		st.Reason = cause.Class + ": " + cause.Message
	}
	r, err := c.consumers[ack.Consumer], errNotHeld
	if r != nil && !r.presettled && r.span(ack, &st) {
		if err = r.Settle(st, c.done(ack.Header)); err == nil {
			return nil
		}
	}
	c.reconnectIfStranded(r, ack)
	if !errors.Is(err, errNotHeld) && !errors.Is(err, broker.ErrNotFound) {
		return err
	}
	// That is normal after a failover. The message is still in its queue, so a transaction must not commit.
	if st.Transaction != nil {
		c.session.Doom(st.Transaction, err)
	}
	c.respond(ack.Header)
	return nil
}

// span finds the deliveries that an ack speaks of.
func (r *consumer) span(ack *wire.MessageAck, st *broker.Settlement) (found bool) {
	if st.Last, found = r.tagOf(ack.Last); !found {
		return false
	}
	switch {
	case ack.Type == wire.AckIndividual:
		st.First, st.Count = st.Last, 1
	case ack.First != wire.MessageID{}:
		st.Count = int(ack.Count)
		st.First, found = r.tagOf(ack.First)
	case ack.Type != wire.AckStandard && ack.Count <= 1:
		st.First = st.Last
	}
	return found
}

func (r *consumer) tagOf(id wire.MessageID) (uint64, bool) {
	if first := r.firstTag.Load(); first != 0 && id.BrokerSequence >= int64(first) {
		return uint64(id.BrokerSequence), true
	}
	return r.Find(id.Label)
}
