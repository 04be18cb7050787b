package amqp

// Composite is a described list: a frame's body, a terminus, a delivery state or an error.
type Composite interface {
	code() uint64
	layout(f *fields)
}

// Name returns the specification's name for c, such as "attach".
func Name(c Composite) string { return descriptors[c.code()].name }

// The numeric descriptors.
const (
	codeOpen               = 0x10
	codeBegin              = 0x11
	codeAttach             = 0x12
	codeFlow               = 0x13
	codeTransfer           = 0x14
	codeDisposition        = 0x15
	codeDetach             = 0x16
	codeEnd                = 0x17
	codeClose              = 0x18
	codeError              = 0x1d
	codeReceived           = 0x23
	codeAccepted           = 0x24
	codeRejected           = 0x25
	codeReleased           = 0x26
	codeModified           = 0x27
	codeSource             = 0x28
	codeTarget             = 0x29
	codeCoordinator        = 0x30
	codeDeclare            = 0x31
	codeDischarge          = 0x32
	codeDeclared           = 0x33
	codeTransactionalState = 0x34
	codeSASLMechanisms     = 0x40
	codeSASLInit           = 0x41
	codeSASLChallenge      = 0x42
	codeSASLResponse       = 0x43
	codeSASLOutcome        = 0x44

	codeHeader              = 0x70
	codeDeliveryAnnotations = 0x71
	codeAnnotations         = 0x72
	codeProperties          = 0x73
	codeApplication         = 0x74
	codeData                = 0x75
	codeSequence            = 0x76
	codeValue               = 0x77
	codeFooter              = 0x78
)

// descriptors is indexed by numeric descriptor. The symbolic one is "amqp:name:form".
var descriptors = [...]struct {
	name, form string
	make       func() Composite
}{
	codeOpen:               {"open", "list", func() Composite { return new(Open) }},
	codeBegin:              {"begin", "list", func() Composite { return new(Begin) }},
	codeAttach:             {"attach", "list", func() Composite { return new(Attach) }},
	codeFlow:               {"flow", "list", func() Composite { return new(Flow) }},
	codeTransfer:           {"transfer", "list", func() Composite { return new(Transfer) }},
	codeDisposition:        {"disposition", "list", func() Composite { return new(Disposition) }},
	codeDetach:             {"detach", "list", func() Composite { return new(Detach) }},
	codeEnd:                {"end", "list", func() Composite { return new(End) }},
	codeClose:              {"close", "list", func() Composite { return new(Close) }},
	codeError:              {"error", "list", func() Composite { return new(Error) }},
	codeReceived:           {"received", "list", func() Composite { return new(Received) }},
	codeAccepted:           {"accepted", "list", func() Composite { return new(Accepted) }},
	codeRejected:           {"rejected", "list", func() Composite { return new(Rejected) }},
	codeReleased:           {"released", "list", func() Composite { return new(Released) }},
	codeModified:           {"modified", "list", func() Composite { return new(Modified) }},
	codeSource:             {"source", "list", func() Composite { return new(Source) }},
	codeTarget:             {"target", "list", func() Composite { return new(Target) }},
	codeCoordinator:        {"coordinator", "list", func() Composite { return new(Coordinator) }},
	codeDeclare:            {"declare", "list", func() Composite { return new(Declare) }},
	codeDischarge:          {"discharge", "list", func() Composite { return new(Discharge) }},
	codeDeclared:           {"declared", "list", func() Composite { return new(Declared) }},
	codeTransactionalState: {"transactional-state", "list", func() Composite { return new(TransactionalState) }},
	codeSASLMechanisms:     {"sasl-mechanisms", "list", func() Composite { return new(SASLMechanisms) }},
	codeSASLInit:           {"sasl-init", "list", func() Composite { return new(SASLInit) }},
	codeSASLChallenge:      {"sasl-challenge", "list", func() Composite { return new(SASLChallenge) }},
	codeSASLResponse:       {"sasl-response", "list", func() Composite { return new(SASLResponse) }},
	codeSASLOutcome:        {"sasl-outcome", "list", func() Composite { return new(SASLOutcome) }},

	codeHeader:              {"header", "list", nil},
	codeDeliveryAnnotations: {"delivery-annotations", "map", nil},
	codeAnnotations:         {"message-annotations", "map", nil},
	codeProperties:          {"properties", "list", nil},
	codeApplication:         {"application-properties", "map", nil},
	codeData:                {"data", "binary", nil},
	codeSequence:            {"amqp-sequence", "list", nil},
	codeValue:               {"amqp-value", "*", nil},
	codeFooter:              {"footer", "map", nil},
}

var symbolicDescriptors = func() map[string]uint64 {
	codes := map[string]uint64{}
	for code, descriptor := range descriptors {
		if descriptor.name != "" {
			codes["amqp:"+descriptor.name+":"+descriptor.form] = uint64(code)
		}
	}
	return codes
}()

// descriptor reads the descriptor of the value that code starts, as a number.
func (d *decoder) descriptor(code byte) uint64 {
	if code != typeDescribed {
		d.mismatch(code, "a described value")
	}
	if code = d.code(); families[code] != typeSymbol {
		return d.unsigned(code, 1<<64-1)
	}
	name := d.view(code)
	descriptor, ok := symbolicDescriptors[string(name)]
	if !ok {
		d.fail("unknown descriptor %.64q", name)
	}
	return descriptor
}
