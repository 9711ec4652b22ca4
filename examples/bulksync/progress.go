package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/linkharbor/linkharbor"
)

// progress redraws one line on a terminal, and prints a line a second elsewhere.
type progress struct {
	out      io.Writer
	terminal bool
	total    int
	start    time.Time

	done, rateLimited, exchanges atomic.Int64

	mu          sync.Mutex
	shownAt     time.Time
	repliesSeen int // since shownAt
}

func (p *progress) hooks() linkharbor.Hooks {
	return linkharbor.Hooks{
		Exchange: func(context.Context, linkharbor.Exchange) { p.exchanges.Add(1) },
		Attempt: func(_ context.Context, a linkharbor.Attempt) {
			if a.StatusCode == http.StatusTooManyRequests {
				p.rateLimited.Add(1)
			}
		},
	}
}

func (p *progress) show(q linkharbor.QuotaSnapshot) {
	every, format := time.Second, "%s\n"
	if p.terminal {
		every, format = 250*time.Millisecond, "\r%s\x1b[K"
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.shownAt.IsZero() {
		p.shownAt = p.start
	}
	p.repliesSeen++
	elapsed := time.Since(p.shownAt)
	if q.Rate == nil || elapsed < every && q.Rate.Remaining > 0 {
		return
	}
	p.printf(format, fmt.Sprintf("done %d/%d  remaining %d/%d  pace %.1f calls/s",
		p.done.Load(), p.total, q.Rate.Remaining, q.Rate.Limit, float64(p.repliesSeen)/elapsed.Seconds()))
	p.shownAt, p.repliesSeen = time.Now(), 0
}

func (p *progress) summarize() {
	if p.terminal {
		p.printf("\r\x1b[K")
	}
	p.printf("calls: %d of %d  time: %.1fs  429s: %d  token exchanges: %d\n",
		p.done.Load(), p.total, time.Since(p.start).Seconds(), p.rateLimited.Load(), p.exchanges.Load())
}

func (p *progress) printf(format string, args ...any) {
	_, _ = fmt.Fprintf(p.out, format, args...) // a closed output must not stop the sync
}
