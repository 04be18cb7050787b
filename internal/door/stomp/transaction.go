package stomp

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/weirmq/weir/internal/broker"
	wire "github.com/weirmq/weir/internal/codec/stomp"
)

// transaction keeps its acknowledgements from the broker until it commits. In
// ActiveMQ, ABORT leaves their messages with the client, to be acknowledged again.
type transaction struct {
	*broker.Transaction
	acks []stagedAck
}

type stagedAck struct {
	of         *subscription
	messages   []sent
	settlement broker.Settlement
}

func (c *connection) begin(f *wire.Frame, done broker.Done) error {
	name, err := f.Require("transaction")
	if err = cmp.Or(err, checkLength("transaction", name)); err != nil {
		return err
	}
	if c.transactions[name] != nil {
		return fmt.Errorf("the transaction %q has begun already", name)
	}
	begun, err := c.session.Begin()
	if err != nil {
		return err
	}
	c.transactions[strings.Clone(name)] = &transaction{Transaction: begun}
	confirm(done)
	return nil
}

// transactionOf returns nil for a frame that names none.
func (c *connection) transactionOf(f *wire.Frame) (*transaction, error) {
	name := f.Get("transaction")
	if tx := c.transactions[name]; tx != nil || name == "" {
		return tx, nil
	}
	return nil, fmt.Errorf("the transaction %.200q has not begun, or has ended", name)
}

// doom returns a frame's refusal, and makes the commit of its transaction, if any, fail.
func (c *connection) doom(tx *transaction, cause error) error {
	if tx != nil {
		c.session.Doom(tx.Transaction, cause)
	}
	return cause
}

func (c *connection) end(f *wire.Frame, done broker.Done) error {
	name, missing := f.Require("transaction")
	tx, unknown := c.transactionOf(f)
	if err := cmp.Or(missing, unknown); err != nil {
		return err
	}
	delete(c.transactions, name)
	if f.Command == wire.Commit {
		tx.enlist(nil)
		return c.session.Commit(tx.Transaction, done)
	}
	for _, ack := range tx.acks {
		ack.of.putBack(ack.messages)
		ack.of.staged--
	}
	return c.session.Rollback(tx.Transaction, done)
}

// stage keeps an acknowledgement, whose messages no longer count against the prefetch.
func (tx *transaction) stage(s *subscription, taken []sent, st broker.Settlement, done broker.Done) error {
	st.Transaction = tx.Transaction
	tx.acks = append(tx.acks, stagedAck{s, taken, st})
	s.staged++
	return s.Settle(broker.Settlement{First: taken[0].tag, Last: taken[len(taken)-1].tag, Outcome: broker.Received}, done)
}

// has reports whether the transaction has said the same of a message already.
func (tx *transaction) has(s *subscription, tag uint64, outcome broker.Outcome) bool {
	return slices.ContainsFunc(tx.acks, func(ack stagedAck) bool {
		_, found := slices.BinarySearchFunc(ack.messages, tag, byTag)
		return found && ack.of == s && ack.settlement.Outcome == outcome
	})
}

// enlist passes to the broker the acknowledgements of one subscription, which is closing, or with nil all.
func (tx *transaction) enlist(only *subscription) {
	tx.acks = slices.DeleteFunc(tx.acks, func(ack stagedAck) bool {
		if only != nil && ack.of != only {
			return false
		}
		ack.of.staged--
		_ = ack.of.settle(ack.messages, ack.settlement, nil) // a failure shows in the commit
		return true
	})
}
