//go:build !unix

package link

import "net"

// directWriter is never made here, where a write may always wait.
type directWriter struct{}

func newDirectWriter(net.Conn) *directWriter { return nil }

func (*directWriter) write([]byte) int { return 0 }
