package server_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/weirmq/weir/internal/broker"
	wire "github.com/weirmq/weir/internal/codec/openwire"
	"github.com/weirmq/weir/internal/message"
)

// routes tells in which backlogs a message lands. A durable subscription's is "topic::client:name".
var routes = []struct {
	to       string
	backlogs []string
}{
	{"a", []string{"a"}},
	{"b", []string{"b"}},
	{"a,b", []string{"a", "b"}},
	{"topic://t", []string{"t::w0:s", "t::w1:s"}},
	{"topic://VirtualTopic.v", []string{"Consumer.x.VirtualTopic.v", "Consumer.y.VirtualTopic.v"}},
}

var (
	queues     = []string{"a", "b", "Consumer.x.VirtualTopic.v", "Consumer.y.VirtualTopic.v"}
	topic      = queue("topic://t")
	subscribed = []string{"w0", "w1"}
)

// The worker's producers. A branch commits at any later time, so its sends have their own.
const (
	plainProducer = iota + 1
	branchProducer
)

// worker is one application, which outlives the broker.
type worker struct {
	*client
	ledger *ledger
	random *rand.Rand
	id     string
	count  int64
	// last is its latest act outside XA if that only sent, and resends are that act's messages.
	last    *act
	resends []*wire.Message
}

func (w *worker) next() int64 {
	w.count++
	return w.count
}

func (w *worker) oneIn(n int) bool { return w.random.IntN(n) == 0 }

// work goes on until the power is cut.
func (w *worker) work(doubts []*act) error {
	err := errors.Join(w.post(&wire.ProducerInfo{Producer: w.producer(plainProducer)}), w.post(&wire.ProducerInfo{Producer: w.producer(branchProducer)}), w.resend())
	for err == nil {
		switch n := w.random.IntN(10); {
		case len(doubts) > 0 && n == 0:
			err, doubts = w.finish(doubts[0], wire.TxCommitTwoPhase), doubts[1:]
		case n < 3:
			err = w.send()
		case n < 6:
			err = w.consuming(w.settle)
		default:
			err = w.consuming(w.transact)
		}
	}
	return err
}

// resend repeats the last sends, as a client does that missed their confirmation.
func (w *worker) resend() error {
	if w.last == nil {
		return nil
	}
	a := w.last
	err := w.ledger.step(func() {
		if w.ledger.met["resent when "+a.stage.String()]++; a.stage != committed {
			a.stage = committing
			w.ledger.enter(a)
		}
	})
	if err != nil {
		return err
	}
	if a.tx.Kind == wire.NoTransaction {
		return w.confirm(a, w.resends[0], committed)
	}
	return errors.Join(w.stage(a, w.resends, nil), w.confirm(a, &wire.TransactionInfo{Transaction: a.tx, Op: wire.TxCommitOnePhase}, committed))
}

func (w *worker) compose(a *act, producer int64) *wire.Message {
	route, sequence := routes[w.random.IntN(len(routes))], w.next()
	m := w.message(producer, sequence, queue(route.to), fmt.Sprint(w.id, "-", sequence))
	if m.Transaction = a.tx; w.oneIn(6) {
		m.Envelope.Properties = m.Envelope.Properties.With(message.Field{Name: broker.PropertyDelay, Value: 1 + w.random.Int32N(20)})
	}
	for _, backlog := range route.backlogs {
		a.adds = append(a.adds, spot{backlog, m.Envelope.CorrelationID})
	}
	return m
}

func (w *worker) confirm(a *act, request wire.Command, result stage) error {
	if err := w.call(request); err != nil {
		return err
	}
	return w.ledger.advance(a, result)
}

func (w *worker) send() error {
	a := &act{stage: committing}
	m := w.compose(a, plainProducer)
	if err := w.ledger.step(func() { w.ledger.enter(a) }); err != nil {
		return err
	}
	w.last, w.resends = a, []*wire.Message{m}
	return w.confirm(a, m, committed)
}

// taken is a message that the worker holds.
type taken struct {
	spot
	wire.MessageDispatch
}

// consuming takes a few messages of one backlog, and afterwards gives back those that use has left.
func (w *worker) consuming(use func([]taken) error) error {
	backlog := queues[w.random.IntN(len(queues))]
	info := &wire.ConsumerInfo{Consumer: w.consumer(w.next()), Destination: queue(backlog)}
	if slices.Contains(subscribed, w.id) && w.oneIn(2) {
		backlog, info.Destination, info.Subscription = "t::"+w.id+":s", topic, "s"
	}
	if err := w.post(info); err != nil {
		return err
	}
	var held []taken
	for range w.random.IntN(6) {
		d, err := w.pull(info.Consumer)
		if err != nil {
			return err
		}
		if d.Message.Envelope == nil {
			break
		}
		held = append(held, taken{spot{backlog, d.Message.Envelope.CorrelationID}, d})
		if err := w.ledger.delivered(held[len(held)-1].spot); err != nil {
			return err
		}
	}
	if err := use(held); err != nil {
		return err
	}
	return w.post(&wire.RemoveInfo{Object: info.Consumer, LastDelivered: wire.LastDeliveredUnknown})
}

func deadLetterOf(s spot) spot { return spot{broker.DefaultDeadLetter, s.name + " from " + s.backlog} }

func (w *worker) settle(held []taken) error {
	for _, t := range held {
		a, kind := &act{stage: committing, removes: []spot{t.spot}}, wire.AckIndividual
		if w.oneIn(10) {
			a.adds, kind = []spot{deadLetterOf(t.spot)}, wire.AckPoison
		}
		if err := w.ledger.step(func() { w.ledger.enter(a) }); err != nil {
			return err
		}
		if err := w.confirm(a, ack(t.MessageDispatch, kind, a.tx), committed); err != nil {
			return err
		}
	}
	return nil
}

func (w *worker) transact(held []taken) error {
	a, producer := &act{tx: wire.TransactionID{Kind: wire.LocalTransaction, Connection: w.id, Value: w.next()}}, int64(plainProducer)
	if w.oneIn(2) {
		a.tx, producer = wire.TransactionID{Kind: wire.XATransaction, Global: w.id, Branch: fmt.Sprint(w.next())}, branchProducer
	}
	var sends []*wire.Message
	for range 1 + w.random.IntN(2) {
		sends = append(sends, w.compose(a, producer))
	}
	for _, t := range held {
		a.removes = append(a.removes, t.spot)
	}
	if err := w.ledger.step(func() { w.ledger.enter(a) }); err != nil {
		return err
	}
	if err := w.stage(a, sends, held); err != nil {
		return err
	}
	if producer == plainProducer || w.oneIn(4) {
		err := w.finish(a, wire.TxCommitOnePhase)
		w.ledger.mu.Lock()
		defer w.ledger.mu.Unlock()
		if producer == plainProducer && (a.stage == committing || a.stage == committed) {
			if w.last, w.resends = a, sends; len(held) > 0 {
				w.last = nil
			}
		}
		return err
	}
	if err := w.ledger.advance(a, preparing); err != nil {
		return err
	}
	if err := w.confirm(a, &wire.TransactionInfo{Transaction: a.tx, Op: wire.TxPrepare}, prepared); err != nil || w.oneIn(6) {
		return err
	}
	return w.finish(a, wire.TxCommitTwoPhase)
}

func (w *worker) stage(a *act, sends []*wire.Message, held []taken) error {
	err := w.post(&wire.TransactionInfo{Transaction: a.tx, Op: wire.TxBegin})
	for _, m := range sends {
		err = errors.Join(err, w.post(m))
	}
	for _, t := range held {
		err = errors.Join(err, w.post(ack(t.MessageDispatch, wire.AckIndividual, a.tx)))
	}
	return err
}

// finish commits a transaction with the operation given, or now and then rolls it back.
func (w *worker) finish(a *act, op wire.TransactionOp) error {
	asked, result := committing, committed
	if w.oneIn(4) {
		op, asked, result = wire.TxRollback, rollingBack, rolledBack
	}
	if err := w.ledger.advance(a, asked); err != nil {
		return err
	}
	return w.confirm(a, &wire.TransactionInfo{Transaction: a.tx, Op: op}, result)
}
