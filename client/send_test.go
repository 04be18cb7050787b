package client_test

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"reflect"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/weirmq/weir/client"
	"github.com/weirmq/weir/internal/server"
)

func TestMessagesKeepTheirTypes(t *testing.T) {
	r := newRig(t)
	c := r.connect()
	values := map[string]any{
		"boolean": true, "byte": int8(-1), "short": int16(-2), "int": int32(-3), "long": int64(-4),
		"float": float32(1.5), "double": 2.5, "string": "né", "bytes": []byte{0, 255},
	}
	for _, body := range []any{"text", "", []byte{1, 2}, []byte{}, bytes.Repeat([]byte{7}, 1<<20), values, map[string]any{}, []any{int8(1), "two"}, nil} {
		sent := client.Message{
			Body: body, Properties: values, Type: "order", CorrelationID: "7", ReplyTo: "queue://back", Group: "g",
			Priority: new(0), ExpiresAt: time.UnixMilli(time.Now().Add(time.Hour).UnixMilli()),
		}
		r.ok(c.Send(r.ctx, "q", sent))
		got := r.take(c, "q")
		if got.ExpiresAt.Equal(sent.ExpiresAt) {
			got.ExpiresAt = sent.ExpiresAt
		}
		if !reflect.DeepEqual(got.Message, sent) || got.ID == "" || got.Destination != "queue://q" || got.SentAt.IsZero() {
			t.Errorf("sent %.20v, got %.20v", sent, got)
		}
	}

	// The HTTP API names the JMS types that the broker sees.
	r.ok(c.Send(r.ctx, "q", client.Message{Body: values, Properties: map[string]any{"n": 1}}))
	seen := r.get("/v1/destinations/q/messages")
	for _, want := range []string{
		`"kind":"map"`, `"byte":"byte"`, `"short":"short"`, `"long":"long"`, `"float":"float"`, `"bytes":"bytes"`, `"n":"long"`,
		`"persistent":true`, `"priority":4`,
	} {
		if !strings.Contains(seen, want) {
			t.Errorf("%s is missing from %s", want, seen)
		}
	}
}

func TestBadMessagesAreRefusedAlone(t *testing.T) {
	r := newRig(t)
	c := r.connect()
	for _, m := range []client.Message{
		{Body: 7}, {Body: "\xff"}, {Type: "\xff"}, {Priority: new(10)}, {Body: make([]byte, 100<<20+1)},
		{Properties: map[string]any{"p": struct{}{}}}, {Properties: map[string]any{"AMQ_SCHEDULED_CRON": "never"}},
	} {
		r.fails(c.Send(r.ctx, "q", m), client.ErrRefused)
	}
	r.fails(c.Send(r.ctx, "", text("x")), client.ErrNotFound)
	r.fails(c.Send(r.ctx, "temp-queue://gone", text("x")), client.ErrNotFound)

	// The outage lets them gather into one batch.
	r.relay.outage()
	var all []*client.Confirmation
	var want []string
	isBad := func(i int) bool { return i%97 < 2 || i == 299 }
	for i := range 300 {
		queue, body := "q.*", fmt.Sprint(i)
		if !isBad(i) {
			queue, want = "q", append(want, body)
		}
		all = append(all, r.sendAsync(c, queue, client.Message{Body: body, NonPersistent: i%5 == 0}))
	}
	r.relay.restore()
	for i, sent := range all {
		if isBad(i) {
			r.fails(sent.Wait(r.ctx), client.ErrNotFound)
		} else {
			r.ok(sent.Wait(r.ctx))
		}
	}
	r.holds(c, "q", want...)
}

func TestCancelledSends(t *testing.T) {
	r := newRig(t)
	c, watcher := r.connect(), r.connectDirectly()
	r.ok(c.Send(r.ctx, "q", text("first")))

	r.relay.dropReplies()
	ctx, cancel := context.WithCancel(r.ctx)
	outcome := make(chan error)
	go func() { outcome <- c.Send(ctx, "q", text("unconfirmed")) }()
	r.untilReady(watcher, "q", 2)
	cancel()
	r.fails(<-outcome, client.ErrOutcomeUnknown)
	r.fails(c.Send(ctx, "q", text("too late")), context.Canceled)

	ctx, cancel = context.WithTimeout(r.ctx, 20*time.Millisecond)
	defer cancel()
	r.fails(c.Send(ctx, "q", text("never left")), context.DeadlineExceeded)

	reused := []byte("last")
	last := r.sendAsync(c, "bytes", client.Message{Body: reused})
	clear(reused)
	r.relay.cut()
	r.ok(last.Wait(r.ctx))
	r.holds(c, "q", "first", "unconfirmed")
	if got := r.take(c, "bytes").Body; !reflect.DeepEqual(got, []byte("last")) {
		t.Errorf("got %q from a buffer that was reused", got)
	}
}

// disk is a file system whose space and syncs a test controls.
type disk struct {
	vfs.FS
	full atomic.Bool
	// syncs wait while this is locked.
	syncs sync.RWMutex
}

func (r *rig) setFull(fs *disk, full bool) {
	fs.full.Store(full)
	r.until("the broker to notice", func() bool { return strings.Contains(r.get("/v1/overview"), fmt.Sprint(`"disk_full":`, full)) })
}

func (d *disk) GetDiskUsage(string) (vfs.DiskUsage, error) {
	if d.full.Load() {
		return vfs.DiskUsage{AvailBytes: 1 << 20, TotalBytes: 1 << 40}, nil
	}
	return vfs.DiskUsage{AvailBytes: 1 << 39, TotalBytes: 1 << 40}, nil
}

func (d *disk) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	file, err := d.FS.Create(name, category)
	return slowFile{file, d}, err
}

type slowFile struct {
	vfs.File
	disk *disk
}

func (f slowFile) SyncData() error {
	f.disk.syncs.RLock()
	defer f.disk.syncs.RUnlock()
	return f.File.SyncData()
}

func TestPersistentSendIsNotConfirmedByAFasterOne(t *testing.T) {
	fs := &disk{FS: vfs.Default}
	r := newRigWith(t, server.Config{FS: fs})
	c := r.connect()
	r.ok(c.Send(r.ctx, "slow", text("makes the queue")))
	r.ok(c.Send(r.ctx, "fast", text("makes the queue")))
	r.relay.outage()
	fs.syncs.Lock()
	slow := r.sendAsync(c, "slow", text("persistent"))
	fast := r.sendAsync(c, "fast", client.Message{NonPersistent: true})
	r.relay.restore()
	ctx, cancel := context.WithTimeout(r.ctx, 300*time.Millisecond)
	defer cancel()
	early := slow.Wait(ctx)
	fs.syncs.Unlock()
	r.fails(early, client.ErrOutcomeUnknown)
	r.ok(slow.Wait(r.ctx))
	r.ok(fast.Wait(r.ctx))
}

type onWrite func(line string)

func (f onWrite) Write(line []byte) (int, error) {
	f(string(line))
	return len(line), nil
}

// A full disk refuses a persistent message, and would take the non-persistent one behind it.
func TestLostRefusalIsNotTakenForAConfirmation(t *testing.T) {
	t.Parallel()
	var current atomic.Pointer[relay]
	fs, refused := &disk{FS: vfs.Default}, make(chan struct{})
	loseRefusal := sync.OnceFunc(func() { current.Load().dropReplies(); close(refused) })
	r := newRigWith(t, server.Config{FS: fs, Log: slog.New(slog.NewTextHandler(onWrite(func(line string) {
		if strings.Contains(line, "protocol=amqp") && strings.Contains(line, "nearly full") {
			loseRefusal()
		}
	}), &slog.HandlerOptions{Level: slog.LevelDebug}))})
	current.Store(r.relay)
	c := r.connect()

	r.relay.outage()
	r.setFull(fs, true)
	all := []*client.Confirmation{
		r.sendAsync(c, "q", text("a")), r.sendAsync(c, "q", client.Message{Body: "b", NonPersistent: true}), r.sendAsync(c, "q", text("c")),
	}
	r.relay.restore()
	r.until("the refusal", func() bool {
		select {
		case <-refused:
			return true
		default:
			return false
		}
	})
	r.setFull(fs, false)
	r.relay.cut()
	for _, sent := range all {
		r.ok(sent.Wait(r.ctx))
	}
	r.holds(c, "q", "a", "b", "c")
}

func TestStoredMessageIsConfirmedWhenResentToAFullDisk(t *testing.T) {
	t.Parallel()
	fs := &disk{FS: vfs.Default}
	r := newRigWith(t, server.Config{FS: fs})
	c := r.connect()
	r.ok(c.Send(r.ctx, "q", text("confirmed")))
	r.relay.dropReplies()
	stored := r.sendAsync(c, "q", text("stored"))
	r.untilReady(c, "q", 2)
	r.setFull(fs, true)
	r.relay.cut()
	r.ok(stored.Wait(r.ctx))
	r.fails(c.Send(r.ctx, "q", text("refused")), client.ErrRefused)
	r.holds(c, "q", "confirmed", "stored")
}
