package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"syscall"
	"time"

	"github.com/prometheus/procfs"

	"github.com/weirmq/weir/test/weirtest"
)

const queue = "bench"

// broker is a `weir serve` on loopback. It is killed when its context ends, which frees any client that waits for it.
type broker struct {
	Listen []string `json:"listen"`
	HTTP   string   `json:"http"`

	binary, dir string
	cmd         *exec.Cmd
}

func startBroker(ctx context.Context, binary string) (*broker, error) {
	dir, err := os.MkdirTemp("", "weir-doors-")
	if err != nil {
		return nil, err
	}
	b := &broker{binary: binary, dir: dir}
	b.cmd = b.command(ctx, "serve", "--data", dir+"/data", "--listen", "127.0.0.1:0", "--http", "127.0.0.1:0", "--log-level", "warn")
	stdout, err := b.cmd.StdoutPipe()
	if err == nil {
		err = b.cmd.Start()
	}
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(dir))
	}
	if err := json.NewDecoder(stdout).Decode(b); err != nil {
		return nil, errors.Join(fmt.Errorf("read weir's ready line: %w", err), b.stop())
	}
	return b, nil
}

func (b *broker) command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, b.binary, args...)
	cmd.Env, cmd.Stderr = weirtest.Environ(), os.Stderr
	return cmd
}

func (b *broker) stop() error {
	_ = b.cmd.Process.Signal(syscall.SIGTERM) // If it is gone already, Wait says how.
	return errors.Join(b.cmd.Wait(), os.RemoveAll(b.dir))
}

// dial returns a connection that closes with ctx.
func (b *broker) dial(ctx context.Context) (net.Conn, error) {
	conn, err := net.Dial("tcp", b.Listen[0])
	if err == nil {
		context.AfterFunc(ctx, func() { _ = conn.Close() })
	}
	return conn, err
}

// cpu returns the seconds of user and system time used so far.
func (b *broker) cpu() (float64, error) {
	process, err := procfs.NewProc(b.cmd.Process.Pid)
	if err != nil {
		return 0, err
	}
	stat, err := process.Stat()
	return stat.CPUTime(), err
}

// measure times work, which returns how many messages it moved.
func (b *broker) measure(work func() (int, error)) (sample, error) {
	before, err := b.cpu()
	if err != nil {
		return sample{}, err
	}
	start := time.Now()
	count, err := work()
	elapsed := time.Since(start)
	if err != nil {
		return sample{}, err
	}
	after, err := b.cpu()
	return sample{rate: float64(count) / elapsed.Seconds(), cpu: (after - before) * 1e6 / float64(count)}, err
}

// awaitEmpty waits until the queue holds nothing: every acknowledgement took effect, and no copy is left over.
func (b *broker) awaitEmpty(ctx context.Context) error {
	var left struct {
		Ready    int `json:"ready"`
		InFlight int `json:"in_flight"`
	}
	api := newHTTPClient(ctx, b)
	for {
		err := api.call("GET", queuePath, nil)
		if err == nil {
			err = json.Unmarshal(api.answer.Bytes(), &left)
		}
		if err != nil {
			return fmt.Errorf("waiting for the queue to empty, with %+v left: %w", left, err)
		}
		if left.Ready+left.InFlight == 0 {
			return nil
		}
		time.Sleep(5 * time.Millisecond)
	}
}
