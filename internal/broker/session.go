package broker

import (
	"cmp"
	"crypto/rand"
	"math"

	"github.com/weirmq/weir/internal/message"
)

const (
	// sessionRoom is the bytes of messages that a peer may be given and not have written.
	sessionRoom = 1 << 20
	minRoom     = math.MinInt / 2
	// WrittenStep is how many bytes a door may gather before it calls Written.
	WrittenStep = sessionRoom / 4
)

// Identity says who a session is.
type Identity struct {
	// Connection is unique among sessions; one is made up if it is empty. A session
	// that comes with the name of another takes its place, as after a failover.
	Connection string
	ClientID   string
	// SharesClientID lets other sessions have the same ClientID.
	SharesClientID bool
	User           string
	Protocol       string
	Address        string
}

// Peer is a door's side of a session.
type Peer interface {
	// Flush writes what Done and Sink calls have queued. It is called outside
	// the broker's lock, from any goroutine, and must not block.
	Flush()
	// Evicted says that the broker has ended the session, and why. It runs under
	// the broker's lock, like Done, and Flush follows it.
	Evicted(reason error)
}

// Session is one client's connection, and all that a door needs of the broker.
// It is safe for concurrent use.
type Session struct {
	broker *Broker
	Identity
	party    message.Party
	peer     Peer
	batching bool
	since    int64

	// ended is why the session takes no more requests.
	ended        error
	unflushed    bool
	room         int
	consumers    set[*Consumer]
	producers    map[ProducerID]message.Destination
	temporaries  set[*destination]
	transactions set[*Transaction]
	lastNumber   int64
	// sent and received count messages.
	sent, received uint64
}

// Connect opens a session whose requests take effect as they are made. peer may be nil.
func (b *Broker) Connect(who Identity, peer Peer) (*Session, error) {
	return b.connect(who, peer, false)
}

// ConnectBatching opens a session whose requests start no commit and flush no
// peer until Flush, so that a run of them shares one of each. The door must call
// Flush before it waits for anything, such as more input.
func (b *Broker) ConnectBatching(who Identity, peer Peer) (*Session, error) {
	return b.connect(who, peer, true)
}

func (b *Broker) connect(who Identity, peer Peer, batching bool) (*Session, error) {
	if who.Connection == "" {
		who.Connection = "ID:" + b.options.Name + "-" + rand.Text()[:12]
	}
	b.lock()
	defer b.unlock()
	if err := firstError(b.halted, checkText(ErrInvalid, "a client id", who.ClientID), checkText(ErrInvalid, "a connection id", who.Connection)); err != nil {
		return nil, err
	}
	stale := b.sessions[who.Connection]
	if holder := b.clientIDs[who.ClientID]; holder != nil && holder != stale {
		return nil, refuse(ErrClientIDInUse, "the client id %q is in use by a connection from %s", who.ClientID, holder.Address)
	}
	s := &Session{
		broker: b, Identity: who, party: message.Party{User: who.User, Agent: cmp.Or(who.ClientID, who.Connection)},
		peer: peer, batching: batching, since: b.now, room: sessionRoom,
		consumers: set[*Consumer]{}, temporaries: set[*destination]{}, transactions: set[*Transaction]{},
	}
	if stale != nil {
		// Replies that wait in its temporary queues are still wanted.
		s.temporaries, stale.temporaries = stale.temporaries, nil
		for d := range s.temporaries {
			d.owner = s
		}
		stale.evict(refuse(ErrClosed, "the client has connected again from %s", who.Address))
	}
	b.sessions[who.Connection] = s
	if who.ClientID != "" && !who.SharesClientID {
		b.clientIDs[who.ClientID] = s
	}
	b.adviseConnection(s, message.ConnectionAdded, nil)
	return s, nil
}

func (s *Session) lock() *Broker {
	s.broker.lock()
	return s.broker
}

func (s *Session) unlock() {
	if !s.batching {
		s.broker.unlock()
		return
	}
	s.broker.runEffects()
	s.broker.mu.Unlock()
}

func (s *Session) usable() error { return firstError(s.broker.halted, s.ended) }

// Flush starts what a batching session's requests have left waiting.
func (s *Session) Flush() {
	s.broker.lock()
	s.broker.unlock()
}

// Sync calls done once everything that the session has asked for is durable.
func (s *Session) Sync(done Done) {
	b := s.lock()
	defer s.unlock()
	b.whenBuried(s, done)
}

// Written gives back the room that deliveries took, by the sum of their Size,
// once they are on their way to the client. Deliveries stop while it is used up.
func (s *Session) Written(bytes int) {
	b := s.lock()
	defer b.unlock()
	wasFull := s.room <= 0
	if s.room += bytes; wasFull {
		for c := range s.consumers {
			c.wake()
		}
	}
}

// Seen tells a closing consumer which deliveries count as failed attempts: those
// with a tag up to it. The rest never reached the application.
type Seen uint64

// The ends of the range of Seen.
const (
	SeenNone Seen = 0
	SeenAll  Seen = math.MaxUint64
)

// Close ends the session: its consumers close, its unprepared transactions roll
// back and its temporary destinations go. done is called when all that it asked
// for is durable. Closing twice is harmless.
func (s *Session) Close(seen Seen, done Done) {
	b := s.lock()
	defer b.unlock()
	s.close(refuse(ErrClosed, "the connection is closed"), seen)
	b.whenBuried(s, done)
}

func (s *Session) evict(reason error) {
	s.close(reason, SeenAll)
	if s.peer != nil {
		s.peer.Evicted(reason)
		s.broker.needsFlush(s)
	}
}

func (s *Session) close(reason error, seen Seen) {
	if s.ended != nil {
		return
	}
	b := s.broker
	s.ended = reason
	for c := range s.consumers {
		c.close(seen)
	}
	for tx := range s.transactions {
		b.abandon(tx)
	}
	for id := range s.producers {
		s.closeProducer(id)
	}
	for d := range s.temporaries {
		b.deleteDestination(d, s.party)
	}
	delete(b.sessions, s.Connection)
	if b.clientIDs[s.ClientID] == s {
		delete(b.clientIDs, s.ClientID)
	}
	b.adviseConnection(s, message.ConnectionRemoved, nil)
}

// ProducerID names a producer within its session.
type ProducerID struct{ Session, Number int64 }

// OpenProducer declares that the session will send to a destination, which is
// made if need be. Sending does not require it.
func (s *Session) OpenProducer(id ProducerID, to message.Destination, done Done) error {
	b := s.lock()
	defer s.unlock()
	if err := firstError(s.usable(), b.checkTargets(to)); err != nil {
		return err
	}
	s.closeProducer(id)
	if s.producers == nil {
		s.producers = map[ProducerID]message.Destination{}
	}
	s.producers[id] = to
	b.adviseProducer(s, id, to, message.ProducerAdded, nil)
	b.whenDefined(s, done)
	return nil
}

// CloseProducer undoes OpenProducer.
func (s *Session) CloseProducer(id ProducerID) {
	s.lock()
	defer s.unlock()
	s.closeProducer(id)
}

func (s *Session) closeProducer(id ProducerID) {
	if to, open := s.producers[id]; open {
		delete(s.producers, id)
		s.broker.adviseProducer(s, id, to, message.ProducerRemoved, nil)
	}
}
