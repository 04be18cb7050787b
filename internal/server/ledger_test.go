package server_test

import (
	"errors"
	"fmt"
	"slices"
	"sync"

	wire "github.com/weirmq/weir/internal/codec/openwire"
)

// spot is one message, by its name, in one backlog.
type spot struct{ backlog, name string }

// stage is how far the clients knew an act to have got when the power was cut.
type stage uint8

const (
	begun stage = iota
	preparing
	prepared
	committing
	rollingBack
	committed
	rolledBack
)

func (s stage) String() string {
	return [...]string{"begun", "preparing", "prepared", "committing", "rolling back", "committed", "rolled back"}[s]
}

// act is a change that must be stored whole or not at all: a send, an ack or a transaction.
type act struct {
	adds, removes []spot
	stage         stage
	tx            wire.TransactionID
	// wasPrepared is set once a prepare has been confirmed.
	wasPrepared bool
}

func (a *act) String() string {
	return fmt.Sprintf("the %s act that adds %v and removes %v", a.stage, a.adds, a.removes)
}

var errCut = errors.New("the power is off")

// ledger records what the clients asked for and what they were told, up to the cut.
type ledger struct {
	mu sync.Mutex
	// stored is what the last audit found, and acts is all that has been tried since or is in doubt.
	stored  map[spot]bool
	acts    []*act
	addedBy map[spot]*act
	// stepsLeft counts down to the cut, which closes cut.
	stepsLeft int
	cut       chan struct{}
	problems  []string
	// met counts the cases that have come up.
	met map[string]int
}

func (l *ledger) problem(format string, args ...any) {
	l.problems = append(l.problems, fmt.Sprintf(format, args...))
}

// step makes a change to the ledger, unless the power is off. Since the disk is
// copied only after that, whatever is recorded as confirmed came before the copy,
// and a client asks for nothing that it could not record first.
func (l *ledger) step(change func()) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.stepsLeft <= 0 {
		return errCut
	}
	change()
	if l.stepsLeft--; l.stepsLeft == 0 || len(l.problems) > 0 {
		l.stepsLeft = 0
		close(l.cut)
	}
	return nil
}

func (l *ledger) enter(a *act) {
	l.acts = append(l.acts, a)
	for _, s := range a.adds {
		l.addedBy[s] = a
	}
}

func (l *ledger) advance(a *act, to stage) error {
	return l.step(func() {
		if a.stage != committed { // a delivery has shown that already
			a.stage, a.wasPrepared = to, a.wasPrepared || to == prepared
		}
		l.met[to.String()]++
	})
}

// delivered checks a delivery. Only what is synced may be delivered, so it also confirms the send.
func (l *ledger) delivered(s spot) error {
	return l.step(func() {
		switch a := l.addedBy[s]; {
		case l.stored[s]:
		case a == nil || a.stage != committing && a.stage != committed:
			l.problem("%v was delivered, and was never committed or had been consumed", s)
		default:
			a.stage = committed
		}
		for _, a := range l.acts {
			if a.stage == committed && slices.Contains(a.removes, s) {
				l.problem("%v was delivered again after %v", s, a)
			}
		}
	})
}

// audit compares the ledger with what a restarted broker has, and returns the acts that are still in doubt.
func (l *ledger) audit(found map[spot]bool, inDoubt []wire.TransactionID) (doubts []*act) {
	var applied []*act
	for _, a := range l.acts {
		switch listed := slices.Contains(inDoubt, a.tx); {
		case listed && (a.stage == begun || a.stage == committed || a.stage == rolledBack):
			l.problem("%v is in doubt", a)
		case listed:
			l.met["in doubt"]++
			a.stage, a.wasPrepared, doubts = prepared, true, append(doubts, a)
		case a.stage == prepared:
			l.problem("lost: %v", a)
		case a.stage == committed, a.stage == committing && (a.wasPrepared || a.shows(found)):
			l.met["stored while "+a.stage.String()]++
			a.stage, applied = committed, append(applied, a)
		default:
			l.met["dropped while "+a.stage.String()]++
			a.stage = rolledBack
		}
	}
	if len(doubts) != len(inDoubt) {
		l.problem("%d transactions are in doubt, and the ledger knows %d of them", len(inDoubt), len(doubts))
	}
	for _, a := range applied {
		for _, s := range a.adds {
			l.stored[s] = true
		}
	}
	for _, a := range applied {
		for _, s := range a.removes {
			delete(l.stored, s)
		}
	}
	l.compare(found)
	l.acts, l.addedBy = nil, map[spot]*act{}
	for _, a := range doubts {
		l.enter(a)
	}
	return doubts
}

// shows tells whether any of an act took effect. If so, all of it must have.
func (a *act) shows(found map[spot]bool) bool {
	return slices.ContainsFunc(a.adds, func(s spot) bool { return found[s] }) || slices.ContainsFunc(a.removes, func(s spot) bool { return !found[s] })
}

func (l *ledger) compare(found map[spot]bool) {
	for s := range l.stored {
		if !found[s] {
			l.problem("lost: %v", s)
		}
	}
	for s := range found {
		if !l.stored[s] {
			l.problem("%v is there, and was never committed or had been consumed", s)
		}
	}
}
