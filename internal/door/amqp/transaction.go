package amqp

import (
	"errors"
	"strconv"

	"github.com/weirmq/weir/internal/broker"
	wire "github.com/weirmq/weir/internal/codec/amqp"
)

var coordinatorCapabilities = []wire.Symbol{wire.LocalTransactions, "amqp:multi-txns-per-ssn", "amqp:multi-ssns-per-txn"}

var errCutShort = errors.New("a part of it was cut short, or came on a link that had ended")

// transaction can be used on any session of its connection.
type transaction struct {
	*broker.Transaction
	// controller is the link that declared it, and whose end rolls it back.
	controller *receiver
	// accepted is the answer to a send within it.
	accepted wire.TransactionalState
}

func (c *connection) transaction(id []byte) (*transaction, error) {
	if tx := c.transactions[string(id)]; tx != nil {
		return tx, nil
	}
	return nil, wire.Errorf(wire.UnknownTransaction, "the transaction %.32q has not been declared on this connection, or has ended", id)
}

// doom makes the commit fail for a message that is lost, and reports whether it was in a transaction.
func (c *connection) doom(within *wire.TransactionalState, cause error) bool {
	if within == nil {
		return false
	}
	tx, err := c.transaction(within.TxnID)
	if err == nil {
		c.client.Doom(tx.Transaction, cause)
	}
	return err == nil
}

// control carries out a message to the coordinator.
func (l *receiver) control(payload []byte) error {
	request, err := wire.DecodeControl(payload)
	switch request := request.(type) {
	case *wire.Declare:
		return l.declare(request)
	case *wire.Discharge:
		return l.discharge(request)
	}
	return err
}

func (l *receiver) declare(request *wire.Declare) error {
	switch {
	case request.GlobalID != nil:
		return wire.Errorf(wire.NotImplemented, "only local transactions are offered over AMQP")
	case l.arrival.settled:
		return wire.Errorf(wire.IllegalState, "a declare must be sent unsettled, to get its answer")
	}
	begun, err := l.client.Begin()
	if err != nil {
		return err
	}
	l.lastNumber++
	id := strconv.AppendInt(nil, l.lastNumber, 10)
	l.transactions[string(id)] = &transaction{begun, l, wire.TransactionalState{TxnID: id, Outcome: &wire.Accepted{}}}
	l.answer(&wire.Declared{TxnID: id})
	return nil
}

func (l *receiver) discharge(request *wire.Discharge) error {
	tx, err := l.transaction(request.TxnID)
	if err != nil {
		return err
	}
	if l.unfinished > 0 {
		l.doomIfArriving(tx)
	}
	delete(l.transactions, string(request.TxnID))
	if request.Fail {
		return l.client.Rollback(tx.Transaction, l.confirmation(nil))
	}
	return l.client.Commit(tx.Transaction, l.confirmation(nil))
}

func (c *connection) doomIfArriving(tx *transaction) {
	for _, s := range c.sessions {
		for _, l := range s.receivers {
			if within := l.arrival.within; l.arriving && within != nil && c.transactions[string(within.TxnID)] == tx {
				c.client.Doom(tx.Transaction, errCutShort)
			}
		}
	}
}

func (l *receiver) rollBackAll() {
	for id, tx := range l.transactions {
		if tx.controller == l {
			_ = l.client.Rollback(tx.Transaction, nil) // fails only if the session's end has done it
			delete(l.transactions, id)
		}
	}
}
