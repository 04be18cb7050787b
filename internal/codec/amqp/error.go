package amqp

import "fmt"

// The error conditions.
const (
	InternalError         Symbol = "amqp:internal-error"
	NotFound              Symbol = "amqp:not-found"
	UnauthorizedAccess    Symbol = "amqp:unauthorized-access"
	DecodeError           Symbol = "amqp:decode-error"
	ResourceLimitExceeded Symbol = "amqp:resource-limit-exceeded"
	NotAllowed            Symbol = "amqp:not-allowed"
	InvalidField          Symbol = "amqp:invalid-field"
	NotImplemented        Symbol = "amqp:not-implemented"
	ResourceLocked        Symbol = "amqp:resource-locked"
	PreconditionFailed    Symbol = "amqp:precondition-failed"
	ResourceDeleted       Symbol = "amqp:resource-deleted"
	IllegalState          Symbol = "amqp:illegal-state"
	FrameSizeTooSmall     Symbol = "amqp:frame-size-too-small"
	ConnectionForced      Symbol = "amqp:connection:forced"
	FramingError          Symbol = "amqp:connection:framing-error"
	ConnectionRedirect    Symbol = "amqp:connection:redirect"
	WindowViolation       Symbol = "amqp:session:window-violation"
	ErrantLink            Symbol = "amqp:session:errant-link"
	HandleInUse           Symbol = "amqp:session:handle-in-use"
	UnattachedHandle      Symbol = "amqp:session:unattached-handle"
	DetachForced          Symbol = "amqp:link:detach-forced"
	TransferLimitExceeded Symbol = "amqp:link:transfer-limit-exceeded"
	MessageSizeExceeded   Symbol = "amqp:link:message-size-exceeded"
	LinkRedirect          Symbol = "amqp:link:redirect"
	LinkStolen            Symbol = "amqp:link:stolen"
	UnknownTransaction    Symbol = "amqp:transaction:unknown-id"
	TransactionRollback   Symbol = "amqp:transaction:rollback"
	TransactionTimeout    Symbol = "amqp:transaction:timeout"
)

// Error is why a delivery, link, session or connection ended.
type Error struct {
	Condition   Symbol
	Description string
	Info        Map
}

func (e *Error) layout(f *fields) {
	f.required().symbol("condition", &e.Condition)
	f.text("description", &e.Description)
	f.entries("info", &e.Info)
}

func (*Error) code() uint64 { return codeError }

// Errorf returns an Error with a formatted description.
func Errorf(condition Symbol, format string, args ...any) *Error {
	return &Error{Condition: condition, Description: fmt.Sprintf(format, args...)}
}

func (e *Error) Error() string { return string(e.Condition) + ": " + e.Description }
