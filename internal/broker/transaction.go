package broker

import (
	"github.com/weirmq/weir/internal/delivery"
	"github.com/weirmq/weir/internal/message"
)

// Transaction gathers sends and settlements that take effect together. Nothing
// of it reaches the store before it is prepared or committed.
type Transaction struct {
	number uint64
	// owner is the session whose end rolls it back; nil once it is prepared.
	owner *Session
	// xid is set for a branch of a distributed transaction, and joined if other sessions took part.
	xid      *XID
	joined   bool
	prepared bool
	finished bool
	// failure is the first refusal of something in it.
	failure error

	sends   []send
	settled []settled
	bytes   int
}

type settled struct {
	sub     *subscription
	entry   *delivery.Entry
	outcome Outcome
	reason  string
	by      message.Party
}

// transactionSize is what an empty transaction counts for, so that their number is bounded too.
const transactionSize = 512

// Begin starts a local transaction.
func (s *Session) Begin() (*Transaction, error) {
	s.lock()
	defer s.unlock()
	return s.begin()
}

func (s *Session) begin() (*Transaction, error) {
	b := s.broker
	if err := firstError(s.usable(), b.checkStaging(transactionSize)); err != nil {
		return nil, err
	}
	tx := &Transaction{number: b.newSerial(), owner: s, bytes: transactionSize}
	b.staged += tx.bytes
	s.transactions.add(tx)
	return tx, nil
}

func (b *Broker) checkStaging(size int) error {
	if b.staged+size > b.options.TransactionMemory {
		return refuse(ErrFull, "open transactions hold the %d MiB that they may; commit in smaller steps", b.options.TransactionMemory>>20)
	}
	return nil
}

func (tx *Transaction) checkOpen() error {
	switch {
	case tx.finished:
		return refuse(ErrNotFound, "the transaction has ended")
	case tx.prepared:
		return refuse(ErrInvalid, "the transaction is prepared, and can take nothing more")
	}
	return nil
}

// Doom makes a transaction's commit fail, for something in it that a door had to refuse.
func (s *Session) Doom(tx *Transaction, cause error) {
	s.lock()
	defer s.unlock()
	tx.doom(cause)
}

func (tx *Transaction) doom(cause error) {
	if tx.failure == nil && !tx.prepared {
		tx.failure = cause
	}
}

// stage adds a send to a transaction, or dooms that with the send's refusal.
func (s *Session) stage(tx *Transaction, staged send, refusal error, done Done) error {
	b, size := s.broker, s.broker.copiedSize(staged.message)
	if tx.prepared && !tx.finished && tx.hasSend(staged.mark) {
		// A failover client repeats a whole transaction whose prepare went unanswered.
		b.confirm(s, done, nil)
		return nil
	}
	if err := firstError(refusal, tx.checkOpen(), b.checkStaging(size)); err != nil {
		tx.doom(err)
		return err
	}
	if tx.failure == nil {
		tx.sends, tx.bytes, b.staged = append(tx.sends, staged), tx.bytes+size, b.staged+size
		s.sent++
	}
	b.confirm(s, done, nil)
	return nil
}

func (tx *Transaction) hasSend(mark Mark) bool {
	for i := len(tx.sends) - 1; i >= 0 && mark.Source != ""; i-- {
		if last := tx.sends[i].mark; last.Source == mark.Source {
			return mark.Sequence <= last.Sequence
		}
	}
	return false
}

// Commit makes all of a transaction take effect, or fails with ErrRolledBack.
// Its messages have consecutive ids, in the order sent, by the time of done.
func (s *Session) Commit(tx *Transaction, done Done) error {
	b := s.lock()
	defer s.unlock()
	if err := s.checkCommit(tx); err != nil {
		return err
	}
	id := b.newIDs(len(tx.sends))
	for i, staged := range tx.sends {
		staged.message.Transaction = tx.number
		b.accept(staged, id+uint64(i), true)
	}
	burials := b.reads.burials
	for _, st := range tx.settled {
		if st.entry.Spent() { // with its subscription
			continue
		}
		end := endingFor(st.outcome, st.reason, st.by, tx.number)
		b.bury(b.settle(st.sub, st.entry, st.outcome, end, nil), end, nil, nil)
	}
	patient := done != nil && b.awaitsRefill(tx)
	if b.finish(tx); b.reads.burials > burials {
		b.whenBuried(s, done)
	} else if b.whenDurable(s, done); patient {
		b.pipeline.open.patient++
	}
	return nil
}

// checkCommit rolls back a transaction that cannot commit.
func (s *Session) checkCommit(tx *Transaction) error {
	if err := s.usable(); err != nil {
		return err
	}
	if tx.finished {
		return tx.checkOpen()
	}
	if tx.failure != nil {
		s.broker.rollBack(tx)
		return refuse(ErrRolledBack, "the transaction was rolled back: %v", tx.failure)
	}
	return nil
}

// Rollback discards a transaction's sends. What it settled counts as a failed
// attempt, and goes back to wait, or stays with a consumer that Redelivers.
func (s *Session) Rollback(tx *Transaction, done Done) error {
	b := s.lock()
	defer s.unlock()
	if err := s.usable(); err != nil {
		return err
	}
	if tx.finished {
		return tx.checkOpen()
	}
	b.rollBack(tx)
	b.confirmAfter(tx.prepared, s, done)
	return nil
}

func (b *Broker) rollBack(tx *Transaction) {
	b.undo(tx)
	b.finish(tx)
}

func (b *Broker) undo(tx *Transaction) {
	for _, st := range tx.settled {
		if !st.entry.Spent() {
			st.sub.Unlock(b.now, st.entry, b.fx(st.sub))
		}
	}
	b.staged -= tx.bytes - transactionSize
	tx.sends, tx.settled, tx.bytes = nil, nil, transactionSize
}

// abandon rolls back a transaction whose owner has gone.
func (b *Broker) abandon(tx *Transaction) {
	if !tx.joined {
		b.rollBack(tx)
		return
	}
	// A reconnecting owner would repeat only its own part, and commit without the
	// others'. So the branch stays, to fail.
	b.undo(tx)
	tx.doom(refuse(ErrClosed, "the connection that began it has ended"))
	tx.disown()
}

func (tx *Transaction) disown() {
	if tx.owner != nil {
		delete(tx.owner.transactions, tx)
		tx.owner = nil
	}
}

func (b *Broker) finish(tx *Transaction) {
	tx.disown()
	b.staged -= tx.bytes
	tx.finished, tx.sends, tx.settled, tx.bytes = true, nil, nil, 0
	if tx.xid != nil {
		b.forgetBranch(tx)
	}
}
