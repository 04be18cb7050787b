package weirtest

import (
	"bufio"
	"encoding/json"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

const (
	anyPort = "127.0.0.1:0"
	// patience bounds a start or a stop, so that a hung broker fails its test instead of the run.
	patience = time.Minute
)

// Server is a `weir serve` process on loopback. Its log goes to the test's output.
// Use it from the test's goroutine only.
type Server struct {
	// Addr is the host:port for messaging clients, and HTTP that of the API.
	Addr, HTTP string
	// Data is the data directory, which outlives restarts.
	Data string

	t     testing.TB
	flags []string
	cmd   *exec.Cmd // nil while stopped
}

// Start runs a broker on free ports with an empty data directory and any further flags, and returns
// once it is ready. A broker still running when the test ends must stop cleanly.
func Start(t testing.TB, flags ...string) *Server {
	t.Helper()
	s := &Server{Addr: anyPort, HTTP: anyPort, Data: t.TempDir(), t: t, flags: flags}
	t.Cleanup(s.Stop)
	s.Restart()
	return s
}

// Restart starts the broker again on the same ports and data, stopping it first if it still runs.
func (s *Server) Restart() {
	s.t.Helper()
	s.Stop()
	args := append([]string{"serve", "--data", s.Data, "--listen", s.Addr, "--http", s.HTTP}, s.flags...)
	cmd := exec.Command(Binary(s.t), args...)
	cmd.Env = Environ()
	cmd.Stderr = s.t.Output()
	stdout, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		s.t.Fatalf("start weir: %v", err)
	}
	s.cmd = cmd

	defer s.killIfHung().Stop()
	var ready struct {
		Listen []string `json:"listen"`
		HTTP   string   `json:"http"`
	}
	line, err := bufio.NewReader(stdout).ReadBytes('\n')
	if err == nil {
		err = json.Unmarshal(line, &ready)
	}
	if err != nil || len(ready.Listen) == 0 {
		s.t.Fatalf("weir printed %q instead of a ready line (error: %v; exit: %v)", line, err, s.end(syscall.SIGKILL))
	}
	s.Addr, s.HTTP = ready.Listen[0], ready.HTTP
}

// Stop sends SIGTERM and fails the test unless the broker exits with status 0.
// It does nothing after Stop or Kill.
func (s *Server) Stop() {
	s.t.Helper()
	if s.cmd == nil {
		return
	}
	if err := s.end(syscall.SIGTERM); err != nil {
		s.t.Errorf("weir did not stop cleanly: %v", err)
	}
}

// Kill ends the broker with SIGKILL, and fails the test if it had already ended.
func (s *Server) Kill() {
	s.t.Helper()
	cmd := s.cmd
	if cmd == nil {
		s.t.Fatal("weir is not running")
		return
	}
	if err := s.end(syscall.SIGKILL); cmd.ProcessState.Exited() {
		s.t.Errorf("weir had exited before it was killed: %v", err)
	}
}

// end signals the process and returns how it ended.
func (s *Server) end(signal os.Signal) error {
	defer s.killIfHung().Stop()
	cmd := s.cmd
	s.cmd = nil
	_ = cmd.Process.Signal(signal) // If it is gone already, Wait says how.
	return cmd.Wait()
}

func (s *Server) killIfHung() *time.Timer {
	process := s.cmd.Process
	return time.AfterFunc(patience, func() { _ = process.Kill() })
}

// Environ is the environment without the WEIR_* variables, which would configure the broker under test.
func Environ() []string {
	return slices.DeleteFunc(os.Environ(), func(entry string) bool { return strings.HasPrefix(entry, "WEIR_") })
}
