package amqp

// Coordinator is the target of a link that controls transactions.
type Coordinator struct {
	Capabilities []Symbol
}

func (c *Coordinator) layout(f *fields) {
	f.symbols("capabilities", &c.Capabilities)
}

func (*Coordinator) code() uint64 { return codeCoordinator }

// Declare asks a coordinator for a transaction.
type Declare struct {
	// GlobalID is nil for a local transaction.
	GlobalID any
}

func (d *Declare) layout(f *fields) {
	f.value("global-id", &d.GlobalID)
}

func (*Declare) code() uint64 { return codeDeclare }

// Discharge commits a transaction or, with Fail, rolls it back.
type Discharge struct {
	TxnID []byte
	Fail  bool
}

func (d *Discharge) layout(f *fields) {
	f.required().binary("txn-id", &d.TxnID)
	f.flag("fail", &d.Fail)
}

func (*Discharge) code() uint64 { return codeDischarge }

// Declared is the outcome of a Declare.
type Declared struct {
	TxnID []byte
}

func (d *Declared) layout(f *fields) {
	f.required().binary("txn-id", &d.TxnID)
}

func (*Declared) code() uint64   { return codeDeclared }
func (*Declared) deliveryState() {}

// TransactionalState puts a send or a settlement inside a transaction.
type TransactionalState struct {
	TxnID   []byte
	Outcome DeliveryState
}

func (t *TransactionalState) layout(f *fields) {
	f.required().binary("txn-id", &t.TxnID)
	nested(f, "outcome", &t.Outcome)
}

func (*TransactionalState) code() uint64   { return codeTransactionalState }
func (*TransactionalState) deliveryState() {}

// DecodeControl reads a message sent to a coordinator, and returns its *Declare or *Discharge.
func DecodeControl(payload []byte) (Composite, error) {
	s, err := splitSections(payload)
	if err != nil {
		return nil, err
	}
	if s.bodyCode != codeValue {
		return nil, Errorf(DecodeError, "a message to a coordinator must have an amqp-value body")
	}
	f := fields{d: s.body.content(payload)}
	f.d.borrowed = true
	switch c := f.read(f.d.code()).(type) {
	case nil:
		return nil, f.d.err
	case *Declare, *Discharge:
		return c, nil
	default:
		return nil, Errorf(DecodeError, "a coordinator takes declare and discharge, not %s", Name(c))
	}
}

// AppendControl appends the message that carries a *Declare or *Discharge.
func AppendControl(dst []byte, c Composite) ([]byte, error) {
	e := encoder{buf: dst}
	e.descriptor(codeValue)
	e.buf, e.err = appendComposite(e.buf, c)
	return e.result(dst)
}
