package amqp_test

import (
	"fmt"
	"testing"

	"github.com/Azure/go-amqp"

	wire "github.com/weirmq/weir/internal/codec/amqp"
	"github.com/weirmq/weir/internal/server"
)

// BenchmarkPersistent sends, receives and accepts each message, in batches, on a real disk.
func BenchmarkPersistent(b *testing.B) {
	for _, size := range []int{100, 1 << 10, 1 << 20} {
		b.Run(fmt.Sprint(size, "B"), func(b *testing.B) {
			r := &rig{TB: b, ctx: b.Context()}
			r.serve(server.Config{Data: b.TempDir()})
			p := r.open(nil).begin(wide)
			p.attachSender(0, "q")
			p.attachReceiver(1, "q")
			p.credit(1, wide, false)
			m := amqp.NewMessage(make([]byte, size))
			m.Header, m.Properties = text("").Header, &amqp.MessageProperties{MessageID: "ID:producer-1:1:1:1-1", To: new("queue://q")}
			payload, batch := must(m.MarshalBinary()), min(256, 4<<20/size)
			var frames []byte
			var transfer wire.Transfer
			b.ReportAllocs()
			b.ResetTimer()
			for done := 0; done < b.N; {
				first := done
				for frames = frames[:0]; int(p.sent) < min(first+batch, b.N); {
					frames = p.appendDelivery(frames, &transfer, payload)
				}
				must(p.conn.Write(frames))
				for done < int(p.sent) {
					if t, ok := must(p.frames.Read()).Body.(*wire.Transfer); ok && !t.More {
						done++
					}
				}
				p.settle(uint32(first), uint32(done-1), &wire.Accepted{})
			}
		})
	}
}
