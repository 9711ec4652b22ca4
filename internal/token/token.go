// Package token keeps one access token fresh, and avoids exchanges that would fail.
// A Cache knows only its Provider; a Source is the Provider that exchanges a key.
package token

import (
	"cmp"
	"strings"
	"sync/atomic"
	"time"

	"github.com/linkharbor/linkharbor/internal/retry"
)

// Each failed exchange brings a lock-out nearer, so refusals are remembered.
const (
	firstCoolDown = time.Minute
	maxCoolDown   = time.Hour
)

// Token has wall-clock times, which run on through a suspend.
type Token struct {
	Header               string // the value of Authorization
	refreshAt, expiresAt time.Time
	served               atomic.Bool // a request with it got past the check of tokens
}

// New returns the token that an exchange brought. life is 0 if the reply gave none.
func New(value string, life time.Duration, sent, received time.Time) *Token {
	const documentedLife, minLife, refreshLead = 15 * time.Minute, 2 * time.Second, time.Minute
	// The life may have begun when the request left, but a token is good for a try.
	life = max(cmp.Or(life, documentedLife)-received.Sub(sent), minLife)
	end := received.Round(0).Add(life)
	return &Token{Header: "Bearer " + value, refreshAt: end.Add(-min(refreshLead, life/2)), expiresAt: end}
}

// Served notes that the service accepted t.
func (t *Token) Served() { t.served.Store(true) }

func (t *Token) value() string { return strings.TrimPrefix(t.Header, "Bearer ") }

func (t *Token) validAt(now time.Time) bool { return t != nil && now.Before(t.expiresAt) }

// Setback says why there is no token. Many calls may share one.
type Setback struct {
	Err     error    // nil for a Refusal that came from a store
	Refusal *Refusal // set for a no that stands for a while
	Outcome retry.Outcome
	// Remembered is when it happened, if this is not the first time that it is told.
	Remembered time.Time
}

// Refusal is the service's no to a key, or its lock. It is part of the stored format.
type Refusal struct {
	Until     time.Time `json:"until"`
	Repeats   int       `json:"repeats,omitempty"`
	Status    int       `json:"status"`
	Code      string    `json:"code,omitempty"`
	RequestID string    `json:"request_id,omitempty"`
}

// lastFor sets Until by Repeats: a minute, doubling up to longest.
func (r *Refusal) lastFor(longest time.Duration) {
	const maxDoublings = 10 // past maxCoolDown, and short of overflow
	r.Repeats = min(max(r.Repeats, 0), maxDoublings)
	r.Until = time.Now().Round(0).Add(min(firstCoolDown<<r.Repeats, longest))
}

// LockCode is the Code of a lock, which covers the IP address whatever the key.
const LockCode = "api_key_locked"

// stands reports whether f is a refusal that is still in force.
func (f *Setback) stands() bool {
	return f != nil && f.Refusal != nil && time.Now().Before(f.Refusal.Until)
}

// until returns the refusal f, made to last until end if that is later.
func (f *Setback) until(end time.Time) *Setback {
	if !end.After(f.Refusal.Until) {
		return f
	}
	longer, refusal := *f, *f.Refusal
	longer.Refusal, refusal.Until = &refusal, end
	return &longer
}
