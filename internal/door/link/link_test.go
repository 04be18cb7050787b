package link_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"log/slog"
	"net"
	"os"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/weirmq/weir/internal/door/link"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func linked(t *testing.T, ours, theirs net.Conn) (*link.Link, net.Conn) {
	l := link.New(ours, slog.New(slog.DiscardHandler))
	t.Cleanup(func() {
		l.Close()
		_ = theirs.Close() // some tests have
	})
	return l, theirs
}

func overSocket(t *testing.T) (*link.Link, net.Conn) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	theirs, err := net.Dial("tcp", listener.Addr().String())
	must(t, err)
	ours, err := listener.Accept()
	must(t, errors.Join(err, listener.Close(), theirs.SetDeadline(time.Now().Add(time.Minute))))
	return linked(t, ours, theirs)
}

// overPipe runs a test on a connection that has no buffer, under a clock that is not real.
func overPipe(t *testing.T, test func(t *testing.T, l *link.Link, client net.Conn)) {
	synctest.Test(t, func(t *testing.T) {
		ours, theirs := net.Pipe()
		l, client := linked(t, ours, theirs)
		test(t, l, client)
	})
}

func outboxOf(l *link.Link, written func(int)) *link.Outbox[[]byte] {
	return link.NewOutbox(l, func(dst []byte, item *[]byte) []byte { return append(dst, *item...) }, 1, written)
}

func TestOutboxKeepsOrderThroughFullSockets(t *testing.T) {
	const pushers, each, size = 4, 500, 4096
	l, client := overSocket(t)
	var written atomic.Int64
	out := outboxOf(l, func(size int) { written.Add(int64(size)) })
	var pushing sync.WaitGroup
	for pusher := range pushers {
		pushing.Go(func() {
			for n := range each {
				out.Push(bytes.Repeat([]byte{byte(pusher), 0, byte(n >> 8), byte(n)}, size/4), size)
				out.Flush()
			}
		})
	}
	pushing.Wait() // nobody has read yet, and nobody was held up
	var next [pushers]uint16
	item := make([]byte, size)
	for range pushers * each {
		_, err := io.ReadFull(client, item)
		must(t, err)
		if !bytes.Equal(item, bytes.Repeat(item[:4], size/4)) || binary.BigEndian.Uint16(item[2:]) != next[item[0]] {
			t.Fatalf("got an item that begins %v, after %v", item[:4], next)
		}
		next[item[0]]++
	}
	out.Push([]byte("last words"), 0)
	out.Close()
	out.Push([]byte("too late"), 0)
	out.Flush()
	rest, err := io.ReadAll(client)
	must(t, err)
	<-out.Finished()
	if string(rest) != "last words" || written.Load() != pushers*each*size {
		t.Fatalf("the end was %q, and %d bytes were reported", rest, written.Load())
	}
}

func TestClientThatNeverReadsStopsItsReaderAndIsDropped(t *testing.T) {
	overPipe(t, func(t *testing.T, l *link.Link, _ net.Conn) {
		out, item := outboxOf(l, func(int) {}), []byte("x")
		push := func(count int) {
			for range count {
				out.Push(item, 0)
			}
			out.Flush()
			synctest.Wait()
		}
		push(1)
		push(20_000)
		var resumed atomic.Bool
		go func() {
			out.AwaitRoom()
			resumed.Store(true)
		}()
		if synctest.Wait(); resumed.Load() {
			t.Fatal("the reader went on")
		}
		push(300_000)
		<-out.Finished()
		if !resumed.Load() {
			t.Fatal("the reader still waits")
		}
	})
}

func TestCloseDoesNotWaitForEverForAClient(t *testing.T) {
	overPipe(t, func(_ *testing.T, l *link.Link, _ net.Conn) {
		out := outboxOf(l, func(int) {})
		out.Push([]byte("unread"), 0)
		out.Close()
		out.Flush()
		<-out.Finished() // else the bubble reports a deadlock
	})
}

func TestFalseLengthCostsNoMemory(t *testing.T) {
	l, client := overSocket(t)
	_, err := client.Write([]byte("short"))
	must(t, errors.Join(err, client.Close()))
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	_, err = l.Next(1 << 30)
	runtime.ReadMemStats(&after)
	if taken := after.TotalAlloc - before.TotalAlloc; !link.IsHangUp(err) || taken > 4<<20 {
		t.Fatalf("got %v, having allocated %d bytes", err, taken)
	}
}

func TestHandshakeHasATimeLimit(t *testing.T) {
	overPipe(t, func(t *testing.T, l *link.Link, _ net.Conn) {
		if _, err := l.Next(1); !errors.Is(err, os.ErrDeadlineExceeded) || link.IsHangUp(err) {
			t.Fatalf("got %v", err)
		}
	})
}

func TestKeepAliveCountsSilenceOnlyWhileReading(t *testing.T) {
	overPipe(t, func(t *testing.T, l *link.Link, client net.Conn) {
		var beats atomic.Int64
		l.Established()
		l.KeepAlive(10*time.Second, 30*time.Second, func() { beats.Add(1) })
		time.Sleep(time.Hour) // as when the broker holds a sender back
		go func() { _, _ = client.Write([]byte("x")) }()
		_, err := l.Next(1)
		must(t, err)
		if _, err = l.Next(1); !errors.Is(err, link.ErrSilent) || beats.Load() < 360 {
			t.Fatalf("got %v after %d beats", err, beats.Load())
		}
	})
}
