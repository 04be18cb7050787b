package embedded

import (
	"encoding/binary"
	"fmt"

	"github.com/weirmq/weir/internal/store"
)

// Format 1. Numbers in keys are big-endian uint64, but for priority and kind,
// which are one byte. Values are built with store.Writer.
//
//	c subscription type                           count of references
//	d due destination message                     repeats, then the delayed message
//	e expiration subscription priority position   nothing: the index of expiry
//	f destination                                 nothing: it is erased, and its space not yet reclaimed
//	h destination offset                          a pack of history; see history.go
//	k destination message                         how many of its references have been trimmed
//	m destination message                         the message
//	n destination                                 count of delayed messages
//	o kind key                                    a record of the broker's
//	r subscription priority position              a reference
//	s subscription priority position              a spilled reference
//	t subscription priority position              a spilled reference's message
//
// Messages sort under their destination, so that draining one queue among many
// reads neighbouring blocks.
const (
	spaceCount        = 'c'
	spaceDelay        = 'd'
	spaceExpiry       = 'e'
	spaceErased       = 'f'
	spaceHistory      = 'h'
	spaceTrimmed      = 'k'
	spaceMessage      = 'm'
	spaceDelayCount   = 'n'
	spaceRecord       = 'o'
	spaceRef          = 'r'
	spaceSpilledRef   = 's'
	spaceSpilledValue = 't'
)

type key []byte

func newKey(space byte, numbers ...uint64) key {
	return make(key, 0, 32).start(space, numbers...)
}

// start begins a new key in k's memory.
func (k key) start(space byte, numbers ...uint64) key {
	k = append(k[:0], space)
	for _, n := range numbers {
		k = binary.BigEndian.AppendUint64(k, n)
	}
	return k
}

func (k key) place(p store.Place) key {
	k = append(binary.BigEndian.AppendUint64(k, p.Subscription), p.Priority)
	return binary.BigEndian.AppendUint64(k, p.Position)
}

func (k key) ref(r *store.Ref) key {
	if r.Spilled {
		return k.start(spaceSpilledRef).place(r.Place)
	}
	return k.start(spaceRef).place(r.Place)
}

func (k key) expiry(at int64, p store.Place) key { return k.start(spaceExpiry, uint64(at)).place(p) }

func (k key) delay(d store.DelayKey) key {
	return k.start(spaceDelay, uint64(d.Due), d.Destination, d.Message)
}

// number reads the i-th of the numbers that follow the key's first byte.
func (k key) number(i int) uint64 { return k.numberAt(1 + 8*i) }

func (k key) numberAt(offset int) uint64 {
	if len(k) < offset+8 {
		return 0
	}
	return binary.BigEndian.Uint64(k[offset:])
}

const placeSize = 17

// lastPlace reads the place with which the key ends.
func (k key) lastPlace() store.Place {
	if len(k) < placeSize {
		return store.Place{}
	}
	at := len(k) - placeSize
	return store.Place{Subscription: k.numberAt(at), Priority: k[at+8], Position: k.numberAt(at + 9)}
}

func appendRef(w store.Writer, r *store.Ref) store.Writer {
	for _, n := range [...]uint64{r.Destination, r.Message, uint64(r.Size), uint64(r.Shares), uint64(r.Attempts)} {
		w.Uint(n)
	}
	w.Int(r.EnqueuedAt)
	w.Int(r.Expiration)
	w.Int(r.NotBefore)
	w.Text(r.Type)
	return w
}

func decodeRef(k key, value []byte) (store.Ref, error) {
	r := store.NewReader(value)
	ref := store.Ref{
		Place: k.lastPlace(), Spilled: k[0] == spaceSpilledRef,
		Destination: r.Uint(), Message: r.Uint(), Size: uint32(r.Uint()), Shares: uint32(r.Uint()), Attempts: int32(r.Uint()),
		EnqueuedAt: r.Int(), Expiration: r.Int(), NotBefore: r.Int(), Type: r.Text(),
	}
	if err := r.Err(); err != nil {
		return ref, fmt.Errorf("reference %+v: %w", ref.Place, err)
	}
	return ref, nil
}
