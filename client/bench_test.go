package client_test

import (
	"context"
	"crypto/rand"
	"testing"

	"github.com/weirmq/weir/client"
	"github.com/weirmq/weir/test/weirtest"
)

// BenchmarkMessages times one goroutine's persistent messages, against a broker in another process.
func BenchmarkMessages(b *testing.B) {
	for _, size := range []struct {
		name  string
		bytes int
	}{{"100B", 100}, {"1KiB", 1 << 10}, {"1MiB", 1 << 20}} {
		body := make([]byte, size.bytes)
		rand.Read(body)
		run := func(name string, work func(b *testing.B, r *rig, c *client.Client)) {
			b.Run(name+"/"+size.name, func(b *testing.B) {
				s := weirtest.Start(b)
				r := rigFor(b, s.Addr, s.HTTP)
				c := r.connectDirectly()
				b.SetBytes(int64(size.bytes))
				b.ReportAllocs()
				b.ResetTimer()
				work(b, r, c)
				b.StopTimer()
				b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "msg/s")
			})
		}
		pipeline := func(b *testing.B, r *rig, c *client.Client) {
			all := make([]*client.Confirmation, b.N)
			for i := range all {
				all[i] = r.sendAsync(c, "q", client.Message{Body: body})
			}
			for _, sent := range all {
				r.ok(sent.Wait(r.ctx))
			}
		}
		run("Send", func(b *testing.B, r *rig, c *client.Client) {
			for range b.N {
				r.ok(c.Send(r.ctx, "q", client.Message{Body: body}))
			}
		})
		run("SendAsync", pipeline)
		run("Listen", func(b *testing.B, r *rig, c *client.Client) {
			pipeline(b, r, c)
			b.ResetTimer()
			left, drained := b.N, newInbox()
			l, err := c.Listen(r.ctx, "q", func(_ context.Context, d *client.Delivery) error {
				if left--; left == 0 {
					drained <- d
				}
				return nil
			}, nil)
			r.ok(err)
			r.next(drained)
			r.ok(l.Close(r.ctx))
		})
	}
}
