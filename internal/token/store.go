package token

import (
	"context"
	"encoding/json"
	"log/slog"
	"time"

	"github.com/linkharbor/linkharbor/internal/timebox"
)

const (
	// storeTimeout is the longest wait for one Load or Save.
	storeTimeout = 500 * time.Millisecond

	// minTTL is the shortest ttl that a Store is given. Some take 0 to mean for ever.
	minTTL = time.Second
)

// Store keeps tokens, refusals and lock-outs beyond the life of a process. Users know it as
// the root package's TokenStore, and may write their own.
type Store interface {
	// Load returns nil and no error for a key that is missing.
	Load(ctx context.Context, key string) ([]byte, error)

	// Save replaces the value in one step. The Store may drop it after ttl.
	Save(ctx context.Context, key string, value []byte, ttl time.Duration) error
}

// folder is what a [Dir] can do beyond a Store. It has locks, so that only one process
// makes an exchange. It also needs pruning, since files do not expire by themselves.
type folder interface {
	Lock(ctx context.Context, key string) (unlock func(), err error)
	Prune(spent func(value []byte) bool)
}

// entries reads and writes the entries of a Store. A Store that fails, hangs or panics must
// fail no call, so entries logs the problem and goes on as if there were no Store.
type entries struct {
	// store is nil if the client has none. Every entry is then missing.
	store Store

	logger *slog.Logger
}

func (s entries) hasStore() bool {
	return s.store != nil
}

// load returns the entry of that name, or the zero entry if it is missing or unreadable.
func (s entries) load(ctx context.Context, name string) entry {
	if !s.hasStore() {
		return entry{}
	}

	value, err := timebox.Run(ctx, storeTimeout, func(ctx context.Context) ([]byte, error) {
		return s.store.Load(ctx, name)
	})
	if err != nil {
		s.logger.WarnContext(ctx, "linkharbor: token store not read", "error", err)
		return entry{}
	}

	e, ok := decodeEntry(value)
	if !ok {
		return entry{}
	}

	if e.Refusal != nil && !isPlausible(e.Refusal) {
		e.Refusal = nil
	}
	return e
}

// save replaces the entry of that name. The Store may drop it after ttl.
func (s entries) save(ctx context.Context, name string, e entry, ttl time.Duration) {
	if !s.hasStore() {
		return
	}

	_, err := timebox.Run(ctx, storeTimeout, func(ctx context.Context) (struct{}, error) {
		return struct{}{}, s.writeAndPrune(ctx, name, e, ttl)
	})
	if err != nil {
		s.logger.WarnContext(ctx, "linkharbor: token store not written", "error", err)
	}
}

// writeAndPrune hands e to the Store. If that is a folder, it then removes old entries.
func (s entries) writeAndPrune(ctx context.Context, name string, e entry, ttl time.Duration) error {
	e.Version = storeFormat
	value, err := json.Marshal(e)
	if err != nil {
		return err
	}

	if err := s.store.Save(ctx, name, value, max(ttl, minTTL)); err != nil {
		return err
	}

	if dir, ok := s.store.(folder); ok {
		dir.Prune(isLongExpired)
	}
	return nil
}

// lock takes the lock of the entry of that name. It reports false if the Store has no locks, if locking
// fails, or if another holder keeps the lock for longer than timeout. The caller then goes on without it.
// unlock is safe to run in every case.
func (s entries) lock(ctx context.Context, name string, timeout time.Duration) (unlock func(), locked bool) {
	nothingToUnlock := func() {}

	dir, ok := s.store.(folder)
	if !ok {
		return nothingToUnlock, false
	}

	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()

	unlock, err := dir.Lock(ctx, name)
	if err != nil {
		s.logger.WarnContext(ctx, "linkharbor: token store not locked", "error", err)
		return nothingToUnlock, false
	}
	return unlock, true
}
