package broker_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"go.uber.org/goleak"

	"github.com/weirmq/weir/internal/broker"
	"github.com/weirmq/weir/internal/message"
	"github.com/weirmq/weir/internal/store"
	"github.com/weirmq/weir/internal/store/embedded"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// rig is a broker on the embedded store, in a synctest bubble: its clock moves only
// when the test sleeps, and synctest.Wait returns once the broker has nothing left to do.
type rig struct {
	*testing.T
	*broker.Session
	fs      vfs.FS
	options broker.Options
	store   *faultyStore
	broker  *broker.Broker
}

func run(t *testing.T, options broker.Options, test func(r *rig)) {
	synctest.Test(t, func(t *testing.T) {
		r := &rig{T: t, fs: vfs.NewMem(), options: options}
		r.start()
		defer r.stop()
		test(r)
	})
}

func (r *rig) start() {
	inner, err := embedded.Open("data", embedded.Options{FS: r.fs, Memory: 12 << 20})
	r.ok(err)
	r.store = &faultyStore{Store: inner}
	r.broker, err = broker.Open(r.store, r.options)
	r.ok(err)
	r.Session = r.connect("operator")
}

func (r *rig) stop() {
	if err := r.broker.Close(); !errors.Is(err, errInjected) {
		r.ok(err)
	}
	r.ok(r.store.Close())
}

func (r *rig) restart() {
	r.stop()
	r.start()
}

var errInjected = errors.New("injected failure")

// faultyStore lets a test fill the disk, and delay or fail the store's calls.
type faultyStore struct {
	store.Store
	full  atomic.Bool
	hooks sync.Map
}

// before sets what runs ahead of each call of a method. Its error fails the call.
func (s *faultyStore) before(method string, hook func() error) { s.hooks.Store(method, hook) }

func (s *faultyStore) call(method string, inner func() error) error {
	if hook, ok := s.hooks.Load(method); ok {
		if err := hook.(func() error)(); err != nil {
			return err
		}
	}
	return inner()
}

func (s *faultyStore) Commit(b *store.Batch) error {
	return s.call("Commit", func() error { return s.Store.Commit(b) })
}

func (s *faultyStore) Scan(r store.Range) (page store.Page, err error) {
	err = s.call("Scan", func() error {
		page, err = s.Store.Scan(r)
		return err
	})
	return page, err
}

func (s *faultyStore) Delays(after store.DelayKey, visit func(store.Delay) bool) error {
	return s.call("Delays", func() error { return s.Store.Delays(after, visit) })
}

func (s *faultyStore) Space() (store.Space, error) {
	space, _ := s.Store.Space() // a file system in memory has no size
	if space.Total = 1 << 40; !s.full.Load() {
		space.Free = space.Total / 2
	}
	return space, nil
}

// hold makes a method's calls wait until the function returned is called.
func (s *faultyStore) hold(method string) (release func()) {
	gate := make(chan struct{})
	s.before(method, func() error {
		<-gate
		return nil
	})
	return sync.OnceFunc(func() { close(gate) })
}

func (r *rig) ok(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) fails(err, kind error) {
	r.Helper()
	if !errors.Is(err, kind) {
		r.Fatalf("got the error %v, want %q", err, kind)
	}
}

// equal compares by what is printed, so that numbers of different types, and nil and empty lists, agree.
func (r *rig) equal(what string, got, want any) {
	r.Helper()
	if got, want := fmt.Sprintf("%+v", got), fmt.Sprintf("%+v", want); got != want {
		r.Fatalf("%s:\n got %.600s\nwant %.600s", what, got, want)
	}
}

func (r *rig) await(request func(broker.Done) error) {
	r.Helper()
	r.ok(broker.Await(request))
}

// pass lets time go by, and the broker do all that follows.
func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

// outcome collects a Done, or the result of a call in another goroutine.
type outcome chan error

func newOutcome() outcome { return make(outcome, 1) }

func (o outcome) done(err error) { o <- err }

func inBackground(call func() error) outcome {
	o := newOutcome()
	go func() { o <- call() }()
	return o
}

func (o outcome) pending() bool {
	synctest.Wait()
	return len(o) == 0
}

func (o outcome) wait() error {
	select {
	case err := <-o:
		return err
	case <-time.After(time.Minute):
		return errors.New("no answer came")
	}
}

func (r *rig) connect(clientID string) *broker.Session {
	r.Helper()
	s, err := r.broker.Connect(broker.Identity{ClientID: clientID, User: clientID + "-user"}, nil)
	r.ok(err)
	return s
}

func queue(name string) message.Destination { return message.ParseDestination(name, message.Queue) }
func topic(name string) message.Destination { return message.ParseDestination(name, message.Topic) }

var (
	orders      = queue("orders")
	prices      = topic("prices")
	deadLetters = queue(broker.DefaultDeadLetter)
)

// text makes a persistent message, known by its correlation id. properties are names and values in turn.
func text(to message.Destination, name string, properties ...any) *message.Message {
	m := &message.Message{
		Destination: to, CorrelationID: name, Persistent: true, Priority: message.DefaultPriority,
		Body: message.Body{Kind: message.TextBody, Data: []byte(name)},
	}
	for pair := range slices.Chunk(properties, 2) {
		m.Properties = m.Properties.With(message.Field{Name: pair[0].(string), Value: pair[1]})
	}
	return m
}

func (r *rig) trySend(m *message.Message) error {
	return broker.Await(func(done broker.Done) error { return r.Send(m, broker.Mark{}, nil, done) })
}

func (r *rig) send(to message.Destination, name string, properties ...any) *message.Message {
	r.Helper()
	m := text(to, name, properties...)
	r.ok(r.trySend(m))
	return m
}

// fill sends messages named 0, 1 and so on, each with its number as the property n.
func (r *rig) fill(to message.Destination, count int, vary func(n int, m *message.Message)) {
	r.Helper()
	for n := range count {
		m := text(to, strconv.Itoa(n), "n", int32(n))
		if vary != nil {
			vary(n, m)
		}
		r.ok(r.Send(m, broker.Mark{}, nil, nil))
	}
	r.sync()
}

func (r *rig) sync() {
	r.Helper()
	o := newOutcome()
	r.Sync(o.done)
	r.ok(o.wait())
}

func numbers(from, to int) (names []string) {
	for n := from; n < to; n++ {
		names = append(names, strconv.Itoa(n))
	}
	return names
}

func (r *rig) define(name message.Destination, settings broker.Settings, subscriptions ...broker.SubscriptionDefinition) {
	r.Helper()
	_, err := r.Apply([]broker.Definition{{Destination: name, Settings: settings, Subscriptions: subscriptions}}, false)
	r.ok(err)
}

func (r *rig) begin() *broker.Transaction {
	r.Helper()
	tx, err := r.Begin()
	r.ok(err)
	return tx
}

func (r *rig) commit(tx *broker.Transaction) error {
	return broker.Await(func(done broker.Done) error { return r.Commit(tx, done) })
}

// receiver is a consumer that keeps what it is given.
type receiver struct {
	*broker.Consumer
	rig     *rig
	session *broker.Session
	inbox   chan broker.Delivery
}

func (c *receiver) Deliver(d broker.Delivery) { c.inbox <- d }
func (*receiver) Drained(int)                 {}
func (*receiver) Ended(error)                 {}

func (r *rig) tryReceive(spec broker.ConsumerSpec, window int) (c *receiver, err error) {
	c = &receiver{rig: r, session: r.connect(""), inbox: make(chan broker.Delivery, window)}
	if c.Consumer, err = c.session.Subscribe(spec, c, nil); err == nil {
		c.SetWindow(window)
	}
	return c, err
}

func (r *rig) receive(spec broker.ConsumerSpec, window int) *receiver {
	r.Helper()
	c, err := r.tryReceive(spec, window)
	r.ok(err)
	return c
}

func from(name message.Destination) broker.ConsumerSpec {
	return broker.ConsumerSpec{Destination: name}
}

func durable(source message.Destination, name string) broker.ConsumerSpec {
	return broker.ConsumerSpec{Destination: source, Subscription: broker.SubscriptionName{ClientID: "app", Name: name, Durable: true}}
}

// poll returns the next delivery, if the broker has one to give as things stand.
func (c *receiver) poll() (broker.Delivery, bool) {
	if len(c.inbox) == 0 {
		synctest.Wait()
	}
	select {
	case d := <-c.inbox:
		c.session.Written(d.Size)
		return d, true
	default:
		return broker.Delivery{}, false
	}
}

func (c *receiver) want(name string) broker.Delivery {
	c.rig.Helper()
	d, ok := c.poll()
	if !ok {
		c.rig.Fatalf("%q was not delivered", name)
	}
	c.rig.equal("delivery", d.Message.CorrelationID, name)
	return d
}

func only(d broker.Delivery, result broker.Outcome) broker.Settlement {
	return broker.Settlement{First: d.Tag, Last: d.Tag, Outcome: result}
}

func (c *receiver) settle(d broker.Delivery, result broker.Outcome) {
	c.rig.Helper()
	c.rig.await(func(done broker.Done) error { return c.Settle(only(d, result), done) })
}

func (c *receiver) acceptIn(tx *broker.Transaction, d broker.Delivery) {
	c.rig.Helper()
	c.rig.ok(c.Settle(broker.Settlement{First: d.Tag, Last: d.Tag, Outcome: broker.Accept, Transaction: tx}, nil))
}

// drain accepts messages until none is left, and returns their names.
func (c *receiver) drain() (names []string) {
	c.rig.Helper()
	for d, ok := c.poll(); ok; d, ok = c.poll() {
		names = append(names, d.Message.CorrelationID)
		c.rig.ok(c.Settle(only(d, broker.Accept), nil))
	}
	c.rig.sync()
	return names
}

func (c *receiver) close() { c.session.Close(broker.SeenNone, nil) }

func (r *rig) drain(spec broker.ConsumerSpec) []string {
	r.Helper()
	c := r.receive(spec, 100)
	defer c.close()
	return c.drain()
}

func all(name message.Destination) broker.Selection {
	return broker.Selection{Target: broker.Target{Destination: name}}
}

func (r *rig) waiting(name message.Destination) (found []broker.Waiting) {
	r.Helper()
	synctest.Wait()
	r.ok(r.Browse(r.Context(), all(name), "", func(w broker.Waiting) bool {
		found = append(found, w)
		return true
	}))
	return found
}

func (r *rig) stats(name message.Destination) broker.DestinationStats {
	r.Helper()
	synctest.Wait()
	stats, err := r.Stats(name)
	r.ok(err)
	return stats
}

func (r *rig) wantCounts(name message.Destination, ready, inFlight, delayed int64) {
	r.Helper()
	stats := r.stats(name)
	r.equal("ready, in flight and delayed in "+name.String(), []int64{stats.Ready, stats.InFlight, stats.Delayed}, []int64{ready, inFlight, delayed})
}

// history reads a destination's endings from the store.
func (r *rig) history(name message.Destination) (endings []store.Ending) {
	r.Helper()
	synctest.Wait()
	r.sync()
	var record struct{ ID uint64 }
	r.ok(r.store.Records(store.DestinationRecord, func(key string, value []byte) error {
		if key != name.String() {
			return nil
		}
		return json.Unmarshal(value, &record)
	}))
	r.ok(r.store.History(record.ID, func(e store.Ending) bool {
		endings = append(endings, e)
		return true
	}))
	return endings
}

func property(m *message.Message, name string) any {
	value, _ := m.Properties.Get(name)
	return value
}
