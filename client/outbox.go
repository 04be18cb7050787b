package client

import (
	"context"
	"slices"
	"sync"
)

// The most that may be unconfirmed, and the most of that in one batch.
const (
	outboxCount, outboxBytes = 4096, 16 << 20
	batchCount, batchBytes   = 1024, 8 << 20
)

// outbox holds the sends that have no outcome yet, in the order of their sequence numbers.
type outbox struct {
	filled chan struct{}

	mu       sync.Mutex
	line     []*Confirmation
	bytes    int
	sequence int64
	closed   bool
	// shrunk, if anyone has made it, is closed when a send leaves the line.
	shrunk chan struct{}
}

// add numbers a send as it takes its place, so that the two orders cannot differ.
func (o *outbox) add(ctx context.Context, s *Confirmation) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	for !o.closed && (len(o.line) >= outboxCount || o.bytes >= outboxBytes) {
		if err := o.awaitShrinking(ctx); err != nil {
			return err
		}
	}
	if o.closed {
		return ErrClosed
	}
	o.sequence++
	s.message.Annotations["x-opt-weir-sequence"] = o.sequence
	o.line, o.bytes = append(o.line, s), o.bytes+s.size
	signal(o.filled)
	return nil
}

// awaitShrinking needs mu, and lets go of it meanwhile.
func (o *outbox) awaitShrinking(ctx context.Context) error {
	if o.shrunk == nil {
		o.shrunk = make(chan struct{})
	}
	shrunk := o.shrunk
	o.mu.Unlock()
	defer o.mu.Lock()
	return await(ctx, shrunk)
}

// close admits no more sends, and waits for the outcome of the rest.
func (o *outbox) close(ctx context.Context) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	for o.closed = true; len(o.line) > 0; {
		if err := o.awaitShrinking(ctx); err != nil {
			return unknown(err)
		}
	}
	return nil
}

// take returns the oldest sends, which stay in line and can no longer be withdrawn.
// The last vouches for the rest, so if they must be on disk, it is one that waits for the disk.
func (o *outbox) take(limit int) []*Confirmation {
	o.mu.Lock()
	defer o.mu.Unlock()
	count, size, persistent := 0, 0, false
	for at, s := range o.line[:min(limit, len(o.line))] {
		if !persistent || s.awaitsDisk() {
			count = at + 1
		}
		persistent = persistent || s.message.Header.Durable
		if size += s.size; size >= batchBytes {
			break
		}
	}
	for _, s := range o.line[:count] {
		s.tries++
	}
	return slices.Clone(o.line[:count])
}

// withdraw reports whether it could keep a send from ever reaching the wire.
func (o *outbox) withdraw(s *Confirmation, cause error) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	at := slices.Index(o.line, s)
	if at < 0 || s.tries > 0 {
		return false
	}
	o.remove(at, 1, cause)
	return true
}

// resolve gives an outcome to a run of the batch that was last taken.
func (o *outbox) resolve(from, count int, outcome error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.remove(from, count, outcome)
}

// abandon fails every send that is left.
func (o *outbox) abandon() {
	o.mu.Lock()
	defer o.mu.Unlock()
	if tried := slices.IndexFunc(o.line, func(s *Confirmation) bool { return s.tries == 0 }); tried >= 0 {
		o.remove(tried, len(o.line)-tried, ErrClosed)
	}
	o.remove(0, len(o.line), unknown(ErrClosed))
}

func (o *outbox) remove(from, count int, outcome error) {
	for _, s := range o.line[from : from+count] {
		o.bytes -= s.size
		s.message, s.err = nil, outcome
		close(s.done)
	}
	if o.line = slices.Delete(o.line, from, from+count); o.shrunk != nil {
		close(o.shrunk)
		o.shrunk = nil
	}
}
