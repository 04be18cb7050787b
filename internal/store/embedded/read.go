package embedded

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/cockroachdb/pebble/v2"

	"github.com/weirmq/weir/internal/message"
	"github.com/weirmq/weir/internal/store"
)

// iterate runs use on an iterator over the keys from from up to to.
func iterate(r pebble.Reader, from, to key, use func(*pebble.Iterator) error) (err error) {
	iter, err := r.NewIter(&pebble.IterOptions{LowerBound: from, UpperBound: to})
	if err != nil {
		return err
	}
	defer func() {
		if failure := recover(); failure == unreadableBodies {
			err = fmt.Errorf("%w: a file of message bodies is missing or unreadable", store.ErrDamaged)
		} else if failure != nil {
			panic(failure)
		}
		if err = errors.Join(err, iter.Close()); pebble.IsCorruptionError(err) {
			err = fmt.Errorf("%w: %w", store.ErrDamaged, err)
		}
	}()
	return use(iter)
}

// unreadableBodies is Pebble's panic when it tries to report a blob file that it cannot open.
const unreadableBodies = "unknown metadata type: <nil>"

// walk visits keys and values, which are valid only during the call, until visit returns false.
func walk(r pebble.Reader, from, to key, visit func(k key, value []byte) (bool, error)) error {
	return iterate(r, from, to, func(iter *pebble.Iterator) error {
		for ok := iter.First(); ok; ok = iter.Next() {
			value, err := iter.ValueAndErr()
			if err != nil {
				return err
			}
			if more, err := visit(iter.Key(), value); err != nil || !more {
				return err
			}
		}
		return nil
	})
}

// walkKeys visits keys without fetching their values.
func walkKeys(r pebble.Reader, from, to key, visit func(k key)) error {
	return iterate(r, from, to, func(iter *pebble.Iterator) error {
		for ok := iter.First(); ok; ok = iter.Next() {
			visit(iter.Key())
		}
		return nil
	})
}

// get visits the value of one key, if it has one.
func get(r pebble.Reader, k key, visit func(value []byte) error) error {
	return walk(r, k, append(k[:len(k):len(k)], 0), func(_ key, value []byte) (bool, error) { return false, visit(value) })
}

// Records implements store.Store.
func (s *Store) Records(kind store.RecordKind, visit func(key string, value []byte) error) error {
	return walk(s.db, key{spaceRecord, byte(kind)}, key{spaceRecord, byte(kind) + 1}, func(k key, value []byte) (bool, error) {
		return true, visit(string(k[2:]), value)
	})
}

// Message implements store.Store.
func (s *Store) Message(destination, id uint64) (m *message.Message, err error) {
	err = get(s.db, newKey(spaceMessage, destination, id), func(value []byte) (err error) {
		m, err = store.DecodeMessage(value)
		return err
	})
	return m, err
}

// Scan implements store.Store.
func (s *Store) Scan(r store.Range) (page store.Page, err error) {
	// One snapshot, lest a message be trimmed between the reads of its reference and of itself.
	snapshot := s.db.NewSnapshot()
	defer func() { err = errors.Join(err, snapshot.Close()) }()
	if page, err = scanRefs(snapshot, r); err != nil || r.RefsOnly || len(page.Items) == 0 {
		return page, err
	}
	return page, readMessages(snapshot, page.Items)
}

// scanRefs merges a lane's durable and spilled references.
func scanRefs(from pebble.Reader, r store.Range) (store.Page, error) {
	page := store.Page{Next: r.End}
	end := r.Start
	end.Position = r.End
	err := iterate(from, newKey(spaceRef).place(r.Start), newKey(spaceRef).place(end), func(durable *pebble.Iterator) error {
		return iterate(from, newKey(spaceSpilledRef).place(r.Start), newKey(spaceSpilledRef).place(end), func(spilled *pebble.Iterator) error {
			durable.First()
			spilled.First()
			for size := 0; durable.Valid() || spilled.Valid(); {
				iter := durable
				if !durable.Valid() || spilled.Valid() && bytes.Compare(spilled.Key()[1:], durable.Key()[1:]) < 0 {
					iter = spilled
				}
				value, err := iter.ValueAndErr()
				if err != nil {
					return err
				}
				ref, err := decodeRef(iter.Key(), value)
				if err != nil {
					return err
				}
				if size += int(ref.Size); len(page.Items) > 0 && (len(page.Items) >= r.MaxItems || size > r.MaxBytes) {
					page.Next = ref.Position
					return nil
				}
				page.Items = append(page.Items, store.Item{Ref: ref})
				iter.Next()
			}
			return nil
		})
	})
	return page, err
}

func readMessages(from pebble.Reader, items []store.Item) error {
	return iterate(from, newKey(spaceMessage), newKey(spaceSpilledValue+1), func(iter *pebble.Iterator) error {
		var want, bound key
		for i := range items {
			item := &items[i]
			if item.Spilled {
				want = want.start(spaceSpilledValue).place(item.Place)
			} else {
				want = want.start(spaceMessage, item.Destination, item.Ref.Message)
			}
			// Most often it is the very next key. The limit stops a step from running over deleted ones.
			bound = append(append(bound[:0], want...), 0)
			found := i > 0 && iter.NextWithLimit(bound) == pebble.IterValid && bytes.Equal(iter.Key(), want)
			if !found && (!iter.SeekGE(want) || !bytes.Equal(iter.Key(), want)) {
				return errors.Join(iter.Error(), fmt.Errorf("%w: message %d is waiting, but its content is missing", store.ErrDamaged, item.Ref.Message))
			}
			value, err := iter.ValueAndErr()
			if err != nil {
				return err
			}
			if item.Message, err = store.DecodeMessage(value); err != nil {
				return err
			}
		}
		return nil
	})
}

// Expiring implements store.Store.
func (s *Store) Expiring(after store.Expiry, until int64, limit int) ([]store.Expiry, error) {
	from, to := append(key{}.expiry(after.At, after.Place), 0), newKey(spaceExpiry, uint64(until)+1)
	if bytes.Compare(from, to) >= 0 {
		return nil, nil
	}
	var due []store.Expiry
	err := walk(s.db, from, to, func(k key, _ []byte) (bool, error) {
		place, waiting := k.lastPlace(), false
		for _, space := range [...]byte{spaceRef, spaceSpilledRef} {
			if err := get(s.db, newKey(space).place(place), func([]byte) error { waiting = true; return nil }); err != nil {
				return false, err
			}
		}
		if !waiting {
			return true, s.db.Delete(k, pebble.NoSync)
		}
		due = append(due, store.Expiry{At: int64(k.number(0)), Place: place})
		return len(due) < limit, nil
	})
	return due, err
}

// Delays implements store.Store.
func (s *Store) Delays(after store.DelayKey, visit func(store.Delay) bool) error {
	return walk(s.db, append(key{}.delay(after), 0), newKey(spaceDelay+1), func(k key, value []byte) (bool, error) {
		repeats, size := binary.Varint(value)
		if size <= 0 {
			return false, fmt.Errorf("%w: delayed message %d is cut short", store.ErrDamaged, k.number(2))
		}
		content, err := store.DecodeMessage(value[size:])
		if err != nil {
			return false, err
		}
		at := store.DelayKey{Due: int64(k.number(0)), Destination: k.number(1), Message: k.number(2)}
		return visit(store.Delay{DelayKey: at, Repeats: repeats, Content: content}), nil
	})
}
