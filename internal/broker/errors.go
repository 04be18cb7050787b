package broker

import (
	"errors"
	"fmt"
)

// The kinds of Error, which doors translate to their protocols' own. Test with errors.Is.
var (
	// ErrInvalid is a request that makes no sense as it stands.
	ErrInvalid            = errors.New("invalid request")
	ErrInvalidDestination = errors.New("invalid destination")
	ErrInvalidSelector    = errors.New("invalid selector")
	ErrTooLarge           = errors.New("too large")
	// ErrNotFound is a destination, subscription or transaction that does not exist.
	ErrNotFound = errors.New("not found")
	// ErrInUse is a destination or subscription that has consumers.
	ErrInUse         = errors.New("in use")
	ErrClientIDInUse = errors.New("client id in use")
	// ErrFull is a lack of disk or memory. Trying again later may work.
	ErrFull = errors.New("no room")
	// ErrRolledBack is a commit that failed, and changed nothing.
	ErrRolledBack = errors.New("rolled back")
	// ErrClosed is a request that came after its session, or the broker, had ended.
	ErrClosed = errors.New("closed")
	// ErrOutcomeUnknown is a change that may or may not have been stored. A door
	// must not report it as a refusal.
	ErrOutcomeUnknown = errors.New("outcome unknown")
)

// ErrStopped is an ErrClosed that says the broker is shutting down.
var ErrStopped error = &Error{ErrClosed, "the broker is shutting down"}

// Error is a refusal with a text for the user.
type Error struct {
	Kind error
	Text string
}

func (e *Error) Error() string { return e.Text }
func (e *Error) Unwrap() error { return e.Kind }

func refuse(kind error, format string, args ...any) error {
	return &Error{kind, fmt.Sprintf(format, args...)}
}
