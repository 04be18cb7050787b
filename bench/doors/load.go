package main

import (
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"
	"time"
)

const (
	// stampSize is the digits of the number that starts each body.
	stampSize = 10
	// A batch is batchCount messages, or fewer if they would pass batchBytes.
	batchCount = 100
	batchBytes = 4 << 20
	// window is how many batches the sender may lead by, and the consumer fetch ahead.
	window = 10
)

// client is one connection, which either sends or consumes. It makes one write for each batch.
type client interface {
	// send returns once the broker has confirmed that the bodies are on disk.
	send(bodies [][]byte) error
	subscribe(prefetch int) error
	// receive hands the next count bodies to check, and then acknowledges them.
	receive(count int, check func(body []byte) error) error
}

type connect func(ctx context.Context, b *broker, name string) (client, error)

var doors = map[string]connect{
	baseline: connectOpenWire, "amqp": connectAMQP, "stomp": connectSTOMP, "websocket": connectWebSocket, "http": connectHTTP,
}

// series is a run of numbered bodies. Their letters are random, so that the store cannot compress them away.
type series struct {
	letters []byte
	size    int
	count   int
}

// lettersSpare is the room for each body to start at a different letter.
const lettersSpare = 1 << 20

func newSeries(size int) series {
	random := rand.New(rand.NewPCG(1, 2))
	letters := make([]byte, size+lettersSpare)
	for i := range letters {
		letters[i] = byte('a' + random.IntN(26))
	}
	return series{letters: letters, size: size}
}

func (s *series) next() (stamp [stampSize]byte, filler []byte) {
	for i, n := stampSize-1, s.count; i >= 0; i, n = i-1, n/10 {
		stamp[i] = byte('0' + n%10)
	}
	start := s.count * (s.size | 1) % lettersSpare
	s.count++
	return stamp, s.letters[start : start+s.size-stampSize]
}

func (s *series) appendNext(dst []byte) []byte {
	stamp, filler := s.next()
	return append(append(dst, stamp[:]...), filler...)
}

// check fails unless body is the next of the series, byte for byte.
func (s *series) check(body []byte) error {
	stamp, filler := s.next()
	if rest, ok := bytes.CutPrefix(body, stamp[:]); !ok || !bytes.Equal(rest, filler) {
		return fmt.Errorf("lost, repeated, reordered or changed: wanted message %d of %d bytes, and got %.20q of %d", s.count-1, s.size, body, len(body))
	}
	return nil
}

// timeDoor sends for the length of time given, and consumes on a second connection meanwhile.
func timeDoor(ctx context.Context, b *broker, door connect, size int, length time.Duration) (sample, error) {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	batch := make([][]byte, min(batchCount, max(batchBytes/size, 1)))
	sender, err := door(ctx, b, "sender")
	if err != nil {
		return sample{}, err
	}
	consumer, err := door(ctx, b, "consumer")
	if err == nil {
		err = consumer.subscribe(window * len(batch))
	}
	if err != nil {
		return sample{}, err
	}
	sent := newSeries(size)
	received := sent
	return b.measure(func() (int, error) {
		due := make(chan struct{}, window-1)
		go func() {
			defer close(due)
			for end := time.Now().Add(length); ctx.Err() == nil && (sent.count == 0 || time.Now().Before(end)); {
				due <- struct{}{}
				for i := range batch {
					batch[i] = sent.appendNext(batch[i][:0])
				}
				if err := sender.send(batch); err != nil {
					fail(fmt.Errorf("send: %w", err))
				}
			}
		}()
		for range due {
			if err := consumer.receive(len(batch), received.check); err != nil {
				fail(fmt.Errorf("receive: %w", err))
			}
		}
		if err := context.Cause(ctx); err != nil {
			return 0, err
		}
		return received.count, b.awaitEmpty(ctx)
	})
}
