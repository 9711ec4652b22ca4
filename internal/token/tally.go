package token

import (
	"context"
	"math/rand/v2"
	"time"
)

const (
	// Below maxCoolDown, so that keys which stay refused leave turns to one that is mended.
	maxSharedPause = 11 * time.Minute
	tallyPatience  = time.Second
	// A store without locks is not read and written by two refused keys at one moment.
	stagger = 50 * time.Millisecond
)

// tally spaces the retries of all refused keys in a store. The service locks by IP
// address, so their failures add up, and would lock out the keys that work.
type tally struct {
	entries entries
	name    string
}

// pause returns when a refused key may be tried again.
func (t tally) pause(ctx context.Context) time.Time {
	if r := t.entries.load(ctx, t.name).Refusal; r != nil {
		return r.Until
	}
	return time.Time{}
}

// hold keeps other keys from the tally until release.
func (t tally) hold(ctx context.Context, patience time.Duration) (release func()) {
	release, locked := t.entries.lock(ctx, t.name, patience)
	if !locked && t.entries.store != nil {
		time.Sleep(rand.N(stagger))
	}
	return release
}

// add counts a refusal, and returns when the pause that it causes ends.
func (t tally) add(ctx context.Context, refusal Refusal) time.Time {
	if t.entries.store == nil {
		return time.Time{}
	}
	next := Refusal{Status: refusal.Status, Code: refusal.Code}
	if last := t.entries.load(ctx, t.name).Refusal; last != nil && time.Since(last.Until) < maxCoolDown {
		// One more key also means one more that will be tried again.
		if next.Repeats = last.Repeats + 1; refusal.Repeats == 0 {
			next.Repeats++
		}
	}
	next.lastFor(maxSharedPause)
	t.entries.save(ctx, t.name, entry{Refusal: &next}, time.Until(next.Until)+maxCoolDown)
	return next.Until
}
