package client

import (
	"errors"
	"fmt"

	"github.com/Azure/go-amqp"
)

// The kinds of error, for errors.Is.
var (
	// ErrRefused means that the call was turned down, and had no effect.
	ErrRefused = errors.New("weir: refused")
	// ErrNotFound is the refusal of a destination that does not exist, or cannot be used that way.
	ErrNotFound = fmt.Errorf("%w: not found", ErrRefused)
	// ErrOutcomeUnknown means that the call may have taken effect, or may yet.
	ErrOutcomeUnknown = errors.New("weir: outcome unknown")
	// ErrClosed means that the Client or the Call was closed.
	ErrClosed = errors.New("weir: closed")
)

func refuse(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrRefused, fmt.Sprintf(format, args...))
}

func unknown(cause error) error { return fmt.Errorf("%w: %w", ErrOutcomeUnknown, cause) }

func isLost(err error) bool {
	_, lost := errors.AsType[*amqp.ConnError](err)
	return lost
}

// answerIn returns the broker's objection to a message or a link, or nil if err is
// the failure of the session or connection beneath.
func answerIn(err error) *amqp.Error {
	if _, sessionFailed := errors.AsType[*amqp.SessionError](err); sessionFailed || isLost(err) {
		return nil
	}
	answer, _ := errors.AsType[*amqp.Error](err)
	return answer
}

func refusalOf(answer *amqp.Error) error {
	if answer.Condition == amqp.ErrCondNotFound || answer.Condition == amqp.ErrCondResourceDeleted {
		return fmt.Errorf("%w: %s", ErrNotFound, answer.Description)
	}
	return refuse("%s", answer.Description)
}

// Reject wraps a Handler's error so that the message is dead-lettered at once, with that reason.
func Reject(reason error) error { return rejection{reason} }

type rejection struct{ reason error }

func (r rejection) Error() string { return fmt.Sprint(r.reason) }
func (r rejection) Unwrap() error { return r.reason }
