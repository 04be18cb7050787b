// Package openwire is the door for ActiveMQ's own clients. It translates their
// commands into requests of one broker session, and holds no messaging rules.
package openwire

import (
	"encoding/binary"
	"errors"
	"fmt"
	"time"

	"github.com/weirmq/weir/internal/broker"
	wire "github.com/weirmq/weir/internal/codec/openwire"
	"github.com/weirmq/weir/internal/door/link"
	"github.com/weirmq/weir/internal/message"
)

const (
	// maxFrameSize leaves room for a message's headers, so that one a little too
	// large is refused by itself, and its connection goes on.
	maxFrameSize = broker.MaxMessageSize + 1<<20
	// maxGreetingSize bounds the frames of a client that has no session yet.
	maxGreetingSize = 64 << 10
)

var offer = wire.Options{MaxFrameSize: maxFrameSize, MaxInactivity: 30 * time.Second, InitialDelay: 10 * time.Second}

// errShutdown ends a connection whose client has said goodbye.
var errShutdown = errors.New("shutdown")

// connection's fields belong to the goroutine that reads, but for out and writer.
type connection struct {
	broker  *broker.Broker
	link    *link.Link
	out     *link.Outbox[output]
	writer  writer
	decoder wire.Decoder

	// session is nil before ConnectionInfo.
	session *broker.Session
	// failover is set for a client that may come back and repeat itself.
	failover     bool
	replay       replay
	consumers    map[wire.ConsumerID]*consumer
	producers    map[message.Producer]*producer
	transactions map[wire.TransactionID]*transaction
	// unheardRefusals counts those of requests that wanted no answer.
	unheardRefusals uint64
}

// Serve speaks OpenWire on a link until it ends, and closes it.
func Serve(b *broker.Broker, l *link.Link) {
	c := &connection{
		broker: b, link: l, consumers: map[wire.ConsumerID]*consumer{},
		producers: map[message.Producer]*producer{}, transactions: map[wire.TransactionID]*transaction{},
	}
	c.writer.log = l.Log
	c.out = link.NewOutbox(l, c.writer.encode, broker.WrittenStep, func(size int) { c.writer.session.Written(size) })
	l.BeforeRead = c.beforeRead

	err := c.greet()
	for err == nil {
		err = c.serveCommand()
	}
	c.finish(err)
}

func (c *connection) beforeRead() {
	if c.session != nil {
		c.session.Flush()
	}
	c.out.Flush()
	c.out.AwaitRoom()
}

func (c *connection) read() (wire.Command, error) {
	prefix, err := c.link.Next(wire.PrefixSize)
	if err != nil {
		return nil, err
	}
	size, limit := binary.BigEndian.Uint32(prefix), uint32(maxFrameSize)
	if c.session == nil {
		limit = maxGreetingSize
	}
	if size > limit {
		return nil, fmt.Errorf("a frame has %d bytes, and the limit is %d", size, limit)
	}
	frame, err := c.link.Next(int(size))
	if err != nil {
		return nil, err
	}
	return c.decoder.Decode(frame)
}

func (c *connection) greet() error {
	c.send(offer.Info())
	command, err := c.read()
	if err != nil {
		return err
	}
	greeting, ok := command.(*wire.WireFormatInfo)
	if !ok {
		return fmt.Errorf("the first command is a %T, not WireFormatInfo", command)
	}
	agreed, err := wire.Negotiate(greeting, offer)
	if err != nil {
		return err
	}
	c.decoder.Version = agreed.Version
	c.out.Push(output{version: agreed.Version}, 0)
	c.send(&wire.BrokerInfo{BrokerID: c.broker.ID(), Name: c.broker.Name(), URL: "tcp://" + c.link.LocalAddr()})
	c.link.Established()
	if agreed.MaxInactivity > 0 {
		// A client's checks, and its keep-alives, start only after the initial delay.
		c.link.KeepAlive(agreed.MaxInactivity/3, agreed.MaxInactivity+max(agreed.InitialDelay, 0), func() {
			c.send(&wire.KeepAliveInfo{})
			c.out.Flush()
		})
	}
	return nil
}

// serveCommand returns an error only if that ends the connection.
func (c *connection) serveCommand() error {
	command, err := c.read()
	if err != nil {
		return err
	}
	head := *command.Head()
	c.replay.note(head.ID)
	switch command := command.(type) {
	case *wire.KeepAliveInfo:
		if head.ResponseRequired {
			c.send(&wire.KeepAliveInfo{})
		}
	case *wire.ShutdownInfo:
		return errShutdown
	case *wire.BrokerInfo:
		return errors.New("another broker asked for a network bridge, which Weir does not offer")
	case *wire.ConnectionInfo:
		err = c.open(command)
	case *wire.SessionInfo, *wire.ConnectionControl, *wire.Response, *wire.ExceptionResponse,
		*wire.FlushCommand, *wire.ControlCommand, *wire.ConnectionError:
		c.respond(head)
	default:
		err = c.request(command)
	}
	if isFatal(err) {
		return err
	}
	if err != nil {
		c.refuse(head, err)
	}
	return nil
}

// request carries out a command that needs a session.
func (c *connection) request(command wire.Command) error {
	head := *command.Head()
	if c.session == nil {
		if _, closing := command.(*wire.RemoveInfo); closing {
			c.respond(head)
			return nil
		}
		return fmt.Errorf("a %T came before the connection was opened", command)
	}
	switch command := command.(type) {
	case *wire.Message:
		return c.produce(command)
	case *wire.MessageAck:
		return c.acknowledge(command)
	case *wire.TransactionInfo:
		return c.transact(command)
	case *wire.MessagePull:
		c.pull(command)
	case *wire.ConsumerControl:
		c.control(command)
	case *wire.ConsumerInfo:
		return c.subscribe(command)
	case *wire.ProducerInfo:
		return c.openProducer(command)
	case *wire.RemoveInfo:
		c.remove(command)
		return nil
	case *wire.RemoveSubscriptionInfo:
		name := broker.SubscriptionName{ClientID: c.session.ClientID, Name: command.Subscription, Durable: true}
		return c.session.Unsubscribe(name, c.done(head))
	case *wire.DestinationInfo:
		if command.Op == wire.DestinationRemove {
			return c.session.DeleteDestination(command.Destination, c.done(head))
		}
		return c.session.CreateDestination(command.Destination, c.done(head))
	default:
		return fmt.Errorf("a client may not send a %T", command)
	}
	c.respond(head)
	return nil
}

func (c *connection) open(info *wire.ConnectionInfo) error {
	if c.session != nil {
		// A failover client's replay may be followed by the unanswered original.
		if string(info.Connection) != c.session.Connection {
			return errors.New("this socket already has a connection")
		}
		c.respond(info.Header)
		return nil
	}
	who := broker.Identity{Connection: string(info.Connection), ClientID: info.ClientID, Protocol: "openwire", Address: c.link.RemoteAddr()}
	session, err := c.broker.ConnectBatching(who, c)
	if err != nil {
		return err
	}
	c.session, c.failover, c.replay.underWay = session, info.FaultTolerant, info.FailoverReconnect
	c.out.Push(output{session: session}, 0)
	c.link.Log.Debug("connected", "protocol", "openwire", "client_id", info.ClientID, "reconnect", info.FailoverReconnect)
	c.respond(info.Header)
	return nil
}

func (c *connection) remove(info *wire.RemoveInfo) {
	seen := broker.Seen(max(info.LastDelivered, 0))
	if info.LastDelivered == wire.LastDeliveredUnknown {
		seen = broker.SeenAll
	}
	switch id := info.Object.(type) {
	case wire.ConsumerID:
		if consumer := c.consumers[id]; consumer != nil {
			c.session.CloseConsumers(seen, consumer.Consumer)
			delete(c.consumers, id)
		}
	case message.Producer:
		c.closeProducer(id)
	case wire.SessionID:
		c.closeConsumers(id, seen)
		for producer := range c.producers {
			if producer.Session == id.Value {
				c.closeProducer(producer)
			}
		}
	case wire.ConnectionID:
		c.closeSession(seen, true, c.done(info.Header))
		return
	}
	c.respond(info.Header)
}

// closeSession leaves the socket ready for another ConnectionInfo, as resource adapters' pools need.
func (c *connection) closeSession(seen broker.Seen, forGood bool, done broker.Done) {
	for id := range c.producers {
		if forGood {
			c.closeProducer(id)
		}
	}
	c.session.Close(seen, done)
	c.session = nil
	clear(c.consumers)
	clear(c.producers)
	clear(c.transactions)
}

// Flush implements broker.Peer.
func (c *connection) Flush() { c.out.Flush() }

// Evicted implements broker.Peer. An error sent now would reach a failover
// client's application, which a closed socket does not.
func (c *connection) Evicted(error) { c.out.Close() }

func (c *connection) finish(cause error) {
	if !errors.Is(cause, errShutdown) && !isFatal(cause) && !link.IsHangUp(cause) {
		c.link.Log.Warn("closing a connection", "protocol", "openwire", "error", cause)
		c.send(&wire.ConnectionError{Exception: wire.Exception{Class: wire.ClassIO, Message: cause.Error()}})
	}
	if c.session == nil {
		c.out.Close()
	} else {
		// Confirmations that are on their way go out first.
		c.closeSession(broker.SeenAll, !c.failover, func(error) { c.out.Close() })
	}
	c.out.Flush()
	<-c.out.Finished()
}
