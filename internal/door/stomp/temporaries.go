package stomp

import (
	"strconv"
	"strings"
	"sync"

	"github.com/weirmq/weir/internal/broker"
	wire "github.com/weirmq/weir/internal/codec/stomp"
	"github.com/weirmq/weir/internal/message"
)

// temporaries are the destinations behind one connection's /temp-queue/ and /temp-topic/ names.
type temporaries struct {
	session *broker.Session
	// byLocal is the reader's own.
	byLocal map[message.Destination]message.Destination
	// locals maps each destination back to its local name, for the writer too.
	locals sync.Map
}

func newTemporaries(session *broker.Session) *temporaries {
	return &temporaries{session: session, byLocal: map[message.Destination]message.Destination{}}
}

func (t *temporaries) names() wire.Names { return wire.Names{Resolve: t.resolve, Local: t.local} }

func (t *temporaries) resolve(local message.Destination) (message.Destination, error) {
	if made, ok := t.byLocal[local]; ok {
		return made, nil
	}
	// ActiveMQ's Java client reads the owner from a name of this form.
	made := message.Destination{Kind: local.Kind, Name: t.session.Connection + ":" + strconv.Itoa(len(t.byLocal)+1)}
	err := checkLength("a temporary name", local.Name)
	if err == nil {
		err = t.session.CreateDestination(made, nil)
	}
	if err != nil {
		return message.Destination{}, err
	}
	local.Name = strings.Clone(local.Name)
	t.byLocal[local] = made
	t.locals.Store(made, local.Name)
	return made, nil
}

func (t *temporaries) local(d message.Destination) (string, bool) {
	if name, ok := t.locals.Load(d); ok {
		return name.(string), true
	}
	return "", false
}
