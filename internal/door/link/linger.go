package link

import (
	"io"
	"time"
)

// CloseWrite tells the client that nothing more will come, if the connection has a way to.
func (l *Link) CloseWrite() {
	if half, ok := l.conn.(interface{ CloseWrite() error }); ok {
		_ = half.CloseWrite() // it fails only if the client has gone
	}
}

// AwaitHangUp discards input until the client hangs up, for at most the time given.
// Closing a socket while input still arrives resets it, and loses what it has not yet sent.
func (l *Link) AwaitHangUp(limit time.Duration) {
	defer time.AfterFunc(limit, l.StopReading).Stop()
	_, _ = io.Copy(io.Discard, l.Reader) // any error is the end
}
