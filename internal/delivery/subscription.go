// Package delivery is one subscription's state machine: commands and a time in,
// effects out. It has no sockets, disk, clock or locks.
//
// Only a window of the backlog is in memory. Each priority is a lane of
// messages in the order of their positions; a lane holds some as entries, and
// knows the gaps between them where others may wait in the store. Each consumer
// has a cursor in each lane, before which nothing is for it. A cursor that
// reaches a gap asks for a load, and one is moved back whenever something that
// it passed may have become its business.
package delivery

import (
	"math"
	"time"

	"github.com/weirmq/weir/internal/message"
	"github.com/weirmq/weir/internal/store"
)

const priorities = message.MaxPriority + 1

// Subscription decides which consumer gets which message, and when.
type Subscription struct {
	// Policy may be changed between commands.
	Policy Policy

	id    uint64
	lanes [priorities]*lane
	// occupied has a bit for each lane with an entry or a gap.
	occupied uint16
	// tail is above every position added so far.
	tail uint64
	// taken holds, by position, the entries that have left the lanes but not ended.
	taken   map[uint64]*Entry
	retries retryHeap
	groups  groups
	load    *load
	memory  memory

	// consumers are in falling order of priority.
	consumers []*Consumer
	exclusive *Consumer
	turn      int
	// version changes whenever a consumer that found nothing might now find something.
	version uint64
	loads   uint64

	// nextExpiry is no later than the first expiration among unstored entries.
	nextExpiry int64
}

// New makes an empty subscription whose memory counts against the budget.
func New(id uint64, budget *Budget) *Subscription {
	return &Subscription{id: id, memory: memory{budget: budget}, version: 1, nextExpiry: math.MaxInt64}
}

// Restore declares that the store may hold messages at any position below end.
func (s *Subscription) Restore(end uint64) {
	s.tail = end
	for priority := range uint8(priorities) {
		s.lane(priority).addGap(0, end)
	}
}

// DefaultMaxAttempts is how often a message may fail before it is dead.
const DefaultMaxAttempts = 10

// Policy says what follows a failed attempt.
type Policy struct {
	// MaxAttempts of 0 means DefaultMaxAttempts, or no limit for a consumer that redelivers by itself.
	MaxAttempts int
	// RetryDelay follows the first failure. Each further one multiplies it by
	// Backoff, if that is above 1, up to MaxRetryDelay, if that is set.
	RetryDelay    time.Duration
	Backoff       float64
	MaxRetryDelay time.Duration
}

// Entry is a message in one subscription. It is handed out at most once: when
// the message comes back it gets a new Entry, so a stale one can do no harm.
type Entry struct {
	store.Ref
	// Message is nil once a stored entry has been handed out.
	Message *message.Message
	// Stored tells whether the store has this entry, so that memory need not.
	Stored bool
	// Tag is the caller's number for the delivery.
	Tag uint64

	state state
	// counted is set while the attempt under way has already been counted as failed.
	counted bool
	// blocks is set from the start of a retry delay until the entry is spent, if it has a group.
	blocks bool
	// clientCounts is set if it went to a consumer that Redelivers.
	clientCounts bool
	// heapIndex is its place among the retries, while it is one.
	heapIndex  int32
	consumer   *Consumer
	group      *group
	prev, next *Entry
}

type state uint8

const (
	ready     state = iota // in a lane
	delivered              // with a consumer
	locked                 // settled in a transaction that is still open
	retrying               // waiting for NotBefore
	claimed                // the caller is ending it
	spent                  // ended, or replaced by a new Entry
)

// Delivered reports whether a consumer holds the entry and may settle it.
func (e *Entry) Delivered() bool { return e.state == delivered }

// Held reports whether the entry is delivered, or may be again if a transaction rolls back.
func (e *Entry) Held() bool { return e.state == delivered || e.state == locked }

// Spent reports whether the entry has ended, or its message has gone back to wait.
func (e *Entry) Spent() bool { return e.state == spent }

// Effects is what the caller must do after a command. Commands only append.
type Effects struct {
	// Retried references must be written to the store before any later load reads.
	Retried    []store.Ref
	Deliveries []Delivery
	// Expired and Exhausted entries are claimed for the caller, who must End them.
	Expired, Exhausted []*Entry
	// Loads must read the store only once it has every earlier change, and go to Loaded.
	Loads []store.Range
}

// Delivery hands a message to a consumer.
type Delivery struct {
	Consumer     *Consumer
	Entry        *Entry
	Message      *message.Message
	FirstInGroup bool
}

// Empty reports whether there is nothing to do.
func (fx *Effects) Empty() bool {
	return len(fx.Retried)+len(fx.Deliveries)+len(fx.Expired)+len(fx.Exhausted)+len(fx.Loads) == 0
}

// Reset empties fx and keeps its memory.
func (fx *Effects) Reset() {
	clear(fx.Deliveries)
	*fx = Effects{Retried: fx.Retried[:0], Deliveries: fx.Deliveries[:0], Loads: fx.Loads[:0]}
}

// Add appends a message that has become deliverable. Positions must rise from
// call to call. An entry that is not Stored must have been through Pin.
func (s *Subscription) Add(now int64, e *Entry, fx *Effects) {
	s.tail = e.Position + 1
	switch {
	case e.expired(now):
		s.take(e, claimed)
		fx.Expired = append(fx.Expired, e)
	case e.Stored && len(s.consumers) == 0:
		s.lane(e.Priority).addGap(e.Position, e.Position+1)
	default:
		s.insert(e)
		s.version++
	}
}

func (e *Entry) expired(now int64) bool { return e.Expiration > 0 && e.Expiration <= now }

// lane returns a lane that is about to gain an entry or a gap.
func (s *Subscription) lane(priority uint8) *lane {
	if s.lanes[priority] == nil {
		s.lanes[priority] = &lane{}
	}
	s.occupied |= 1 << priority
	return s.lanes[priority]
}

func (s *Subscription) noteIfEmpty(priority uint8) {
	if l := s.lanes[priority]; len(l.entries)+len(l.gaps) == 0 {
		s.occupied &^= 1 << priority
	}
}

func (s *Subscription) insert(e *Entry) {
	s.lane(e.Priority).insert(e)
	if e.Stored {
		s.memory.cache(e, 1)
	} else if e.Expiration > 0 {
		s.nextExpiry = min(s.nextExpiry, e.Expiration)
	}
}

// takeAt takes a lane's i-th entry out of it.
func (s *Subscription) takeAt(l *lane, i int, as state) *Entry {
	e := l.remove(i)
	s.noteIfEmpty(e.Priority)
	if e.Stored {
		s.memory.cache(e, -1)
	}
	s.take(e, as)
	return e
}

func (s *Subscription) take(e *Entry, as state) {
	if s.taken == nil {
		s.taken = map[uint64]*Entry{}
	}
	e.state = as
	s.taken[e.Position] = e
}
