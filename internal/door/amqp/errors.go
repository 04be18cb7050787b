package amqp

import (
	"errors"
	"strings"

	"github.com/weirmq/weir/internal/broker"
	wire "github.com/weirmq/weir/internal/codec/amqp"
)

// errorOverhead is the most that a frame with an error needs beside the error's description.
const errorOverhead = 192

var conditions = []struct {
	kind      error
	condition wire.Symbol
}{
	// JMS clients raise InvalidDestinationException for not-found alone.
	{broker.ErrInvalidDestination, wire.NotFound},
	{broker.ErrNotFound, wire.NotFound},
	{broker.ErrInvalid, wire.InvalidField},
	{broker.ErrInvalidSelector, wire.InvalidField},
	{broker.ErrClientIDInUse, wire.InvalidField},
	{broker.ErrTooLarge, wire.MessageSizeExceeded},
	{broker.ErrInUse, wire.ResourceLocked},
	{broker.ErrFull, wire.ResourceLimitExceeded},
	{broker.ErrRolledBack, wire.TransactionRollback},
	{broker.ErrClosed, wire.ConnectionForced},
	{broker.ErrOutcomeUnknown, wire.ConnectionForced},
}

// isFatal tells the errors that must end the connection, and never be given as a refusal.
func isFatal(err error) bool {
	return err != nil && (errors.Is(err, broker.ErrClosed) || errors.Is(err, broker.ErrOutcomeUnknown))
}

// explain puts an error, or nil, in AMQP's terms, short enough for a frame of the size given.
func explain(err error, frameSize uint32) *wire.Error {
	if err == nil {
		return nil
	}
	told := wire.Error{Condition: wire.InternalError, Description: err.Error()}
	if own := (*wire.Error)(nil); errors.As(err, &own) {
		told = *own
	}
	for _, known := range conditions {
		if errors.Is(err, known.kind) {
			told.Condition = known.condition
			break
		}
	}
	if errors.Is(err, broker.ErrClientIDInUse) {
		told.Info = wire.Map{{Key: wire.Symbol("invalid-field"), Value: wire.Symbol("container-id")}}
	}
	told.Description = strings.ToValidUTF8(told.Description[:min(len(told.Description), int(frameSize)-errorOverhead)], "")
	return &told
}
