package link

import (
	"sync"
	"time"
)

const (
	// inlineLimit is the most bytes that Flush encodes and writes on its caller's time.
	inlineLimit = 256 << 10
	writeSize   = 128 << 10
	// At busyItems the reader waits for the client to read. At maxItems, which only
	// what is pushed without credit can reach, the client is dropped.
	busyItems = 16 << 10
	maxItems  = 256 << 10
)

var buffers = sync.Pool{New: func() any { return new([]byte) }}

// Outbox queues what a door has to say, and writes it in batches. Whoever flushes
// writes to the socket itself if that takes no waiting, which saves waking another
// goroutine; otherwise one is started for as long as there is work.
type Outbox[T any] struct {
	// OnBroken, if set, runs once when a write has failed. Nothing is reported as written after it.
	OnBroken func()

	link    *Link
	direct  *directWriter
	encode  func(dst []byte, item *T) []byte
	written func(size int)
	step    int

	mu      sync.Mutex
	changed sync.Cond
	queue   []sized[T]
	size    int
	// flushing is set while one goroutine has the right to use the fields below.
	flushing, closing bool
	finished          chan struct{}

	spare      []sized[T]
	unreported int
	broken     bool
}

type sized[T any] struct {
	item T
	size int
}

// NewOutbox makes a link's outbox. encode is called for one item at a time, in
// order, outside every lock. written is told the sizes of the items that have been
// written, in sums of at least step.
func NewOutbox[T any](l *Link, encode func(dst []byte, item *T) []byte, step int, written func(size int)) *Outbox[T] {
	o := &Outbox[T]{link: l, direct: newDirectWriter(l.conn), encode: encode, written: written, step: step, finished: make(chan struct{})}
	o.changed.L = &o.mu
	return o
}

// Push queues an item for the next Flush. It never blocks.
func (o *Outbox[T]) Push(item T, size int) {
	o.mu.Lock()
	defer o.mu.Unlock()
	switch {
	case o.closing:
	case len(o.queue) >= maxItems:
		o.link.Log.Warn("dropping a client that does not read")
		o.link.Close()
		o.closing = true
	default:
		o.queue, o.size = append(o.queue, sized[T]{item, size}), o.size+size
	}
}

// Close takes no more items. The next Flush closes the link, after those queued. It never blocks.
func (o *Outbox[T]) Close() {
	o.mu.Lock()
	defer o.mu.Unlock()
	if !o.closing {
		o.closing = true
		_ = o.link.conn.SetWriteDeadline(time.Now().Add(lingerTimeout)) // fails only if closed already
	}
}

// Finished is closed once the outbox has closed the link.
func (o *Outbox[T]) Finished() <-chan struct{} { return o.finished }

// AwaitRoom waits while very much is queued. A reader calls it, so that a client
// which asks and never reads the answers cannot fill the memory.
func (o *Outbox[T]) AwaitRoom() {
	o.mu.Lock()
	defer o.mu.Unlock()
	for len(o.queue) >= busyItems && o.flushing && !o.closing {
		o.changed.Wait()
	}
}

// Flush starts the writing of what is queued. It never blocks.
func (o *Outbox[T]) Flush() {
	o.mu.Lock()
	if o.flushing || len(o.queue) == 0 && !o.closing {
		o.mu.Unlock()
		return
	}
	o.flushing = true
	if o.direct == nil || o.size > inlineLimit || o.closing {
		o.mu.Unlock()
		go o.drain(nil, 0)
		return
	}
	items := o.takeQueue()
	o.mu.Unlock()

	buffer := buffers.Get().(*[]byte)
	*buffer = (*buffer)[:0]
	for i := range items {
		*buffer, o.unreported = o.encode(*buffer, &items[i].item), o.unreported+items[i].size
	}
	o.recycle(items)
	o.link.wrote.Store(true)
	if sent := o.direct.write(*buffer); sent < len(*buffer) {
		go o.drain(buffer, sent)
		return
	}
	putBuffer(buffer)
	o.report()
	if o.keepFlushing() {
		go o.drain(nil, 0)
	}
}

func (o *Outbox[T]) takeQueue() []sized[T] {
	items := o.queue
	o.queue, o.spare, o.size = o.spare, nil, 0
	o.changed.Broadcast()
	return items
}

func (o *Outbox[T]) recycle(items []sized[T]) {
	if clear(items); cap(items) <= 4096 {
		o.spare = items[:0]
	}
}

func putBuffer(buffer *[]byte) {
	if cap(*buffer) <= 4<<20 {
		buffers.Put(buffer)
	}
}

func (o *Outbox[T]) report() {
	if size := o.unreported; size >= o.step && !o.broken {
		o.unreported = 0
		o.written(size)
	}
}

// keepFlushing gives up the right to flush, unless there is more to do.
func (o *Outbox[T]) keepFlushing() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.flushing = len(o.queue) > 0 || o.closing
	return o.flushing
}

// drain writes the rest of a buffer, if there is one, and then the queue until it is empty.
func (o *Outbox[T]) drain(buffer *[]byte, sent int) {
	if buffer == nil {
		buffer = buffers.Get().(*[]byte)
	} else {
		o.write((*buffer)[sent:])
	}
	defer putBuffer(buffer)
	for more := true; more; more = o.keepFlushing() {
		o.mu.Lock()
		items, closing := o.takeQueue(), o.closing
		o.mu.Unlock()
		*buffer = (*buffer)[:0]
		for i := 0; i < len(items) && !o.broken; i++ {
			*buffer, o.unreported = o.encode(*buffer, &items[i].item), o.unreported+items[i].size
			if len(*buffer) >= writeSize || i == len(items)-1 {
				o.write(*buffer)
				*buffer = (*buffer)[:0]
			}
		}
		if closing {
			o.link.Close()
			close(o.finished)
			return
		}
		o.recycle(items)
	}
}

// write leaves a failed socket open: the reader must still get what the client sent before.
func (o *Outbox[T]) write(data []byte) {
	if len(data) > 0 && !o.broken {
		_, err := o.link.conn.Write(data)
		if o.broken = err != nil; o.broken && o.OnBroken != nil {
			o.OnBroken()
		}
		o.link.wrote.Store(true)
	}
	o.report()
}
