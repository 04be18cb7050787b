package openwire

import "slices"

// Response confirms the command whose ID is CorrelationID.
type Response struct {
	Header
	CorrelationID int32
}

func (r *Response) fields(c *coder) { c.int32(&r.CorrelationID) }

// ExceptionResponse refuses a command.
type ExceptionResponse struct {
	Header
	CorrelationID int32
	Exception     Exception
}

func (r *ExceptionResponse) fields(c *coder) {
	c.int32(&r.CorrelationID)
	c.exception(&r.Exception)
}

// IntegerResponse answers TxPrepare.
type IntegerResponse struct {
	Header
	CorrelationID int32
	Result        int32
}

func (r *IntegerResponse) fields(c *coder) {
	c.int32(&r.CorrelationID)
	c.int32(&r.Result)
}

// DataArrayResponse answers TxRecover with the prepared transactions.
type DataArrayResponse struct {
	Header
	CorrelationID int32
	Transactions  []TransactionID
}

func (r *DataArrayResponse) fields(c *coder) {
	c.int32(&r.CorrelationID)
	n := c.count(len(r.Transactions), true) // Java clients cannot take null here
	for i := 0; i < n && c.err == nil; i++ {
		if c.reading {
			r.Transactions = append(r.Transactions, TransactionID{})
		}
		c.transactionID(&r.Transactions[i])
	}
}

// The exception classes that can be sent.
const (
	ClassJMSException          = "javax.jms.JMSException"
	ClassIllegalState          = "javax.jms.IllegalStateException"
	ClassInvalidClientID       = "javax.jms.InvalidClientIDException"
	ClassInvalidDestination    = "javax.jms.InvalidDestinationException"
	ClassInvalidSelector       = "javax.jms.InvalidSelectorException"
	ClassMessageFormat         = "javax.jms.MessageFormatException"
	ClassResourceAllocation    = "javax.jms.ResourceAllocationException"
	ClassTransactionRolledBack = "javax.jms.TransactionRolledBackException"
	ClassSecurity              = "java.lang.SecurityException"
	ClassThrowable             = "java.lang.Throwable"
	ClassIO                    = "java.io.IOException"
	// ClassXA wants a message that ends in the code, as in "xaErrorCode:-4".
	ClassXA = "javax.transaction.xa.XAException"
)

var sendableClasses = []string{
	ClassJMSException, ClassIllegalState, ClassInvalidClientID, ClassInvalidDestination, ClassInvalidSelector, ClassMessageFormat,
	ClassResourceAllocation, ClassTransactionRolledBack, ClassSecurity, ClassThrowable, ClassIO, ClassXA,
}

// Exception is a Java exception without its stack trace.
type Exception struct {
	// Class is written as ClassJMSException unless it is one of the Class constants,
	// because old Java peers construct any class they are told of (CVE-2023-46604).
	Class string
	// Message loses its middle if very long, so that a refusal can always be sent.
	Message string
}

// What is kept of a long exception message. It fits a string even if every byte
// becomes three, and the tail keeps an XA code.
const exceptionHead, exceptionTail, ellipsis = 20000, 1000, "..."

func (e Exception) sendable() Exception {
	if !slices.Contains(sendableClasses, e.Class) {
		e.Class = ClassJMSException
	}
	if len(e.Message) > exceptionHead+len(ellipsis)+exceptionTail {
		e.Message = e.Message[:exceptionHead] + ellipsis + e.Message[len(e.Message)-exceptionTail:]
	}
	return e
}

func (c *coder) exception(v *Exception) {
	if !c.flag(*v != Exception{}) {
		return
	}
	if !c.reading {
		safe := v.sendable()
		v = &safe
	}
	c.string(&v.Class)
	c.string(&v.Message)
}
