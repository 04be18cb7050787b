package amqp_test

import (
	"context"
	"errors"
	"reflect"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/Azure/go-amqp"
	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/weirmq/weir/internal/broker"
	"github.com/weirmq/weir/internal/message"
	"github.com/weirmq/weir/internal/server"
)

// patience bounds a test, so that a frame that never comes fails it.
const patience = time.Minute

// rig is a broker in this process, on a disk whose syncs a test can count, hold and fail.
type rig struct {
	testing.TB
	ctx    context.Context
	server *server.Server
	// core sends what no AMQP client can, and looks on.
	core *broker.Session

	disk   *vfs.MemFS
	syncs  atomic.Int64
	gate   sync.RWMutex
	broken atomic.Bool
}

func start(t testing.TB) *rig { return startOn(t, vfs.NewCrashableMem()) }

func startOn(t testing.TB, disk *vfs.MemFS) *rig {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	t.Cleanup(cancel)
	r := &rig{TB: t, ctx: ctx, disk: disk}
	r.serve(server.Config{Data: "data", Memory: 64 << 20, FS: roomy{errorfs.Wrap(disk, errorfs.InjectorFunc(r.watch))}})
	return r
}

// roomy gives a disk in memory a size.
type roomy struct{ vfs.FS }

func (roomy) GetDiskUsage(string) (vfs.DiskUsage, error) {
	return vfs.DiskUsage{AvailBytes: 1 << 40, TotalBytes: 1 << 40}, nil
}

func (r *rig) serve(config server.Config) {
	config.Listen, config.HTTP = []string{"127.0.0.1:0"}, "127.0.0.1:0"
	r.server = must(server.Start(config))
	stop := sync.OnceValue(r.server.Close)
	r.Cleanup(func() {
		if err := stop(); err != nil && !r.broken.Load() {
			r.Error(err)
		}
	})
	r.core = must(r.server.Broker.Connect(broker.Identity{}, nil))
}

func (r *rig) watch(op errorfs.Op) error {
	if strings.HasSuffix(op.Path, ".log") && (op.Kind == errorfs.OpFileSync || op.Kind == errorfs.OpFileSyncData) {
		r.syncs.Add(1)
		r.gate.RLock()
		defer r.gate.RUnlock()
		if r.broken.Load() {
			return errorfs.ErrInjected
		}
	}
	return nil
}

// holdSyncs makes the disk hang until the function returned is called.
func (r *rig) holdSyncs() (release func()) {
	r.gate.Lock()
	release = sync.OnceFunc(r.gate.Unlock)
	r.Cleanup(release)
	return release
}

// afterPowerCut starts another broker on what has been synced.
func (r *rig) afterPowerCut() *rig { return startOn(r.TB, r.disk.CrashClone(vfs.CrashCloneCfg{})) }

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func (r *rig) equal(got, want any) {
	r.Helper()
	if !reflect.DeepEqual(got, want) {
		r.Fatalf("got %#v, want %#v", got, want)
	}
}

func (r *rig) refused(err error, condition amqp.ErrCond, text string) {
	r.Helper()
	var told *amqp.Error
	if !errors.As(err, &told) || told.Condition != condition || !strings.Contains(told.Description, text) {
		r.Fatalf("got %v, want %s with %q", err, condition, text)
	}
}

// client is a go-amqp connection with one session.
type client struct {
	*rig
	conn    *amqp.Conn
	session *amqp.Session
}

func (r *rig) dial(options *amqp.ConnOptions) (*amqp.Conn, error) {
	return amqp.Dial(r.ctx, "amqp://"+r.server.Listen[0], options)
}

func (r *rig) connect(options *amqp.ConnOptions) client {
	conn := must(r.dial(options))
	r.Cleanup(func() { _ = conn.Close() })
	return client{r, conn, must(conn.NewSession(r.ctx, nil))}
}

func (c client) sender(address string) *amqp.Sender {
	return must(c.session.NewSender(c.ctx, address, nil))
}

func (c client) receiver(address string, options *amqp.ReceiverOptions) *amqp.Receiver {
	return must(c.session.NewReceiver(c.ctx, address, options))
}

func text(body string) *amqp.Message {
	return &amqp.Message{Header: &amqp.MessageHeader{Durable: true, Priority: 4}, Value: body}
}

func numbered(count int) (bodies []string) {
	for i := range count {
		bodies = append(bodies, "m"+strconv.Itoa(i))
	}
	return bodies
}

func (c client) send(address string, bodies ...string) {
	sender := c.sender(address)
	for _, body := range bodies {
		check(sender.Send(c.ctx, text(body), nil))
	}
	check(sender.Close(c.ctx))
}

// gets receives these bodies next, and leaves them unsettled.
func (r *rig) gets(from *amqp.Receiver, bodies ...string) (last *amqp.Message) {
	r.Helper()
	for _, body := range bodies {
		last = must(from.Receive(r.ctx, nil))
		r.equal(last.Value, body)
	}
	return last
}

// holds checks all that a queue has ready, and consumes it.
func (r *rig) holds(queue string, bodies ...string) {
	r.Helper()
	p := r.open(nil).begin(wide)
	p.attachReceiver(0, queue, presettled)
	r.equal(p.drain(0, uint32(len(bodies)+10)), bodies)
	p.close()
}

func (r *rig) backlog(queue string) broker.Backlog {
	return must(r.core.Stats(message.Destination{Kind: message.Queue, Name: queue})).Backlog
}

func (r *rig) eventually(what string, happened func() bool) {
	r.Helper()
	for !happened() {
		if r.ctx.Err() != nil {
			r.Fatal("gave up waiting until", what)
		}
		time.Sleep(time.Millisecond)
	}
}
