package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/weirmq/weir/internal/broker"
	"github.com/weirmq/weir/internal/cli/apiclient"
	"github.com/weirmq/weir/internal/cli/textfile"
	"github.com/weirmq/weir/internal/door/api/schema"
)

// A batch is full at either bound.
const (
	batchLines = 2000
	batchBytes = 1 << 20
)

// lineBatch is a schema.Batch in the making, still open at its end.
type lineBatch struct {
	json []byte
	// numbers has the line that each message came from.
	numbers []int
}

func (b *lineBatch) isFull() bool { return len(b.numbers) >= batchLines || len(b.json) >= batchBytes }

// lineQueue gathers lines while the batch before them is being sent. So a lone line
// goes at once, a file goes in full batches, and only two batches exist.
type lineQueue struct {
	mu      sync.Mutex
	changed sync.Cond
	pending lineBatch
	// end is why no more lines will be added: io.EOF, or a failure.
	end error
}

func newLineQueue() *lineQueue {
	q := &lineQueue{}
	q.changed.L = &q.mu
	return q
}

// add waits for room, and reports whether the queue is still open.
func (q *lineQueue) add(number int, message []byte) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	for q.end == nil && (q.pending.isFull() || len(q.pending.numbers) > 0 && len(message) > batchBytes) {
		q.changed.Wait()
	}
	if q.end != nil {
		return false
	}
	before := ","
	if len(q.pending.numbers) == 0 {
		before = `{"messages":[`
		q.changed.Broadcast()
	}
	q.pending.json = append(append(q.pending.json, before...), message...)
	q.pending.numbers = append(q.pending.numbers, number)
	return true
}

func (q *lineQueue) close(reason error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.end == nil {
		q.end = reason
	}
	q.changed.Broadcast()
}

// take waits for lines and returns them all. After the last it returns the reason for the end.
func (q *lineQueue) take() (lineBatch, error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for len(q.pending.numbers) == 0 {
		if q.end != nil {
			return lineBatch{}, q.end
		}
		q.changed.Wait()
	}
	batch := q.pending
	// The transport may still be reading a batch after it has the answer, so none is reused.
	q.pending = lineBatch{json: make([]byte, 0, min(len(batch.json)*5/4, batchBytes*5/4))}
	q.changed.Broadcast()
	return batch, nil
}

// sendLines has one batch on its way at a time: a second could overtake it, or land after it had failed.
func (c *sendCommand) sendLines(ctx context.Context, s *session) error {
	in, name, err := c.source(s)
	if err != nil {
		return err
	}
	defer func() { _ = in.Close() }() // only read from
	queue := newLineQueue()
	defer queue.close(io.EOF)
	defer context.AfterFunc(ctx, func() { queue.close(ctx.Err()) })()
	// A read of standard input cannot be cancelled, so nobody waits for the reader.
	go func() { queue.close(c.readLines(in, name, queue)) }()

	progress := s.streamProgress("Sending", 0)
	defer progress.Stop()
	var done linesSent
	for {
		batch, err := queue.take()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return done.stopped(err)
		}
		var sent schema.SentBatch
		// A batch that has begun is seen to its end, so that its outcome is known.
		if err := s.api.Send(context.WithoutCancel(ctx), schema.Path(c.Destination)+"/batch", append(batch.json, "]}"...), &sent); err != nil {
			return done.failed(batch, name, err)
		}
		done = linesSent{done.count + len(batch.numbers), batch.numbers[len(batch.numbers)-1]}
		progress.Set(done.count)
		if err := printIDs(s, sent.IDs); err != nil {
			return done.stopped(err)
		}
	}
}

// readLines fills the queue, and returns why it stopped.
func (c *sendCommand) readLines(in io.Reader, name string, queue *lineQueue) error {
	headers := c.headers()
	headers.ReplyTo = c.ReplyTo
	opening, err := json.Marshal(headers)
	if err != nil {
		return err
	}
	// Every message is the same object, with its own body as the last field.
	if opening = opening[:len(opening)-1]; len(opening) > 1 {
		opening = append(opening, ',')
	}
	message := append(opening, `"body":`...) //nolint:gocritic // opening is not used again
	bodyStart := len(message)
	for lines := textfile.NewLines(c.decode(in), broker.MaxMessageSize); ; {
		line, err := lines.Next()
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		if message, err = c.appendBody(message[:bodyStart], line); err != nil {
			return fmt.Errorf("%s, line %d: %w", name, lines.Number, err)
		}
		if message = append(message, '}'); !queue.add(lines.Number, message) {
			return io.EOF
		}
	}
}

func printIDs(s *session, ids []string) error {
	before, after := "", "\n"
	if s.json {
		before, after = `{"id":"`, "\"}\n"
	}
	text := make([]byte, 0, 24*len(ids))
	for _, id := range ids {
		text = append(append(append(text, before...), id...), after...)
	}
	_, err := s.out.Write(text)
	return err
}

// linesSent is how far the input is known to have been sent.
type linesSent struct{ count, lastLine int }

func (l linesSent) String() string {
	if l.count == 0 {
		return "nothing"
	}
	return fmt.Sprintf("%s (%s)", lineRange(1, l.lastLine), counted(l.count, "message"))
}

func lineRange(first, last int) string {
	if first == last {
		return fmt.Sprintf("line %d", first)
	}
	return fmt.Sprintf("lines %d to %d", first, last)
}

func (l linesSent) stopped(cause error) error {
	return fmt.Errorf("%w\nSent: %v. Not sent: line %d and on", cause, l, l.lastLine+1)
}

func (l linesSent) failed(batch lineBatch, name string, cause error) error {
	if errors.Is(cause, apiclient.ErrOutcomeUnknown) {
		last := batch.numbers[len(batch.numbers)-1]
		return fmt.Errorf("%w\nSent: %v. Unknown, but all or none: %s. Not sent: line %d and on", cause, l, lineRange(l.lastLine+1, last), last+1)
	}
	if refusal, ok := errors.AsType[*apiclient.Refusal](cause); ok && len(refusal.Errors) > 0 {
		var index uint
		if _, err := fmt.Sscanf(refusal.Errors[0].Location, "body.messages[%d]", &index); err == nil && index < uint(len(batch.numbers)) {
			cause = fmt.Errorf("%s, line %d: %s", name, batch.numbers[index], refusal.Errors[0].Message)
		}
	}
	return l.stopped(cause)
}
