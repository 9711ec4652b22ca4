// Package retry says whether and when an attempt is repeated, and runs the loop.
package retry

import (
	"net/http"
	"time"
)

// Class says which rule an outcome falls under. Each has its own count.
type Class int

// The classes.
const (
	Final Class = iota // a success too
	Throttled
	Unauthorized
	Transient
	Stale // a kept connection had died
	classCount
)

// Counts holds a number for each Class.
type Counts [classCount]int

// Outcome is what the rule needs to know of an attempt.
type Outcome struct {
	Class      Class
	Sent       bool
	MayHaveRun bool          // the server may have acted on it
	Wait       time.Duration // ordered by the server
	Guessed    bool          // the window is spent, and Wait is not the server's word on when it ends
	NotBefore  time.Time     // in place of a backoff, where many calls share one failure
	Free       bool          // it costs the call no retry
	Held       bool          // the outage gate decides when the next attempt goes, at no cost
}

// Call is what the rule needs to know of a call.
type Call struct {
	Retries            Counts
	Repeatable, NoWait bool
	Deadline           time.Time // zero if there is none
}

// Policy holds a client's settings.
type Policy struct {
	Limits                       Counts
	FirstWait                    time.Duration
	DefaultWait, Jitter, MaxWait time.Duration
	RepeatWrites                 bool
}

// Default follows the vendor's advice.
func Default() Policy {
	return Policy{
		Limits:      Counts{Throttled: 3, Unauthorized: 1, Transient: 5, Stale: 32}, // a whole pool can go stale at once
		FirstWait:   500 * time.Millisecond,
		DefaultWait: 5 * time.Second,
		Jitter:      2 * time.Second,
		MaxWait:     2 * time.Minute,
	}
}

// Repeats reports whether a request that may have taken effect can be sent again.
func (p *Policy) Repeats(method string) bool {
	switch method {
	case http.MethodGet, http.MethodHead, http.MethodPut, http.MethodDelete:
		return true
	}
	return p.RepeatWrites
}

// Decide is the retry rule. A wait is served in full or not begun. luck, from 0 to 1,
// spreads callers out.
func (p *Policy) Decide(c Call, last Outcome, now time.Time, luck float64) (wait time.Duration, again bool) {
	earlier := c.Retries[last.Class]
	switch {
	case last.Class == Final, last.MayHaveRun && !c.Repeatable:
		return 0, false
	case last.Held:
		return 0, true
	case !last.Free && earlier >= p.Limits[last.Class], last.Class == Throttled && c.NoWait && last.Sent:
		return 0, false
	}
	least, extra := p.Pause(last, earlier, luck)
	ordered := last.Wait
	if !last.NotBefore.IsZero() {
		least, extra = max(last.NotBefore.Sub(now), 0), 0
		ordered = min(ordered, least)
	}
	// The last retry outwaits a whole minute, whenever that began.
	if rest := time.Minute - time.Duration(earlier)*last.Wait; last.Guessed && earlier+1 == p.Limits[Throttled] &&
		rest <= p.MaxWait && (c.Deadline.IsZero() || now.Add(rest).Before(c.Deadline)) {
		least = max(least, rest)
	}
	if ordered > p.MaxWait {
		return 0, false
	}
	if !c.Deadline.IsZero() {
		slack := c.Deadline.Sub(now) - least
		if slack <= 0 {
			return 0, false
		}
		extra = min(extra, slack/2) // leave time for the attempt itself
	}
	return least + extra, true
}

// Pause returns the least wait before a retry, and the random time to add to it.
// earlier counts the retries of the same class so far.
func (p *Policy) Pause(last Outcome, earlier int, luck float64) (least, extra time.Duration) {
	const maxBackoff, staleStep = time.Minute, 2 * time.Millisecond
	switch last.Class {
	case Throttled:
		return last.Wait, time.Duration(luck * float64(p.Jitter))
	case Transient:
		ceiling := p.FirstWait
		for ; earlier > 0 && ceiling < maxBackoff; earlier-- {
			ceiling = min(2*ceiling, maxBackoff)
		}
		least = max(ceiling/2, last.Wait)
		return least, max(time.Duration((1+luck)*float64(ceiling/2))-least, 0)
	case Stale:
		return time.Duration(earlier) * staleStep, 0
	default:
		return 0, 0
	}
}
