//go:build unix

package link

import (
	"net"
	"syscall"
)

// directWriter writes as much as a socket takes without waiting.
type directWriter struct {
	raw     syscall.RawConn
	attempt func(fd uintptr) bool
	data    []byte
	sent    int
}

// newDirectWriter returns nil for a connection that is not a plain socket.
func newDirectWriter(conn net.Conn) *directWriter {
	socket, ok := conn.(*net.TCPConn)
	if !ok {
		return nil
	}
	raw, err := socket.SyscallConn()
	if err != nil {
		return nil
	}
	w := &directWriter{raw: raw}
	w.attempt = func(fd uintptr) bool {
		w.sent, _ = syscall.Write(int(fd), w.data)
		return true
	}
	return w
}

// write returns how many bytes were taken. An error shows again in the blocking write that follows.
func (w *directWriter) write(data []byte) int {
	w.data, w.sent = data, 0
	if len(data) > 0 {
		_ = w.raw.Write(w.attempt)
	}
	w.data = nil
	return max(w.sent, 0)
}
