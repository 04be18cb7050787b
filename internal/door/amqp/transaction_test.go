package amqp_test

import (
	"testing"

	wire "github.com/weirmq/weir/internal/codec/amqp"
)

const coordinator = 9

// transactional returns a session with a coordinator, and a sender to "out" as handle 0.
func (r *rig) transactional() *peer {
	p := r.open(nil).begin(wide)
	p.attachSender(coordinator, "")
	p.attachSender(0, "out")
	return p
}

func (p *peer) control(request wire.Composite) wire.DeliveryState {
	p.Helper()
	return p.request(wire.Transfer{Handle: coordinator}, must(wire.AppendControl(nil, request)))
}

// declare returns the state that both sends and accepts within a new transaction.
func (p *peer) declare() *wire.TransactionalState {
	return &wire.TransactionalState{TxnID: p.control(&wire.Declare{}).(*wire.Declared).TxnID, Outcome: &wire.Accepted{}}
}

func (p *peer) rejected(state wire.DeliveryState, condition wire.Symbol) {
	p.Helper()
	p.equal(state.(*wire.Rejected).Error.Condition, condition)
}

func TestTransactionMovesAMessageWholeOrNotAtAll(t *testing.T) {
	p := start(t).transactional()
	p.connect(nil).send("in", "order")
	p.attachReceiver(1, "in")
	for attempt, fail := range []bool{true, false} {
		tx := p.declare()
		p.credit(1, 1, false)
		p.equal(p.receive("order").Header.DeliveryCount, uint32(attempt))
		p.settle(uint32(attempt), uint32(attempt), tx)
		p.equal(p.request(wire.Transfer{State: tx}, encoded("invoice")[0]), tx)
		p.holds("out")
		p.equal(p.control(&wire.Discharge{TxnID: tx.TxnID, Fail: fail}), &wire.Accepted{})
	}
	r := p.afterPowerCut()
	r.holds("in")
	r.holds("out", "invoice")
}

func TestCommitFailsIfAMessageWasRefused(t *testing.T) {
	p := start(t).transactional()
	tx := p.declare()
	p.request(wire.Transfer{State: tx}, encoded("good")[0])
	p.rejected(p.request(wire.Transfer{State: tx}, []byte("junk")).(*wire.TransactionalState).Outcome, wire.DecodeError)
	p.rejected(p.control(&wire.Discharge{TxnID: tx.TxnID}), wire.TransactionRollback)
	p.holds("out")
}

func TestCommitFailsIfAMessageIsUnfinished(t *testing.T) {
	p := start(t).transactional()
	tx := p.declare()
	p.postPart(wire.Transfer{DeliveryID: wire.Some(p.sent), State: tx, More: true}, encoded("half")[0][:4])
	p.sent++
	p.rejected(p.control(&wire.Discharge{TxnID: tx.TxnID}), wire.TransactionRollback)
}

func TestCommitFailsIfAnotherSessionLostAPart(t *testing.T) {
	p := start(t).transactional()
	tx, other := p.declare(), p.begin(wide)
	other.attachSender(0, "out")
	other.say(&wire.Detach{Handle: 5})
	expect[*wire.End](other)
	other.post(wire.Transfer{State: tx, Settled: true}, encoded("unheard")...)
	p.rejected(p.control(&wire.Discharge{TxnID: tx.TxnID}), wire.TransactionRollback)
}

func TestTransactionEndsWithItsCoordinator(t *testing.T) {
	p := start(t).transactional()
	tx := p.declare()
	p.request(wire.Transfer{State: tx}, encoded("early")[0])
	p.say(&wire.Detach{Handle: coordinator, Closed: true})
	expect[*wire.Detach](p)
	p.equal(p.server.Broker.Totals().TransactionBytes, 0)

	p.attachSender(coordinator, "")
	p.rejected(p.request(wire.Transfer{State: tx}, encoded("late")[0]), wire.UnknownTransaction)
	p.rejected(p.control(&wire.Discharge{TxnID: tx.TxnID}), wire.UnknownTransaction)
	p.rejected(p.control(&wire.Declare{GlobalID: "xa"}), wire.NotImplemented)
	p.holds("out")
}
