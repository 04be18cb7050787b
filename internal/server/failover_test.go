package server_test

import (
	"errors"
	"io"
	"strconv"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	wire "github.com/weirmq/weir/internal/codec/openwire"
)

// reconnected returns a failover client that has replayed its connection, to a server of its own.
func reconnected(t *testing.T) *client {
	t.Helper()
	s, _ := serve(t, disk{FS: vfs.NewMem()})
	t.Cleanup(func() { must(t, s.Close()) })
	c, err := dial(s, "worker")
	must(t, err)
	t.Cleanup(func() { _ = c.Close() })
	must(t, c.greet())
	must(t, c.call(&wire.ConnectionInfo{Connection: "worker", FaultTolerant: true, FailoverReconnect: true}))
	return c
}

func TestReplayedTransactionFailsOnlyIfItsAckMayBeLost(t *testing.T) {
	for name, test := range map[string]struct{ consumes, loses, commits bool }{
		"a consumer and a lost command": {consumes: true, loses: true},
		"nothing lost":                  {consumes: true, commits: true},
		"no consumer":                   {loses: true, commits: true},
	} {
		t.Run(name, func(t *testing.T) {
			c := reconnected(t)
			if test.consumes {
				must(t, c.call(&wire.ConsumerInfo{Consumer: c.consumer(1), Destination: queue("in")}))
			}
			work := func(number int64, loses bool) error {
				tx := wire.TransactionID{Kind: wire.LocalTransaction, Connection: c.name, Value: number}
				result := c.message(1, number, queue("out"), "result")
				result.Producer, result.Transaction = c.producer(1), tx
				must(t, errors.Join(c.post(&wire.TransactionInfo{Transaction: tx, Op: wire.TxBegin}), c.post(result)))
				if loses {
					c.lastID++
				}
				return c.call(&wire.TransactionInfo{Transaction: tx, Op: wire.TxCommitOnePhase})
			}
			var refused refusal
			if err := work(1, test.loses); test.commits {
				must(t, err)
			} else if !errors.As(err, &refused) || refused.Class != wire.ClassTransactionRolledBack {
				t.Fatalf("the commit gave %v, want a rollback", err)
			}
			// Threads overtake each other, so a gap means nothing once the replay is over.
			must(t, work(2, true))
		})
	}
}

func TestPoisonAckOfOldAndNewDeliveriesEndsTheConnection(t *testing.T) {
	c := reconnected(t)
	must(t, c.call(&wire.ConsumerInfo{Consumer: c.consumer(1), Destination: queue("in")}))
	for n := range int64(2) {
		must(t, c.call(c.message(1, n+1, queue("in"), strconv.FormatInt(n, 10))))
	}
	held, err := c.pull(c.consumer(1))
	must(t, err)
	stale := wire.MessageID{Label: c.message(9, 9, queue("in"), "").Envelope.Label, BrokerSequence: 1}

	poison := ack(held, wire.AckPoison, wire.TransactionID{})
	poison.First, poison.Last, poison.Count = stale, stale, 2
	must(t, c.call(poison)) // it names nothing that is held, so nothing is stranded

	poison.Last, poison.ResponseRequired = held.Message.MessageID(), false
	must(t, c.post(poison))
	if _, err := c.read(); !errors.Is(err, io.EOF) {
		t.Fatalf("reading gave %v, want the end of the connection", err)
	}
}
