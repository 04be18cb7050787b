package broker

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/weirmq/weir/internal/message"
	"github.com/weirmq/weir/internal/store"
)

// XID identifies a branch of a distributed transaction. Global and Branch are binary.
type XID struct {
	Format         int32
	Global, Branch string
}

func (x XID) String() string { return fmt.Sprintf("%d:%x:%x", x.Format, x.Global, x.Branch) }

// preparedRecord is stored under the XID's String.
type preparedRecord struct {
	Number  uint64            `json:"number"`
	Format  int32             `json:"format"`
	Global  []byte            `json:"global"`
	Branch  []byte            `json:"branch"`
	Sends   []preparedSend    `json:"sends"`
	Settled []preparedSettled `json:"settled"`
}

type preparedSend struct {
	Message []byte `json:"message"`
	Mark    Mark   `json:"mark"`
}

type preparedSettled struct {
	Subscription uint64  `json:"subscription"`
	Priority     uint8   `json:"priority"`
	Position     uint64  `json:"position"`
	Outcome      Outcome `json:"outcome"`
	Reason       string  `json:"reason,omitempty"`
	User         string  `json:"user,omitempty"`
	Agent        string  `json:"agent"`
}

// BeginBranch starts a branch of a distributed transaction, or joins it if it has begun.
func (s *Session) BeginBranch(xid XID) (*Transaction, error) {
	b := s.lock()
	defer s.unlock()
	if len(xid.Global)+len(xid.Branch) > MaxNameLength {
		return nil, refuse(ErrInvalid, "an XA transaction id has more than %d bytes", MaxNameLength)
	}
	if tx := b.branches[xid]; tx != nil {
		tx.joined = tx.joined || tx.owner != s
		return tx, s.usable()
	}
	tx, err := s.begin()
	if err == nil {
		tx.xid, b.branches[xid] = &xid, tx
	}
	return tx, err
}

// Branch finds a branch that any session began, and tells whether it is prepared.
func (s *Session) Branch(xid XID) (tx *Transaction, prepared bool, err error) {
	b := s.lock()
	defer s.unlock()
	if tx = b.branches[xid]; tx == nil {
		return nil, false, refuse(ErrNotFound, "there is no XA transaction %s", xid)
	}
	return tx, tx.prepared, nil
}

// Prepared lists the branches that wait for their transaction manager's word.
func (s *Session) Prepared() []XID {
	b := s.lock()
	defer s.unlock()
	var xids []XID
	for xid, tx := range b.branches {
		if tx.prepared {
			xids = append(xids, xid)
		}
	}
	slices.SortFunc(xids, func(x, y XID) int { return cmp.Compare(b.branches[x].number, b.branches[y].number) })
	return xids
}

// Prepare makes a branch durable, so that it can commit whatever happens. A branch
// that did nothing is read-only: it is over at once, and done is not called.
func (s *Session) Prepare(tx *Transaction, done Done) (readOnly bool, err error) {
	b := s.lock()
	defer s.unlock()
	if tx.xid == nil {
		return false, refuse(ErrInvalid, "only an XA transaction can be prepared")
	}
	if err := s.checkCommit(tx); err != nil {
		return false, err
	}
	if !tx.prepared && len(tx.sends)+len(tx.settled) == 0 {
		b.finish(tx)
		return true, nil
	}
	if !tx.prepared {
		tx.prepared = true
		tx.disown()
		b.putDefinition(store.PreparedRecord, tx.xid.String(), tx.record())
	}
	b.whenDurable(s, done)
	return false, nil
}

func (tx *Transaction) record() preparedRecord {
	record := preparedRecord{Number: tx.number, Format: tx.xid.Format, Global: []byte(tx.xid.Global), Branch: []byte(tx.xid.Branch)}
	for _, staged := range tx.sends {
		record.Sends = append(record.Sends, preparedSend{store.AppendMessage(nil, staged.message), staged.mark})
	}
	for _, st := range tx.settled {
		if e := st.entry; e.Stored && !e.Spilled {
			record.Settled = append(record.Settled, preparedSettled{e.Subscription, e.Priority, e.Position, st.outcome, st.reason, st.by.User, st.by.Agent})
		}
	}
	return record
}

func (b *Broker) forgetBranch(tx *Transaction) {
	delete(b.branches, *tx.xid)
	if tx.prepared {
		b.putRecord(store.PreparedRecord, tx.xid.String(), nil)
	}
}

func (b *Broker) recoverBranch(_ string, value []byte) error {
	var record preparedRecord
	if err := json.Unmarshal(value, &record); err != nil {
		return err
	}
	xid := XID{record.Format, string(record.Global), string(record.Branch)}
	tx := &Transaction{number: record.Number, xid: &xid, prepared: true, bytes: transactionSize}
	for _, staged := range record.Sends {
		m, err := store.DecodeMessage(staged.Message)
		if err != nil {
			return err
		}
		tx.sends, tx.bytes = append(tx.sends, send{m, staged.Mark}), tx.bytes+m.Size()
	}
	for _, st := range record.Settled {
		sub := b.subscriptions[st.Subscription]
		if sub == nil || st.Priority > message.MaxPriority {
			continue // removed since, with its messages
		}
		place := store.Place{Subscription: st.Subscription, Priority: st.Priority, Position: st.Position}
		page, err := b.store.Scan(store.Range{Start: place, End: place.Position + 1, RefsOnly: true})
		if err != nil {
			return err
		}
		e := sub.Claim(place)
		if e == nil || len(page.Items) == 0 {
			return fmt.Errorf("%w: the prepared transaction %s holds a message that is missing", store.ErrDamaged, xid)
		}
		e.Ref = page.Items[0].Ref
		tx.settled = append(tx.settled, settled{sub, e, st.Outcome, st.Reason, message.Party{User: st.User, Agent: st.Agent}})
	}
	b.branches[xid], b.staged = tx, b.staged+tx.bytes
	b.log.Warn("an XA transaction is in doubt, and waits for its transaction manager", "xid", xid.String(), "sends", len(tx.sends), "receives", len(tx.settled))
	return nil
}
