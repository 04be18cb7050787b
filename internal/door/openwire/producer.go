package openwire

import (
	"github.com/weirmq/weir/internal/broker"
	wire "github.com/weirmq/weir/internal/codec/openwire"
	"github.com/weirmq/weir/internal/message"
)

// windowOverhead is what a client counts for a message beyond its content and properties.
const windowOverhead = 1024

type producer struct {
	// source names it for the spotting of resends.
	source   string
	windowed bool
	// marked is set once the broker may hold a mark for it.
	marked bool
}

func (c *connection) openProducer(info *wire.ProducerInfo) error {
	if c.producers[info.Producer] == nil {
		c.producers[info.Producer] = &producer{source: info.Producer.String(), windowed: info.WindowSize > 0}
	}
	temporary := info.Destination.Kind.IsTemporary()
	// As on ActiveMQ, a producer may name a wildcard. It is a send to one that is refused.
	if info.Destination.IsZero() || info.Destination.IsPattern() || temporary && c.session.Exists(info.Destination) {
		c.respond(info.Header)
		return nil
	}
	err := c.session.OpenProducer(idOf(info.Producer), info.Destination, c.done(info.Header))
	// A failover client may bring back its producer for a temporary destination before
	// the owner does. It ignores the refusal then, and goes on using the producer.
	if err != nil && (!temporary || !c.failover) {
		delete(c.producers, info.Producer)
	}
	return err
}

func idOf(p message.Producer) broker.ProducerID {
	return broker.ProducerID{Session: p.Session, Number: p.Number}
}

func (c *connection) closeProducer(id message.Producer) {
	p := c.producers[id]
	if p == nil {
		return
	}
	delete(c.producers, id)
	c.session.CloseProducer(idOf(id))
	if p.marked {
		c.session.ForgetSource(p.source)
	}
}

func (c *connection) produce(command *wire.Message) error {
	m, p := command.Envelope, c.producers[command.Producer]
	if p != nil && p.windowed && !command.ResponseRequired {
		// The window must reopen even if the message is refused.
		defer c.send(&wire.ProducerAck{Producer: command.Producer, Size: int32(windowOverhead + len(m.Body.Data) + len(m.Properties))})
	}
	var mark broker.Mark
	if p != nil && m.Label.Producer == command.Producer {
		mark = broker.Mark{Source: p.source, Sequence: m.Label.Sequence}
	}
	var within *broker.Transaction
	if command.Transaction.Kind != wire.NoTransaction {
		tx, err := c.enlist(command.Transaction)
		if err != nil {
			return err
		}
		within, mark.Scope = tx.Transaction, tx.scope
		tx.lastSend, tx.sendingSession = command.ID, command.Producer.Session
	}
	if mark.Source != "" {
		p.marked = true
	}
	return c.session.Send(m, mark, within, c.done(command.Header))
}
