package server_test

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/weirmq/weir/internal/broker"
	wire "github.com/weirmq/weir/internal/codec/openwire"
	"github.com/weirmq/weir/internal/message"
	"github.com/weirmq/weir/internal/server"
)

func TestRandomCommandsNeverPanicOrHang(t *testing.T) {
	t.Logf("-seed=%d", *seed)
	on := disk{FS: vfs.NewMem()}
	for round := range max(*rounds/8, 1) {
		s, operator := serve(t, on)
		var clients sync.WaitGroup
		for i := range 3 {
			m := &monkey{Rand: rand.New(rand.NewPCG(*seed, uint64(3*round+i)))}
			clients.Go(func() {
				if err := m.play(s, 700); err != nil {
					t.Error(err)
				}
			})
		}
		clients.Wait()
		checkAtRest(t, s, operator)
		must(t, s.Close())
	}
}

// checkAtRest ends all that the clients left, after which counts must be true and no memory held.
func checkAtRest(t *testing.T, s *server.Server, operator *broker.Session) {
	for _, c := range operator.Connections() {
		if c.Connection != operator.Connection {
			_ = operator.Disconnect(c.Connection) // it may have gone meanwhile
		}
	}
	for _, name := range branchNames {
		if tx, _, err := operator.Branch(broker.XID{Global: name}); err == nil {
			must(t, operator.Rollback(tx, nil))
		}
	}
	_, err := operator.CancelDelayed(func(broker.Delayed) bool { return true })
	must(t, err)
	// Messages expire, and dead letters move, while this runs.
	for deadline := time.Now().Add(patience); ; time.Sleep(time.Millisecond) {
		left := int64(0)
		for _, name := range operator.Destinations() {
			stats, err := operator.Stats(name)
			must(t, err)
			left += stats.Ready + stats.InFlight + stats.Delayed
			for _, sub := range append(stats.Subscriptions, broker.SubscriptionStats{}) {
				if name.Kind.IsTopic() == (sub.Name != "") {
					_, err := operator.Purge(t.Context(), broker.Repair{Selection: broker.Selection{Target: broker.Target{Destination: name, Subscription: sub.Name}}})
					must(t, err)
				}
			}
		}
		// Subscriptions to advisories are on no destination that is listed.
		for i := range monkeyNames {
			_ = operator.Unsubscribe(broker.SubscriptionName{ClientID: fmt.Sprint("m", i), Name: "s", Durable: true}, nil) // most have none
		}
		totals := s.Broker.Totals()
		if left == 0 && totals.WindowBytes == 0 && totals.TransactionBytes == 0 {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("%d messages are counted that cannot be purged, with %+v", left, totals)
		}
	}
}

// monkey sends well-formed commands in any order. It draws from few names, so that they meet.
type monkey struct {
	*rand.Rand
	*client
	sequence int64
}

const monkeyNames = 12

func anyOf[T any](m *monkey, choices ...T) T { return choices[m.IntN(len(choices))] }

func (m *monkey) oneIn(n int) bool { return m.IntN(n) == 0 }

// play fails only if the broker stops answering, or answers nonsense. To be disconnected is fair.
func (m *monkey) play(s *server.Server, commands int) error {
	for commands > 0 {
		var err error
		if m.client, err = connect(s, fmt.Sprint("m", m.IntN(monkeyNames))); m.Conn == nil {
			return err
		}
		for ; commands > 0 && (err == nil || errors.As(err, new(refusal))) && !m.oneIn(300); commands-- {
			if m.oneIn(3) {
				err = m.call(m.command())
			} else {
				err = m.post(m.command())
			}
		}
		if commands--; errors.Is(err, os.ErrDeadlineExceeded) {
			return fmt.Errorf("the broker hangs: %w", err)
		}
		if err := m.Close(); err != nil {
			return err
		}
	}
	return nil
}

var branchNames = []string{"x", "y", "z"}

func (m *monkey) destination() message.Destination {
	if m.oneIn(2) {
		return queue(anyOf(m, "a", "b", "topic://t"))
	}
	return queue(anyOf(m, "a,b", "a,topic://t", ">", "topic://>", "topic://t,u", "topic://u", "temp-queue://q", "temp-topic://t", "temp-topic://t,topic://t",
		"topic://VirtualTopic.v", "Consumer.x.VirtualTopic.v", "Consumer.x.VirtualTopic.>", broker.DefaultDeadLetter, ",", "t::s", "topic://topic://queue://a,b",
		"topic://ActiveMQ.Advisory.Consumer.Queue.a", "topic://ActiveMQ.Advisory.>", "topic://ActiveMQ.Advisory.TempQueue,ActiveMQ.Advisory.TempTopic",
		"topic://ActiveMQ.Scheduler.Management"))
}

func (m *monkey) transaction() wire.TransactionID {
	return anyOf(m, wire.TransactionID{Kind: wire.LocalTransaction, Connection: m.name, Value: m.Int64N(2)},
		wire.TransactionID{Kind: wire.XATransaction, Global: anyOf(m, branchNames...)})
}

func (m *monkey) sometimesTransaction() (id wire.TransactionID) {
	if m.oneIn(3) {
		id = m.transaction()
	}
	return id
}

func (m *monkey) command() wire.Command {
	consumer := wire.ConsumerID{Connection: m.name, Session: m.Int64N(2)*2 - 1, Value: m.Int64N(4)}
	prefetch := anyOf[int32](m, 0, 1, 3, 10, 1000, -1, math.MaxInt32)
	switch n := m.IntN(100); {
	case n < 28:
		return m.send()
	case n < 53:
		return m.acknowledge(consumer)
	case n < 62:
		return &wire.TransactionInfo{Transaction: m.transaction(), Op: wire.TxBegin}
	case n < 72:
		return &wire.TransactionInfo{Transaction: m.transaction(), Op: anyOf(m, wire.TxCommitOnePhase, wire.TransactionOp(m.IntN(9)))}
	case n < 81:
		return &wire.ConsumerInfo{
			Consumer: consumer, Destination: m.destination(), Prefetch: prefetch, Browser: m.oneIn(6), Exclusive: m.oneIn(6), NoLocal: m.oneIn(6),
			Priority: int8(m.IntN(2)), Selector: anyOf(m, "", "", "JMSPriority > 4", "JMSXDeliveryCount > 1"), Subscription: anyOf(m, "", "", "s"),
		}
	case n < 86:
		object := anyOf[any](m, consumer, consumer, consumer, m.producer(m.Int64N(2)), wire.SessionID{Connection: m.name, Value: consumer.Session})
		return &wire.RemoveInfo{Object: object, LastDelivered: anyOf[int64](m, -2, -1, 0, math.MaxInt64)}
	case n < 90:
		return &wire.MessagePull{Consumer: consumer, Timeout: anyOf[int64](m, -1, 0, 1, math.MaxInt64, math.MinInt64)}
	case n < 92:
		return &wire.ConsumerControl{Consumer: consumer, Prefetch: prefetch}
	case n < 94:
		return &wire.ProducerInfo{Producer: m.producer(m.Int64N(2)), Destination: m.destination(), WindowSize: prefetch}
	case n < 98:
		return &wire.DestinationInfo{Destination: m.destination(), Op: wire.DestinationOp(m.IntN(2))}
	}
	return anyOf[wire.Command](m, &wire.RemoveSubscriptionInfo{Subscription: "s"}, &wire.SessionInfo{}, &wire.ConnectionInfo{Connection: wire.ConnectionID(m.name)})
}

func (m *monkey) send() *wire.Message {
	m.sequence += anyOf[int64](m, 1, 1, 1, 1, 0)
	command := m.message(m.Int64N(2), m.sequence, m.destination(), "x")
	e, now := command.Envelope, time.Now().UnixMilli()
	e.Persistent, e.Priority, e.Type, e.ReplyTo = m.oneIn(2), anyOf[uint8](m, 0, 4, 4, 9), anyOf(m, "", "k"), m.destination()
	e.Group, e.GroupSequence, e.Body.Data = anyOf(m, "", "", "g", "h"), anyOf[int32](m, 0, 0, -1), make([]byte, anyOf(m, 0, 10, 100, 20_000))
	e.Expiration = anyOf(m, 0, 0, 0, 0, 1, -1, now+5, math.MaxInt64)
	if command.Transaction = m.sometimesTransaction(); m.oneIn(4) {
		e.Properties = e.Properties.With(anyOf(m,
			message.Field{Name: broker.PropertyDelay, Value: m.Int32N(10)}, message.Field{Name: broker.PropertyRepeat, Value: int32(2)},
			message.Field{Name: broker.PropertyCron, Value: "* * * * *"}, message.Field{Name: "AMQ_SCHEDULER_ACTION", Value: anyOf(m, "BROWSE", "REMOVE", "REMOVEALL")}))
	}
	return command
}

// acknowledge speaks of one of the latest deliveries, settled or not, and sometimes wrongly.
func (m *monkey) acknowledge(other wire.ConsumerID) *wire.MessageAck {
	m.inbox = m.inbox[max(len(m.inbox)-8, 0):]
	command := &wire.MessageAck{Consumer: other}
	if len(m.inbox) > 0 {
		if d := anyOf(m, m.inbox...); d.Message.Envelope != nil {
			command = ack(d, 0, m.sometimesTransaction())
		}
	}
	if command.Type = anyOf(m, wire.AckStandard, wire.AckType(m.IntN(7))); m.oneIn(3) {
		command.First, command.Count = anyOf(m, wire.MessageID{}, wire.MessageID{BrokerSequence: math.MaxInt64}), anyOf[int32](m, -1, 0, 2, math.MaxInt32)
	}
	return command
}
