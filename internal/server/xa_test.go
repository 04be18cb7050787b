package server_test

import (
	"errors"
	"strings"
	"sync"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	wire "github.com/weirmq/weir/internal/codec/openwire"
)

// A transaction manager forgets a branch that it is told is unknown. Were the
// branch to come back after a power cut, it would be rolled back.
func TestBranchIsUnknownOnlyOnceItsEndIsDurable(t *testing.T) {
	var syncs sync.RWMutex
	s, _ := serve(t, disk{vfs.NewMem(), func(sync func() error) error {
		syncs.RLock()
		defer syncs.RUnlock()
		return sync()
	}})
	c, err := connect(s, "manager")
	must(t, err)
	step := func(op wire.TransactionOp) *wire.TransactionInfo {
		return &wire.TransactionInfo{Header: wire.Header{ResponseRequired: true}, Transaction: wire.TransactionID{Kind: wire.XATransaction, Global: "g"}, Op: op}
	}
	m := c.message(1, 1, queue("a"), "a")
	m.Transaction = step(0).Transaction
	must(t, errors.Join(c.call(step(wire.TxBegin)), c.call(m), c.call(step(wire.TxPrepare))))

	syncs.Lock()
	err = errors.Join(c.post(step(wire.TxCommitTwoPhase)), c.post(step(wire.TxCommitTwoPhase)), c.post(&wire.SessionInfo{Header: wire.Header{ResponseRequired: true}}))
	first, _ := c.read()
	syncs.Unlock()
	must(t, err)
	if response, ok := first.(*wire.Response); !ok || response.CorrelationID != c.lastID {
		t.Fatalf("before the sync, a commit was answered with %+v", first)
	}
	_, err = c.read()
	must(t, err)
	repeat, err := c.read()
	if refused, ok := repeat.(*wire.ExceptionResponse); !ok || !strings.HasSuffix(refused.Exception.Message, "xaErrorCode:-4") {
		t.Errorf("the repeated commit got %+v, %v", repeat, err)
	}
	must(t, errors.Join(c.Close(), s.Close()))
}
