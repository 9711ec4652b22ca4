package token

import (
	"context"
	"math/rand/v2"
	"time"
)

const (
	// maxSharedPause is the longest pause that all refused keys share. It is well below maxCoolDown, the
	// longest for one key. So when a pause ends, the keys that stay refused are mostly still cooling down,
	// and a key that works again can be tried.
	maxSharedPause = 11 * time.Minute

	// sharedLockTimeout is how long to wait for the shared entry's lock just to count a refusal.
	sharedLockTimeout = time.Second

	// maxStagger is the longest random sleep that stands in for a lock.
	maxStagger = 50 * time.Millisecond
)

// sharedCoolDown spaces the exchanges of all the refused keys that use one Store.
//
// A cool-down for each key is not enough. The service locks out an IP address for the failed exchanges of all
// keys together, so a few revoked keys would lock out the keys that work. So every refusal also starts a
// shared pause, which grows with the refusals of all keys. Only keys that were refused before wait for it.
//
// That makes a lock-out less likely, but five or more keys that are refused at once still cause one. A key
// that works again is back in use within an hour, plus maxSharedPause for each other refused key. It takes
// longer if more than five keys are refused.
//
// The state is one entry in the Store. Its Refusal's Until is the end of the pause, and Repeats is how many
// times the pause has doubled. Without a Store, a sharedCoolDown does nothing.
type sharedCoolDown struct {
	entries entries

	// name is the name of the shared entry. It depends on the host alone.
	name string
}

// lock keeps other keys away from the shared entry until the caller runs unlock. It waits for no longer than
// timeout.
//
// If it gets no lock, as with any Store but a Dir, it sleeps for a short random time. Two refused keys are
// then unlikely to read and write the entry at the same moment.
func (c sharedCoolDown) lock(ctx context.Context, timeout time.Duration) (unlock func()) {
	unlock, locked := c.entries.lock(ctx, c.name, timeout)
	if !locked && c.entries.hasStore() {
		time.Sleep(rand.N(maxStagger))
	}
	return unlock
}

// pauseEnd returns when the latest pause ends, or the zero time if there is none.
func (c sharedCoolDown) pauseEnd(ctx context.Context) time.Time {
	pause := c.entries.load(ctx, c.name).Refusal
	if pause == nil {
		return time.Time{}
	}
	return pause.Until
}

// add counts one key's refusal, and saves and returns the pause that follows from it. Without a Store, that
// is the zero Refusal. The caller has locked the shared entry.
func (c sharedCoolDown) add(ctx context.Context, refusal Refusal) Refusal {
	if !c.entries.hasStore() {
		return Refusal{}
	}

	pause := Refusal{Status: refusal.Status, Code: refusal.Code}

	// The pause goes on doubling, unless the last one ended long ago.
	last := c.entries.load(ctx, c.name).Refusal
	followsRecentPause := last != nil && time.Since(last.Until) < maxCoolDown
	if followsRecentPause {
		pause.Repeats = last.Repeats + 1

		// When a key is refused for the first time, the pause doubles once more. That key will now be retried
		// too, so failed exchanges would otherwise come faster than before.
		isFirstForKey := refusal.Repeats == 0
		if isFirstForKey {
			pause.Repeats++
		}
	}
	pause.startCoolDown(maxSharedPause)

	// The entry outlives the pause, so that the next refusal finds it.
	ttl := time.Until(pause.Until) + maxCoolDown
	c.entries.save(ctx, c.name, entry{Refusal: &pause}, ttl)

	return pause
}
