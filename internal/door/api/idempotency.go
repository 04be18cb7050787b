package api

import (
	"net/http"
	"strconv"
	"sync"

	"github.com/cespare/xxhash/v2"

	"github.com/weirmq/weir/internal/broker"
	"github.com/weirmq/weir/internal/message"
)

// Keyed is a send's destination and idempotency key.
type Keyed struct {
	Named
	Key string `header:"Idempotency-Key" maxLength:"256" doc:"Repeating the request with the same key sends nothing more, and returns the same ids."`
	// fingerprint tells a repeat from another request with the same key.
	fingerprint uint64
}

func (k *Keyed) note(data []byte) {
	if k.Key != "" {
		k.fingerprint = k.fingerprint*31 + xxhash.Sum64(data)
	}
}

// keysInUse has, for each key with a send under way, a channel that is closed when that ends.
type keysInUse struct{ sync.Map }

// hold waits until no other request has the key.
func (keys *keysInUse) hold(source string) (release func()) {
	ended := make(chan struct{})
	for {
		other, inUse := keys.LoadOrStore(source, ended)
		if !inUse {
			return func() {
				keys.Delete(source)
				close(ended)
			}
		}
		<-other.(chan struct{})
	}
}

// sendOnce calls send with the mark of the request's first message. A key belongs to the
// name of its destination but not the kind, since a bare name's can change between repeats.
func (a *API) sendOnce(s *broker.Session, k *Keyed, to message.Destination, send func(broker.Mark) error) error {
	if k.Key == "" {
		return send(broker.Mark{})
	}
	k.note([]byte(k.Destination))
	mark := broker.Mark{Source: protocol + "\n" + to.Name + "\n" + k.Key, Sequence: 1, Scope: strconv.FormatUint(k.fingerprint, 36)}
	defer a.keys.hold(mark.Source)()
	if last, known := s.LastMark(mark.Source); known && last.Scope != mark.Scope {
		return problem(http.StatusUnprocessableEntity, "the idempotency key %q was used for a different request", k.Key)
	}
	return send(mark)
}
