package broker

import (
	"encoding/json"
	"sync"
	"time"

	"github.com/weirmq/weir/internal/delivery"
	"github.com/weirmq/weir/internal/store"
)

const (
	// lazyCommit is how long a change that nobody waits for may stay unwritten.
	lazyCommit = 5 * time.Millisecond
	// maxBatchBytes is the size of the open batch at which senders wait.
	maxBatchBytes = 8 << 20
)

// Done receives the outcome of a request once it is durable. It runs under the
// broker's lock, so it must neither block nor call the broker; the session's
// Peer is flushed after it. A request that returns an error never calls its
// Done. A nil Done means that nobody waits.
type Done func(err error)

// pipeline is group commit: changes gather in one batch while another is written.
type pipeline struct {
	open, spare *batch
	writing     *batch
	wake        signal
	gatherer    gatherer
	// lazy fires to make the batch numbered lazyFor urgent, if that is still open.
	lazy    *time.Timer
	lazyFor uint64
	// progress is signalled when a batch is taken for writing, or there is disk again.
	progress sync.Cond
	// The batches are numbered. defined is the latest that changes a definition.
	committed, defined uint64
	// abandoned is set once nothing more will be written.
	abandoned error
}

type batch struct {
	store.Batch
	number   uint64
	bytes    int
	overdue  bool
	reserved uint64
	marks    []*mark
	arrivals []arrival
	waiters  []waiter
	// patient counts the waiters that can wait as long as a lazy commit.
	patient int
}

// arrival is an entry that becomes deliverable when its batch is durable.
type arrival struct {
	sub   *subscription
	entry *delivery.Entry
}

type waiter struct {
	session *Session
	done    Done
}

func (p *pipeline) init(b *Broker) {
	p.open, p.spare, p.wake, p.progress.L = &batch{number: 1}, &batch{}, newSignal(), &b.mu
	p.lazy = time.AfterFunc(time.Hour, func() {
		b.lock()
		defer b.unlock()
		p.open.overdue = p.open.overdue || p.open.number == p.lazyFor
	})
	p.lazy.Stop()
	p.gatherer.timer = time.NewTimer(0)
}

func (t *batch) urgent() bool {
	return len(t.waiters) > t.patient || len(t.arrivals) > 0 || t.overdue || t.bytes > 0
}

// durably returns the open batch, for a change that must survive a power cut.
func (b *Broker) durably() *batch {
	b.pipeline.open.Sync = true
	return b.pipeline.open
}

// putRecord sets a record, or removes it if the value is nil.
func (b *Broker) putRecord(kind store.RecordKind, key string, value []byte) {
	t := b.durably()
	t.Records = append(t.Records, store.Record{Kind: kind, Key: key, Value: value})
}

// putDefinition sets a record to a value's JSON, or removes it if the value is nil.
func (b *Broker) putDefinition(kind store.RecordKind, key string, value any) {
	var data []byte
	if value != nil {
		var err error
		if data, err = json.Marshal(value); err != nil {
			panic(err) // only plain structs come here
		}
	}
	b.putRecord(kind, key, data)
	b.pipeline.defined = b.pipeline.open.number
}

// whenDurable calls done once every change made so far is durable. s may be nil.
func (b *Broker) whenDurable(s *Session, done Done) {
	p := &b.pipeline
	switch {
	case done == nil:
	case p.abandoned != nil:
		b.confirm(s, done, p.abandoned)
	case p.open.urgent() || !p.open.Empty():
		p.open.waiters = append(p.open.waiters, waiter{s, done})
	case p.writing != nil:
		p.writing.waiters = append(p.writing.waiters, waiter{s, done})
	default:
		b.confirm(s, done, nil)
	}
}

// whenDefined calls done once every definition made so far is durable.
func (b *Broker) whenDefined(s *Session, done Done) {
	b.confirmAfter(b.pipeline.defined > b.pipeline.committed, s, done)
}

// confirmAfter calls done at once, or when durable if there is something to wait for.
func (b *Broker) confirmAfter(wait bool, s *Session, done Done) {
	if wait {
		b.whenDurable(s, done)
	} else {
		b.confirm(s, done, nil)
	}
}

func (b *Broker) confirm(s *Session, done Done, err error) {
	if done != nil {
		done(err)
		b.needsFlush(s)
	}
}

// barrier waits until every change made so far is in the store. The lock must be free.
func (b *Broker) barrier() error {
	return Await(func(done Done) error {
		b.lock()
		defer b.unlock()
		b.whenDurable(nil, done)
		return nil
	})
}

// Await makes a request and waits for its Done. The session must not be a batching one.
func Await(request func(Done) error) error {
	outcome := make(chan error, 1)
	if err := request(func(err error) { outcome <- err }); err != nil {
		return err
	}
	return <-outcome
}

// startCommit sees to it that the open batch is written, now or soon.
func (b *Broker) startCommit() {
	p := &b.pipeline
	switch {
	case p.abandoned != nil:
	case p.open.urgent():
		if p.writing == nil && (len(p.open.waiters) >= p.gatherer.target || p.open.bytes > maxBatchBytes/8) {
			p.wake.raise()
		}
	case p.lazyFor != p.open.number && !p.open.Empty():
		p.lazyFor = p.open.number
		p.lazy.Reset(lazyCommit)
	}
}

func (b *Broker) commitForever() {
	for {
		select {
		case <-b.stopping.Done():
			return
		case <-b.pipeline.wake:
		}
		b.lock()
		for b.canCommit() {
			b.commit()
			// Whoever answers while the others are being told joins the next batch.
			b.unlockAndFlush()
			b.lock()
			b.gather()
		}
		b.unlock()
	}
}

func (b *Broker) canCommit() bool {
	p := &b.pipeline
	return p.writing == nil && p.open.urgent() && b.stopping.Err() == nil
}

// commit writes the open batch and carries out what waited for it. It lets go of the lock meanwhile.
func (b *Broker) commit() {
	p := &b.pipeline
	t := p.open
	p.writing, p.open, p.spare = t, p.spare, nil
	p.open.number, t.reserved = t.number+1, b.numbers.reserved
	b.putMarks(t)
	p.progress.Broadcast()
	b.unlockAndFlush()

	start := time.Now()
	if !t.Empty() {
		if err := b.store.Commit(&t.Batch); err != nil {
			b.fail(err)
		}
	}
	took := time.Since(start)

	b.lock()
	p.writing = nil
	if p.abandoned != nil {
		b.finishWaiters(t, p.abandoned)
		return
	}
	p.committed, b.numbers.durable = t.number, t.reserved
	for _, a := range t.arrivals {
		a.sub.pending--
		b.arrive(a.sub, a.entry)
	}
	p.gatherer.noteCommit(t, took, len(p.open.waiters))
	b.finishWaiters(t, nil)
	b.runEffects()
	t.Reset()
	clear(t.arrivals)
	*t = batch{Batch: t.Batch, marks: t.marks[:0], arrivals: t.arrivals[:0], waiters: t.waiters}
	p.spare = t
}

func (b *Broker) finishWaiters(t *batch, err error) {
	for _, w := range t.waiters {
		b.confirm(w.session, w.done, err)
	}
	clear(t.waiters)
	t.waiters = t.waiters[:0]
}

func (b *Broker) abandonPipeline(reason error) {
	p := &b.pipeline
	if p.abandoned == nil {
		p.abandoned = reason
	}
	p.lazy.Stop()
	b.finishWaiters(p.open, reason)
	for w := range b.reads.waiters {
		b.confirm(w.session, w.done, reason)
	}
	clear(b.reads.waiters)
	p.progress.Broadcast()
}

// awaitProgress lets go of the lock until something that a sender waits for may have changed.
func (b *Broker) awaitProgress() {
	b.startCommit()
	if len(b.effects.unflushed) > 0 {
		b.unlockAndFlush()
		b.lock()
		return
	}
	b.pipeline.progress.Wait()
	b.now = time.Now().UnixMilli()
}
