package amqp_test

import (
	"io"
	"math"
	"math/rand/v2"
	"net"
	"strconv"
	"testing"

	"github.com/weirmq/weir/internal/broker"
	wire "github.com/weirmq/weir/internal/codec/amqp"
	"github.com/weirmq/weir/internal/message"
)

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

// randomFrame is well formed and often out of place. Handles 0 and 1 receive, 2 sends and 3 is a coordinator.
func (p *peer) randomFrame(random *rand.Rand, dst []byte) []byte {
	number := func() uint32 { return pick[uint32](random, 0, 1, 2, 3, 7, 20, math.MaxUint32) }
	maybe := func() bool { return random.IntN(4) == 0 }
	txn := []byte(strconv.Itoa(random.IntN(4)))
	switch handle := random.Uint32N(2); random.IntN(6) {
	case 0:
		terminus := wire.Terminus{Address: pick(random, "q", "q", "topic://t", ""), Dynamic: maybe()}
		dst = must(wire.AppendFrame(dst, p.channel, &wire.Detach{Handle: handle, Closed: maybe()}))
		return must(wire.AppendFrame(dst, p.channel, &wire.Attach{
			Name: "in", Handle: handle, Role: wire.RoleReceiver, MaxMessageSize: pick[uint64](random, 0, 0, 0, 5),
			Source: &wire.Source{Terminus: terminus, DistributionMode: pick(random, "", "", wire.DistributeCopy)},
		}))
	case 1, 2:
		return must(wire.AppendFrame(dst, p.channel, &wire.Flow{
			NextIncomingID: wire.Some(number()), IncomingWindow: number(), Handle: wire.Some(handle),
			DeliveryCount: wire.Some(number()), LinkCredit: wire.Some(number()), Drain: maybe(), Echo: maybe(),
		}))
	case 3:
		state := pick[wire.DeliveryState](random, nil, &wire.Released{}, &wire.Modified{}, &wire.Received{})
		return must(wire.AppendFrame(dst, p.channel, &wire.Disposition{
			Role: wire.RoleReceiver, First: number(), Last: wire.Some(number()), Settled: maybe(), State: state,
		}))
	case 4:
		request := pick[wire.Composite](random, &wire.Declare{}, &wire.Discharge{TxnID: txn, Fail: true})
		return p.appendDelivery(dst, &wire.Transfer{Handle: 3}, must(wire.AppendControl(nil, request)))
	}
	within := &wire.Transfer{Handle: 2, State: &wire.TransactionalState{TxnID: txn}, Aborted: maybe()}
	return p.appendDelivery(dst, within, pick(random, encoded("uncommitted")[0], []byte("junk")))
}

// No frame here consumes or commits anything, so the queue must end as it began.
func TestRandomFramesLoseAndLeakNothing(t *testing.T) {
	r := start(t)
	must(r.core.Apply([]broker.Definition{{
		Destination: message.Destination{Kind: message.Queue, Name: "q"}, Settings: broker.Settings{MaxAttempts: new(100_000)},
	}}, false))
	r.connect(nil).send("q", numbered(20)...)
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		p := r.open(nil).begin(3)
		p.attachReceiver(0, "q")
		p.attachReceiver(1, "q")
		p.attachSender(2, "q")
		p.attachSender(3, "")
		var frames []byte
		for range 60 {
			frames = p.randomFrame(random, frames)
		}
		must(p.conn.Write(frames))
		check(p.conn.(*net.TCPConn).CloseWrite())
		must(io.Copy(io.Discard, p.in))
		if got := r.backlog("q"); got.Ready != 20 || got.Consumers != 0 || r.server.Broker.Totals().TransactionBytes != 0 {
			t.Fatalf("after seed %d: %+v, %+v", seed, got, r.server.Broker.Totals())
		}
	}
	r.holds("q", numbered(20)...)
}
