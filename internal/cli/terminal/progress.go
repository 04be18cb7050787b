package terminal

import (
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dustin/go-humanize"
)

const (
	progressInterval = 250 * time.Millisecond
	clearLine        = "\r\x1b[K"
)

// Progress is a line that counts long work while it runs.
type Progress struct {
	count   atomic.Int64
	stop    chan struct{}
	drawing sync.WaitGroup
}

// StartProgress shows what is being done, and how far it has come, if out is a
// terminal. Short work shows nothing. total is 0 if it is unknown.
func StartProgress(out io.Writer, doing string, total int) *Progress {
	p := &Progress{stop: make(chan struct{})}
	if Is(out) {
		p.drawing.Go(func() { p.draw(out, doing, int64(total)) })
	}
	return p
}

func (p *Progress) draw(out io.Writer, doing string, total int64) {
	start, ticker := time.Now(), time.NewTicker(progressInterval)
	defer ticker.Stop()
	for drawn := false; ; drawn = true {
		select {
		case <-p.stop:
			if drawn {
				fmt.Fprint(out, clearLine)
			}
			return
		case <-ticker.C:
		}
		count := humanize.Comma(p.count.Load())
		if total > 0 {
			count += " of " + humanize.Comma(total)
		}
		fmt.Fprintf(out, "%s%s: %s (%v)", clearLine, doing, count, time.Since(start).Round(time.Second))
	}
}

// Set gives the count so far.
func (p *Progress) Set(count int) { p.count.Store(int64(count)) }

// Stop removes the line.
func (p *Progress) Stop() {
	close(p.stop)
	p.drawing.Wait()
}
