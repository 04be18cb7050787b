package api

import (
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/weirmq/weir/internal/broker"
)

const (
	maxReceivers = 50_000
	// turnWait lets the poll of a client that has just hung up end before its next begins.
	turnWait = 2 * time.Second
)

// source is what a receiver takes messages from.
type source struct {
	broker.Target
	where string
}

// receivers finds the open receivers. Its locks are never held while a receiver's is taken.
type receivers struct {
	// opening keeps two requests from making the same receiver or subscription.
	opening sync.Mutex

	mu           sync.Mutex
	byID, byName map[string]*receiver
}

func (rs *receivers) add(rc *receiver) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	if rs.byID == nil {
		rs.byID, rs.byName = map[string]*receiver{}, map[string]*receiver{}
	}
	if rs.byID[rc.id] = rc; rc.name != "" {
		rs.byName[rc.name] = rc
	}
}

func (rs *receivers) remove(rc *receiver) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	delete(rs.byID, rc.id)
	delete(rs.byName, rc.name)
}

func (rs *receivers) withID(id string) *receiver {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	return rs.byID[id]
}

func (rs *receivers) named(name string) *receiver {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	return rs.byName[name]
}

func (rs *receivers) all() []*receiver {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	return slices.Collect(maps.Values(rs.byID))
}

func (rs *receivers) count() int {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	return len(rs.byID)
}

var errNameTaken = errors.New("a receiver has that name")

// enterReceiver returns the receiver of that name, or a new one. The caller has its turn, and must leave it.
func (a *API) enterReceiver(ctx context.Context, s *broker.Session, from source, name string) (*receiver, error) {
	for {
		rc := a.receivers.named(name)
		if rc == nil {
			rc, err := a.openReceiver(s, from, name, exchangeOf(ctx).r.RemoteAddr)
			if errors.Is(err, errNameTaken) {
				continue
			}
			return rc, err
		}
		if rc.from != from {
			return nil, hinted(problem(http.StatusConflict, "the receiver %q takes from %v, with the rule %q", name, rc.from.Target, rc.from.where),
				"Give each destination and rule a receiver of its own.")
		}
		if entered, err := rc.enter(); entered || err != nil {
			return rc, err
		}
	}
}

// openReceiver makes a receiver, in which the caller has the turn. One with a name gets its own session.
func (a *API) openReceiver(shared *broker.Session, from source, name, address string) (*receiver, error) {
	rc := &receiver{
		id: rand.Text()[:12], name: name, from: from, all: &a.receivers, session: shared, stopped: a.broker.Stopped(),
		turn: make(chan struct{}, 1), kept: name != "",
	}
	rc.inbox.wake, rc.inbox.onEnd = make(chan struct{}, 1), rc.close
	rc.turn <- struct{}{}
	defined := make(chan error, 1)
	err := a.subscribe(rc, address, func(err error) { defined <- err })
	if err != nil {
		return nil, err
	}
	if err := <-defined; err != nil {
		rc.close()
		return nil, err
	}
	return rc, nil
}

func (a *API) subscribe(rc *receiver, address string, done broker.Done) error {
	rc.mu.Lock() // the broker may end it before it is whole
	defer rc.mu.Unlock()
	a.receivers.opening.Lock()
	defer a.receivers.opening.Unlock()
	rc.closed = true
	if a.receivers.named(rc.name) != nil {
		return errNameTaken
	}
	if a.receivers.count() >= maxReceivers {
		return hinted(problem(http.StatusServiceUnavailable, "%d receivers are open, which is the limit", maxReceivers), "Settle messages, and delete receivers that are done.")
	}
	spec, err := consumerSpec(rc.session, rc.from)
	if err != nil {
		return err
	}
	if rc.name != "" {
		who := broker.Identity{Connection: connectionName(rc.id), Protocol: protocol, Address: address}
		if rc.session, err = a.broker.Connect(who, &rc.inbox); err != nil {
			return err
		}
	}
	if rc.consumer, err = rc.session.Subscribe(spec, &rc.inbox, done); err != nil {
		if rc.name != "" {
			rc.session.Close(broker.SeenNone, nil)
		}
		return err
	}
	rc.closed = false
	a.receivers.add(rc)
	return nil
}

func consumerSpec(s *broker.Session, from source) (spec broker.ConsumerSpec, err error) {
	spec = broker.ConsumerSpec{Destination: from.Destination, Selector: strings.TrimSpace(from.where)}
	if from.Subscription == "" {
		return spec, nil
	}
	if spec.Subscription, err = s.SubscriptionOf(from.Target); !errors.Is(err, broker.ErrNotFound) {
		spec.Join = true
		return spec, err
	}
	spec.Subscription, spec.Shared = broker.DefinedOn(from.Destination.Name, from.Subscription), true
	definition := broker.Definition{Destination: from.Destination, Subscriptions: []broker.SubscriptionDefinition{{Name: from.Subscription}}}
	return spec, definition.Check()
}
