package proxy

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/linkharbor/linkharbor"
	"github.com/linkharbor/linkharbor/internal/wire"
)

const (
	// keptMinutes is how many minutes with traffic are kept for the page.
	keptMinutes = 180

	// noticeableWait is the shortest wait for which a call counts as having waited.
	noticeableWait = time.Second
)

// minuteLog logs one line for each of the server's minutes in which the proxy had traffic, and keeps the
// latest of those minutes. It is safe for concurrent use.
type minuteLog struct {
	logger *slog.Logger

	mu sync.Mutex

	// open is the minute that has yet to be logged, and timer logs it at its end. Both are nil
	// while there is no traffic.
	open  *minute
	timer *time.Timer

	// lastEnd is the end of the latest logged minute in which a reply had rate-limit headers.
	lastEnd time.Time

	// past holds the minutes that have been logged, oldest first.
	past []minute

	// written is closed when the latest line has been written. It is nil before the first.
	written chan struct{}
}

// minute is what one line says, and one column of the page.
type minute struct {
	// end is when the server's minute ends. It is a guess until a reply has told.
	end time.Time

	calls       int
	waited      int
	notSent     int
	unknown     int
	longestWait time.Duration

	// failures counts the requests to the service that got a 5xx or no answer.
	failures int

	// limit is 0 until a reply has had rate-limit headers. used counts the whole workspace's requests,
	// and own those of the proxy.
	limit int
	used  int
	own   int

	daily   *linkharbor.DailyQuota
	credits *linkharbor.Credits
}

// noteCall counts a call that has ended.
func (l *minuteLog) noteCall(waited time.Duration, wasNotSent bool) {
	l.update(time.Time{}, func(m *minute) {
		m.calls++
		m.longestWait = max(m.longestWait, waited)

		if wasNotSent {
			m.notSent++
		} else if waited >= noticeableWait {
			m.waited++
		}
	})
}

// uncountRefusal forgets a call that was not sent, since its caller has asked again.
func (l *minuteLog) uncountRefusal() {
	l.update(time.Time{}, func(m *minute) {
		if m.notSent > 0 {
			m.notSent--
			m.calls--
		}
	})
}

// noteUnknown counts a write that may have landed.
func (l *minuteLog) noteUnknown() {
	l.update(time.Time{}, func(m *minute) { m.unknown++ })
}

// noteExchange is the client's hook for each token exchange. In an outage it may send nothing else.
func (l *minuteLog) noteExchange(exchange linkharbor.Exchange) {
	if isServiceFailure(exchange.StatusCode) {
		l.update(time.Time{}, func(m *minute) { m.failures++ })
	}
}

// isServiceFailure reports whether a request got a 5xx, or no answer, for which status is 0.
func isServiceFailure(status int) bool {
	return status == 0 || status >= http.StatusInternalServerError
}

// noteAttempt is the client's hook for each request.
func (l *minuteLog) noteAttempt(attempt linkharbor.Attempt) {
	rate := attempt.Quota.Rate
	isOfWorkspace := rate != nil && (rate.Bucket == "user" || rate.Bucket == "")
	wasRefused := attempt.StatusCode == http.StatusTooManyRequests

	// A reply that comes after the end of its minute says nothing about the present one.
	isCurrent := isOfWorkspace && rate.ResetAt.After(time.Now())

	// After a 429, ResetAt is the end of the wait that it ordered, which need not be the minute's.
	var reportedEnd time.Time
	if isCurrent && !wasRefused {
		reportedEnd = rate.ResetAt
	}

	l.update(reportedEnd, func(m *minute) {
		m.noteAccount(attempt.Quota)
		if isServiceFailure(attempt.StatusCode) {
			m.failures++
		}
		if !isCurrent {
			return
		}

		// Replies overtake each other, so the highest count is the latest.
		m.limit = rate.Limit
		m.used = max(m.used, rate.Limit-rate.Remaining)
		if !wasRefused && !isFree(attempt) {
			m.own++
		}
	})
}

// isFree reports whether the service leaves an attempt out of its count.
func isFree(attempt linkharbor.Attempt) bool {
	var reply *linkharbor.APIError
	return errors.As(attempt.Err, &reply) && wire.IsFree(reply.StatusCode, reply.Code)
}

// update applies change to the present minute. reportedEnd is when that ends according to a reply, and
// is zero if the change comes with no such news.
func (l *minuteLog) update(reportedEnd time.Time, change func(*minute)) {
	l.mu.Lock()
	defer l.mu.Unlock()

	// The open minute is over when its time is up, or when a reply shows that the server has begun the
	// next. That can only be told if its own end came from a reply too.
	now := time.Now()
	if m := l.open; m != nil {
		serverHasMovedOn := m.limit > 0 && isLaterMinute(reportedEnd, m.end)
		if serverHasMovedOn || !now.Before(m.end) {
			l.logOpen()
		}
	}

	if l.open == nil {
		l.open = &minute{end: l.guessEnd(now)}
		l.timer = time.AfterFunc(l.open.end.Sub(now), l.logIfEnded)
	}

	// A reply knows better than the guess, unless it is about a minute that has been logged already. That
	// minute would get two lines.
	if isLaterMinute(reportedEnd, l.lastEnd) {
		l.open.end = reportedEnd
		l.timer.Reset(reportedEnd.Sub(now))
	}
	change(l.open)
}

// isLaterMinute reports whether end is that of a later minute than other, and not a new estimate of the
// same one: the client's estimates move a little. A zero end never is.
func isLaterMinute(end, other time.Time) bool {
	return end.Sub(other) > time.Minute/2
}

// guessEnd returns when the minute of now ends, going by the last one, or else by the local clock.
func (l *minuteLog) guessEnd(now time.Time) time.Time {
	began := now.Truncate(time.Minute)
	if !l.lastEnd.IsZero() {
		began = l.lastEnd.Add(now.Sub(l.lastEnd).Truncate(time.Minute))
	}
	return began.Add(time.Minute)
}

func (l *minuteLog) logIfEnded() {
	l.mu.Lock()
	defer l.mu.Unlock()

	if l.open == nil {
		return
	}

	// A timer does not follow a local clock that has been set back.
	if left := time.Until(l.open.end); left > 0 {
		l.timer.Reset(left)
		return
	}
	l.logOpen()
}

// close logs the minute that is under way, if it has had traffic, and returns when all lines are written.
func (l *minuteLog) close() {
	l.mu.Lock()
	if l.open != nil {
		l.logOpen()
	}
	written := l.written
	l.mu.Unlock()

	if written != nil {
		<-written
	}
}

// recent returns the minutes that are kept, oldest first, and when the present one ends.
func (l *minuteLog) recent() (minutes []minute, presentEnd time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()

	minutes = slices.Clone(l.past)
	if l.open == nil {
		return minutes, l.guessEnd(time.Now())
	}
	return append(minutes, *l.open), l.open.end
}

// logOpen logs the open minute, and moves it to the past ones. l.mu must be held.
func (l *minuteLog) logOpen() {
	l.writeLine(l.open.attrs())

	if len(l.past) == keptMinutes {
		l.past = slices.Delete(l.past, 0, 1)
	}
	l.past = append(l.past, *l.open)

	if l.open.limit > 0 {
		l.lastEnd = l.open.end
	}
	l.timer.Stop()
	l.open = nil
	l.timer = nil
}

// writeLine logs a line in the background, after the earlier ones. Every call takes l.mu, so a log that
// stalled under that lock would stop them all. l.mu must be held.
func (l *minuteLog) writeLine(attrs []slog.Attr) {
	previous := l.written
	written := make(chan struct{})
	l.written = written

	go func() {
		defer close(written)

		if previous != nil {
			<-previous
		}
		l.logger.LogAttrs(context.Background(), slog.LevelInfo, "minute", attrs...)
	}()
}

func (m *minute) noteAccount(quota linkharbor.QuotaSnapshot) {
	if quota.Daily != nil {
		m.daily = quota.Daily
	}
	if quota.Credits != nil {
		m.credits = quota.Credits
	}
}

// attrs leaves out the quotas that no reply has shown, so that none shows as zero.
func (m *minute) attrs() []slog.Attr {
	var attrs []slog.Attr

	// A request at the very end of a minute may have been counted in the next, so own can be too high.
	if m.limit > 0 {
		attrs = append(attrs, slog.Int("used", m.used), slog.Int("limit", m.limit), slog.Int("by_proxy", min(m.own, m.used)))
	}

	attrs = append(attrs,
		slog.Int("calls", m.calls),
		slog.Int("not_sent", m.notSent),
		slog.Duration("longest_wait", m.longestWait.Round(time.Millisecond)),
	)

	account := linkharbor.QuotaSnapshot{Daily: m.daily, Credits: m.credits}
	return append(attrs, account.LogValue().Group()...)
}
