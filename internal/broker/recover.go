package broker

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"strconv"

	"github.com/weirmq/weir/internal/message"
	"github.com/weirmq/weir/internal/rule"
	"github.com/weirmq/weir/internal/store"
)

const identityKey = "id"

// recover rebuilds the definitions and counts. Backlogs stay in the store until a consumer wants them.
func (b *Broker) recover() error {
	if err := b.eachRecord(store.BrokerRecord, b.recoverOwn); err != nil {
		return err
	}
	end := max(b.numbers.reserved, 1)
	b.numbers.nextID, b.numbers.nextSerial = end, end
	b.draw(&b.numbers.nextID, 0)
	if b.id == "" {
		b.id = "ID:weir-" + rand.Text()[:12]
		b.putRecord(store.BrokerRecord, identityKey, []byte(b.id))
	}
	if err := b.eachRecord(store.SettingsRecord, fromJSON(b.recoverSettings)); err != nil {
		return err
	}
	b.refreshSettings()
	err := firstError(
		b.eachRecord(store.DestinationRecord, fromJSON(b.recoverDestination)),
		b.eachRecord(store.SubscriptionRecord, fromJSON(b.recoverSubscription)),
		b.eachRecord(store.MarkRecord, b.recoverMark))
	if err != nil {
		return err
	}
	b.recoverCounts(end)
	return firstError(b.eachRecord(store.PreparedRecord, b.recoverBranch), b.checkDisk())
}

func (b *Broker) eachRecord(kind store.RecordKind, use func(key string, value []byte) error) error {
	return b.store.Records(kind, func(key string, value []byte) error {
		if err := use(key, value); err != nil {
			return fmt.Errorf("the record %q: %w", key, err)
		}
		return nil
	})
}

func fromJSON[T any](use func(key string, record T) error) func(string, []byte) error {
	return func(key string, value []byte) error {
		var record T
		if err := json.Unmarshal(value, &record); err != nil {
			return fmt.Errorf("%w: %w", store.ErrDamaged, err)
		}
		return use(key, record)
	}
}

func (b *Broker) recoverOwn(key string, value []byte) (err error) {
	switch key {
	case identityKey:
		b.id = string(value)
	case reservationKey:
		b.numbers.reserved, err = strconv.ParseUint(string(value), 10, 64)
	}
	return err
}

func (b *Broker) recoverSettings(key string, settings Settings) error {
	b.settings[message.ParseDestination(key, message.Queue)] = settings
	return nil
}

func (b *Broker) recoverDestination(key string, record destinationRecord) error {
	b.addDestination(message.ParseDestination(key, message.Queue), record)
	return nil
}

func (b *Broker) recoverSubscription(key string, record subscriptionRecord) error {
	id, err := strconv.ParseUint(key, 10, 64)
	if err != nil {
		return err
	}
	if record.RemovedBy != nil {
		b.endBacklog(store.Place{Subscription: id}, record)
		return nil
	}
	filter, err := rule.Parse(record.Selector)
	if err == nil {
		b.subscribeToTopics(id, record.subscriptionSpec, filter)
	}
	return err
}

func (b *Broker) recoverCounts(end uint64) {
	counts := b.store.Counts()
	for key, count := range counts.Refs {
		if sub := b.subscriptions[key.Subscription]; sub != nil {
			if sub.count == 0 {
				sub.Restore(end)
			}
			sub.addCount(key.Type, count)
		}
	}
	for id, count := range counts.Delays {
		if d := b.destinationsByID[id]; d != nil {
			d.delayed = count
		} else { // it was temporary
			t := b.durably()
			t.ErasedDestinations = append(t.ErasedDestinations, id)
		}
	}
}
