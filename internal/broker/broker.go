// Package broker holds Weir's messaging rules: sessions, destinations,
// transactions and the one path that every message takes.
//
// One mutex guards all state, and nothing slow happens under it. A change is
// made in memory and in the open batch together; the batch is then committed
// outside the lock, and only after that do its messages become deliverable and
// its senders get their confirmations.
package broker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/weirmq/weir/internal/delivery"
	"github.com/weirmq/weir/internal/message"
	"github.com/weirmq/weir/internal/store"
)

// MaxMessageSize is the most bytes that a message's body and headers may have.
const MaxMessageSize = 100 << 20

// Options tune a broker. The zero value gives the defaults.
type Options struct {
	// Name is what clients are told. "weir" by default.
	Name string
	// WindowMemory is the bytes of messages that subscriptions may keep in memory. 48 MiB by default.
	WindowMemory int
	// TransactionMemory is the bytes that all open transactions may hold. 1 GiB by default.
	TransactionMemory int
	// Retention is how long ended messages stay, unless their destination says
	// otherwise. 24 hours by default; negative for not at all.
	Retention time.Duration
	// RetentionBudget bounds the bytes kept for Retention. 4 GiB by default, or less on a small disk.
	RetentionBudget int64
	Log             *slog.Logger
}

// Broker is safe for concurrent use.
type Broker struct {
	options Options
	log     *slog.Logger
	store   store.Store
	id      string

	// stopping ends the goroutines in workers; stop gives the reason.
	stopping context.Context
	stop     context.CancelCauseFunc
	workers  sync.WaitGroup

	mu sync.Mutex
	// now is the time when mu was last taken, in milliseconds.
	now int64
	// halted is why no more work is taken: ErrStopped, or the store's failure.
	halted error

	numbers  numbers
	pipeline pipeline
	effects  effects
	reads    jobQueue
	disk     disk
	delays   delays
	marks    map[string]*mark
	budget   delivery.Budget
	// matches is scratch space for publish.
	matches []*subscription

	destinations     map[message.Destination]*destination
	destinationsByID map[uint64]*destination
	settings         map[message.Destination]Settings
	// settingPatterns are the patterns among settings, the most specific first.
	settingPatterns []message.Destination
	subscriptions   map[uint64]*subscription
	named           map[SubscriptionName]*subscription
	// These must learn of each new destination.
	wildcardSubscriptions set[*subscription]
	wildcardConsumers     set[*Consumer]
	virtualQueues         set[*destination]

	temporaries set[*destination]
	sessions    map[string]*Session
	clientIDs   map[string]*Session
	branches    map[XID]*Transaction
	// staged is the bytes held by open transactions.
	staged int
}

type set[T comparable] map[T]struct{}

func (s set[T]) add(item T) { s[item] = struct{}{} }

// Open recovers a broker from its store, which the caller closes after the broker.
func Open(from store.Store, options Options) (*Broker, error) {
	options.Name = cmp.Or(options.Name, "weir")
	options.WindowMemory = cmp.Or(options.WindowMemory, 48<<20)
	options.TransactionMemory = cmp.Or(options.TransactionMemory, 1<<30)
	options.Retention = max(cmp.Or(options.Retention, 24*time.Hour), 0)
	options.RetentionBudget = cmp.Or(options.RetentionBudget, 4<<30)
	b := &Broker{
		options: options, store: from, log: cmp.Or(options.Log, slog.New(slog.DiscardHandler)),
		budget:       delivery.Budget{Limit: options.WindowMemory},
		marks:        map[string]*mark{},
		destinations: map[message.Destination]*destination{}, destinationsByID: map[uint64]*destination{},
		settings:      map[message.Destination]Settings{},
		subscriptions: map[uint64]*subscription{}, named: map[SubscriptionName]*subscription{},
		wildcardSubscriptions: set[*subscription]{}, wildcardConsumers: set[*Consumer]{}, virtualQueues: set[*destination]{},
		temporaries: set[*destination]{}, sessions: map[string]*Session{}, clientIDs: map[string]*Session{}, branches: map[XID]*Transaction{},
	}
	b.stopping, b.stop = context.WithCancelCause(context.Background())
	b.pipeline.init(b)
	b.effects.init()
	b.reads.wake, b.reads.waiters, b.delays.wake = newSignal(), set[*waiter]{}, newSignal()

	b.lock()
	if err := b.recover(); err != nil {
		b.stop(err)
		b.halted = err
		b.mu.Unlock()
		b.workers.Wait()
		return nil, fmt.Errorf("recover from the store: %w", err)
	}
	for _, work := range []func(){b.commitForever, b.readForever, b.releaseDelaysForever, b.expireForever, b.trimForever, b.watchDiskForever} {
		b.workers.Go(work)
	}
	b.unlock()
	if err := b.barrier(); err != nil {
		return nil, errors.Join(err, b.Close())
	}
	return b, nil
}

// Name returns the name that clients are told.
func (b *Broker) Name() string { return b.options.Name }

// ID returns a name that stays with the store, and that no other store has.
func (b *Broker) ID() string { return b.id }

// Stopped is closed once the broker has been closed, or has failed.
func (b *Broker) Stopped() <-chan struct{} { return b.stopping.Done() }

// Close ends every session, commits what is pending and stops. It returns the
// store's failure, if that is what stopped the broker.
func (b *Broker) Close() error {
	b.lock()
	if b.halted == nil {
		b.halted = ErrStopped
		b.pipeline.progress.Broadcast()
	}
	b.unlock()
	// Senders whose messages are being written get their confirmations first.
	_ = b.barrier() // a failure is reported below
	b.lock()
	b.evictAll(ErrStopped)
	b.unlock()
	_ = b.barrier()
	// Nothing is committed from here on, so no worker may be left waiting for that.
	b.lock()
	b.stop(ErrStopped)
	b.abandonPipeline(ErrStopped)
	b.unlock()
	b.workers.Wait()

	b.lock()
	defer b.mu.Unlock()
	for _, sub := range b.subscriptions {
		sub.stopTimer()
	}
	if cause := context.Cause(b.stopping); !errors.Is(cause, ErrStopped) {
		return cause
	}
	return nil
}

// fail stops the broker, since its memory and its store may no longer agree.
func (b *Broker) fail(cause error) {
	b.lock()
	defer b.unlock()
	if b.stopping.Err() != nil {
		return
	}
	b.log.Error("stopping, because the store failed", "error", cause)
	b.halted = &Error{ErrOutcomeUnknown, "the broker's store failed, and it is stopping: " + cause.Error()}
	b.stop(cause)
	b.evictAll(b.halted)
	b.abandonPipeline(b.halted)
}

func (b *Broker) evictAll(reason error) {
	// No session may be handed what another gives back.
	for _, s := range b.sessions {
		s.room = minRoom
	}
	for _, s := range b.sessions {
		s.evict(reason)
	}
}

func (b *Broker) lock() {
	b.mu.Lock()
	b.now = time.Now().UnixMilli()
}

// unlock carries out all that follows from the changes made under the lock.
func (b *Broker) unlock() {
	b.runEffects()
	b.startCommit()
	b.unlockAndFlush()
}

// signal wakes one goroutine, now or when it next waits.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// every runs a chore at an interval until the broker stops, or the chore fails.
func (b *Broker) every(interval time.Duration, chore func() error) {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for {
		select {
		case <-b.stopping.Done():
			return
		case <-ticker.C:
		}
		if b.failOn(chore()) {
			return
		}
	}
}

// failOn stops the broker for an error from the store, and reports whether there was any error.
func (b *Broker) failOn(err error) bool {
	if err != nil && !errors.As(err, new(*Error)) {
		b.fail(err)
	}
	return err != nil
}
