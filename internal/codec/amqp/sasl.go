package amqp

import "bytes"

// The SASL mechanisms that clients use.
const (
	Plain     Symbol = "PLAIN"
	Anonymous Symbol = "ANONYMOUS"
)

// The values of SASLOutcome.Code.
const (
	SASLOK uint8 = iota
	SASLBadCredentials
	SASLSystemError
	SASLPermanentError
	SASLTemporaryError
)

// SASLMechanisms is the server's offer.
type SASLMechanisms struct {
	Mechanisms []Symbol
}

func (s *SASLMechanisms) layout(f *fields) {
	f.required().symbols("mechanisms", &s.Mechanisms)
}

func (*SASLMechanisms) code() uint64 { return codeSASLMechanisms }

// SASLInit is the client's choice.
type SASLInit struct {
	Mechanism       Symbol
	InitialResponse []byte
	Hostname        string
}

func (s *SASLInit) layout(f *fields) {
	f.required().symbol("mechanism", &s.Mechanism)
	f.binary("initial-response", &s.InitialResponse)
	f.text("hostname", &s.Hostname)
}

func (*SASLInit) code() uint64 { return codeSASLInit }

// SASLChallenge asks the client for more.
type SASLChallenge struct {
	Challenge []byte
}

func (s *SASLChallenge) layout(f *fields) {
	f.required().binary("challenge", &s.Challenge)
}

func (*SASLChallenge) code() uint64 { return codeSASLChallenge }

// SASLResponse answers a challenge.
type SASLResponse struct {
	Response []byte
}

func (s *SASLResponse) layout(f *fields) {
	f.required().binary("response", &s.Response)
}

func (*SASLResponse) code() uint64 { return codeSASLResponse }

// SASLOutcome ends the SASL exchange.
type SASLOutcome struct {
	Code           uint8
	AdditionalData []byte
}

func (s *SASLOutcome) layout(f *fields) {
	number(f.required(), "code", &s.Code)
	f.binary("additional-data", &s.AdditionalData)
}

func (*SASLOutcome) code() uint64 { return codeSASLOutcome }

// PlainResponse is what a client sends with the mechanism Plain.
func PlainResponse(user, password string) []byte { return []byte("\x00" + user + "\x00" + password) }

// ParsePlain reads a response of the mechanism Plain. An identity to act as is ignored.
func ParsePlain(response []byte) (user, password string, err error) {
	parts := bytes.SplitN(response, []byte{0}, 4)
	if len(parts) != 3 {
		return "", "", Errorf(DecodeError, "a PLAIN response must be three fields separated by NUL")
	}
	return string(parts[1]), string(parts[2]), nil
}
