package openwire

// TransactionOp is what a TransactionInfo does.
type TransactionOp int8

// The operations on a transaction.
const (
	TxBegin TransactionOp = iota
	TxPrepare
	TxCommitOnePhase
	TxCommitTwoPhase
	TxRollback
	TxRecover
	TxForget
	TxEnd
)

// The results of TxPrepare, for IntegerResponse.Result.
const (
	PrepareOK       = 0
	PrepareReadOnly = 3
)

// TransactionInfo begins or ends a transaction.
type TransactionInfo struct {
	Header
	Connection  ConnectionID
	Transaction TransactionID
	Op          TransactionOp
}

func (i *TransactionInfo) fields(c *coder) {
	c.connectionID(&i.Connection)
	c.transactionID(&i.Transaction)
	c.int8((*int8)(&i.Op))
}
