package openwire

import (
	"errors"
	"fmt"
	"strconv"

	"github.com/weirmq/weir/internal/broker"
	wire "github.com/weirmq/weir/internal/codec/openwire"
)

// The codes of javax.transaction.xa.XAException.
const (
	xaRolledBack    = 100
	xaManagerError  = -3
	xaUnknownBranch = -4
	xaProtocolError = -6
)

type transaction struct {
	*broker.Transaction
	// scope tells its sends from those of the producer's other transactions.
	scope string
	// replayedWithoutAck is set if it may have begun before a failover, until it gets an ack.
	replayedWithoutAck bool
	// lastSend is the command id of its latest send, which sendingSession made.
	lastSend       int32
	sendingSession int64
}

var errNotBegun = errors.New("the transaction has not been started, or has ended")

func xidOf(id wire.TransactionID) broker.XID {
	return broker.XID{Format: id.Format, Global: id.Global, Branch: id.Branch}
}

func (c *connection) begin(id wire.TransactionID) (tx *transaction, err error) {
	tx = &transaction{replayedWithoutAck: c.replay.underWay}
	if id.Kind == wire.XATransaction {
		tx.scope = xidOf(id).String()
		tx.Transaction, err = c.session.BeginBranch(xidOf(id))
	} else if begun := c.transactions[id]; begun != nil {
		return begun, nil
	} else {
		tx.scope = strconv.FormatInt(id.Value, 10)
		tx.Transaction, err = c.session.Begin()
	}
	if err == nil {
		c.transactions[id] = tx
	}
	return tx, err
}

// enlist returns the transaction that a send or an ack names. If its beginning
// never came, other parts may be missing too, so it is made only to fail.
func (c *connection) enlist(id wire.TransactionID) (*transaction, error) {
	if tx := c.transactions[id]; tx != nil {
		return tx, nil
	}
	if id.Kind == wire.XATransaction {
		// Clients acknowledge into a branch that they have suspended or ended.
		tx, _, err := c.session.Branch(xidOf(id))
		if err != nil {
			return nil, asXA(err)
		}
		return &transaction{Transaction: tx, scope: xidOf(id).String()}, nil
	}
	tx, err := c.begin(id)
	if err == nil {
		c.session.Doom(tx.Transaction, errNotBegun)
	}
	return tx, err
}

func (c *connection) transact(info *wire.TransactionInfo) error {
	if info.Op == wire.TxEnd || info.Op == wire.TxCommitOnePhase {
		c.doomIfAckLost(c.transactions[info.Transaction])
	}
	if info.Op == wire.TxCommitOnePhase || info.Op == wire.TxCommitTwoPhase {
		c.replay.underWay = false
	}
	switch {
	case info.Op == wire.TxRecover:
		answer := &wire.DataArrayResponse{CorrelationID: info.ID}
		for _, xid := range c.session.Prepared() {
			answer.Transactions = append(answer.Transactions,
				wire.TransactionID{Kind: wire.XATransaction, Format: xid.Format, Global: xid.Global, Branch: xid.Branch})
		}
		c.session.Sync(c.doneWith(output{command: answer}))
		return nil
	case info.Transaction.Kind == wire.XATransaction:
		return asXA(c.transactBranch(info))
	}
	return c.transactLocal(info)
}

func (c *connection) transactLocal(info *wire.TransactionInfo) error {
	if info.Op == wire.TxBegin {
		return c.beginAndRespond(info)
	}
	tx := c.transactions[info.Transaction]
	switch {
	case info.Op != wire.TxRollback && info.Op != wire.TxCommitOnePhase:
		return fmt.Errorf("a local transaction has no operation %d", info.Op)
	case tx == nil && info.Op == wire.TxRollback: // it has been already, by a failover
		c.respond(info.Header)
		return nil
	case tx == nil:
		return classed{errNotBegun, wire.ClassTransactionRolledBack}
	}
	delete(c.transactions, info.Transaction)
	if info.Op == wire.TxRollback {
		return c.session.Rollback(tx.Transaction, c.done(info.Header))
	}
	return c.session.Commit(tx.Transaction, c.done(info.Header))
}

func (c *connection) beginAndRespond(info *wire.TransactionInfo) error {
	_, err := c.begin(info.Transaction)
	if err == nil {
		c.respond(info.Header)
	}
	return err
}

func (c *connection) transactBranch(info *wire.TransactionInfo) error {
	if info.Op == wire.TxBegin {
		return c.beginAndRespond(info)
	}
	// Any connection may finish a branch, so this one keeps it only while it works in it.
	delete(c.transactions, info.Transaction)
	tx, prepared, err := c.session.Branch(xidOf(info.Transaction))
	switch {
	case info.Op == wire.TxEnd:
		c.respond(info.Header)
		return nil
	case err != nil && info.ResponseRequired:
		// The branch's end may not be durable yet, and this answer lets its manager forget it.
		unknown := wire.Exception{Class: wire.ClassXA, Message: asXA(err).Error()}
		c.session.Sync(c.doneWith(output{command: &wire.ExceptionResponse{CorrelationID: info.ID, Exception: unknown}}))
		return nil
	case err != nil:
		return err
	case info.Op == wire.TxPrepare:
		readOnly, err := c.session.Prepare(tx, c.doneWith(vote(info, wire.PrepareOK)))
		if readOnly {
			c.out.Push(vote(info, wire.PrepareReadOnly), 0)
		}
		return err
	case info.Op == wire.TxCommitTwoPhase && !prepared:
		return xaError(errors.New("a two-phase commit needs a prepared transaction"), xaProtocolError)
	case info.Op == wire.TxCommitTwoPhase, info.Op == wire.TxCommitOnePhase:
		return c.session.Commit(tx, c.done(info.Header))
	case info.Op == wire.TxRollback, info.Op == wire.TxForget:
		return c.session.Rollback(tx, c.done(info.Header))
	}
	return xaError(fmt.Errorf("an XA transaction has no operation %d", info.Op), xaProtocolError)
}

func vote(info *wire.TransactionInfo, result int32) output {
	return output{command: &wire.IntegerResponse{CorrelationID: info.ID, Result: result}}
}

// asXA gives a refusal the code that a transaction manager acts on.
func asXA(err error) error {
	switch {
	case err == nil || isFatal(err) || errors.As(err, new(classed)):
		return err
	case errors.Is(err, broker.ErrNotFound):
		return xaError(err, xaUnknownBranch)
	case errors.Is(err, broker.ErrRolledBack):
		return xaError(err, xaRolledBack)
	}
	return xaError(err, xaManagerError)
}

func xaError(err error, code int) error {
	return classed{fmt.Errorf("%w. xaErrorCode:%d", err, code), wire.ClassXA}
}
