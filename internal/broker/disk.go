package broker

import (
	"time"

	"github.com/weirmq/weir/internal/message"
	"github.com/weirmq/weir/internal/store"
)

const (
	// The reserve is a tenth of the disk, within these bounds. It is left for
	// settling, dead letters and the store's own compactions.
	minReserve, maxReserve = 128 << 20, 512 << 20
	// fullWait is how long senders wait for a full disk before they are refused.
	fullWait = 3 * time.Second
	// spillAllowance is what non-persistent messages may take out of the reserve.
	spillAllowance = 16 << 20
	diskInterval   = 250 * time.Millisecond
	trimInterval   = time.Second
)

// disk decides whether there is room for more messages.
type disk struct {
	store.Space
	// fullSince is 0 while there is room, and spilled the bytes spilled since.
	fullSince, spilled int64
}

func (d *disk) reserve() int64 { return min(max(d.Total/10, minReserve), maxReserve) }

// check refuses a message for which there is no room.
func (d *disk) check(m *message.Message) error {
	if d.fullSince == 0 || !m.Persistent && d.spilled < spillAllowance && !isScheduled(m) {
		return nil
	}
	return refuse(ErrFull, "the broker's disk is nearly full: %d MiB are free, and it keeps %d MiB in reserve; consume messages or free some space",
		d.Free>>20, d.reserve()>>20)
}

func (b *Broker) checkDisk() error {
	space, err := b.store.Space()
	if err == nil {
		b.noteSpace(space)
	}
	return err
}

func (b *Broker) noteSpace(space store.Space) {
	d := &b.disk
	d.Space = space
	switch full := space.Free < d.reserve(); {
	case full && d.fullSince == 0:
		d.fullSince, d.spilled = b.now, 0
		b.log.Error("the disk is nearly full, so sends are refused", "free_bytes", space.Free, "reserve_bytes", d.reserve())
	case !full && d.fullSince != 0:
		d.fullSince = 0
		b.log.Info("the disk has room again", "free_bytes", space.Free)
	}
	b.pipeline.progress.Broadcast()
}

func (b *Broker) watchDiskForever() {
	b.every(diskInterval, func() error {
		space, err := b.store.Space()
		if err != nil {
			b.log.Warn("cannot tell how full the disk is", "error", err)
			return nil
		}
		b.lock()
		defer b.unlock()
		b.noteSpace(space)
		return nil
	})
}

func (b *Broker) trimForever() {
	b.every(trimInterval, func() error {
		b.lock()
		now, policy := b.now, b.retention()
		b.mu.Unlock()
		return b.store.Trim(b.stopping, now, policy)
	})
}

func (b *Broker) retention() store.Retention {
	spare := max(b.disk.Free+b.disk.Retained-b.disk.reserve(), 0)
	policy := store.Retention{Default: b.options.Retention, Budget: min(b.options.RetentionBudget, spare/4), Own: map[uint64]time.Duration{}}
	if b.disk.fullSince != 0 {
		policy.Budget = 0
	}
	if len(b.settings) > 0 {
		for id, d := range b.destinationsByID {
			if d.settings.Retention != nil {
				policy.Own[id] = *d.settings.Retention
			}
		}
	}
	return policy
}
