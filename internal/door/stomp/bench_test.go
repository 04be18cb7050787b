package stomp

import (
	"bytes"
	"strings"
	"testing"

	wire "github.com/weirmq/weir/internal/codec/stomp"
)

// BenchmarkPersistent sends 1 KiB messages in batches of 100, and receives them. The client's share is included.
func BenchmarkPersistent(b *testing.B) {
	for _, mode := range []string{"auto", "client"} {
		b.Run(mode, func(b *testing.B) {
			r := newRig(b)
			sender, receiver := r.connect(), r.connect().subscribe("q", "ack:"+mode)
			batch := bytes.Repeat(sender.encode(wire.Send, strings.Repeat("x", 1024), "destination:q", "persistent:true", "region:eu"), 100)
			b.ReportAllocs()
			b.ResetTimer()
			for sent := 0; sent < b.N; sent += 100 {
				must(sender.conn.Write(batch))
				for range 99 {
					must(receiver.reader.Read())
				}
				if last := receiver.message(); mode == "client" {
					receiver.put(wire.Ack, receiver.naming(last)...)
				}
			}
		})
	}
}
