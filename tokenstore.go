package linkharbor

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/linkharbor/linkharbor/internal/filestore"
	"github.com/linkharbor/linkharbor/internal/timebox"
	"github.com/linkharbor/linkharbor/internal/wire"
)

const (
	storeFormat       = 1
	tokenStoreTimeout = 500 * time.Millisecond
)

// TokenStore keeps tokens, refusals and locks beyond the life of a process.
// Keys are hexadecimal hashes. Values hold tokens, but never the key secret.
// A store that fails or is slow costs one exchange, and no call.
type TokenStore interface {
	// Load returns nil and no error for a key that is missing.
	Load(ctx context.Context, key string) ([]byte, error)
	// Save replaces the value at once. It may be dropped after ttl.
	Save(ctx context.Context, key string, value []byte, ttl time.Duration) error
}

// WithTokenStore shares tokens with other processes, and with later runs. See
// [FileTokenStore].
func WithTokenStore(store TokenStore) Option {
	return option(store != nil, "WithTokenStore needs a store", func(s *settings) { s.tokenStore = store })
}

// FileTokenStore returns a store of files in dir, or in "linkharbor" under the
// user's cache folder if dir is empty. Each entry is a file of mode 0600 that is
// replaced atomically, so processes can share the folder. It is made when needed.
func FileTokenStore(dir string) (TokenStore, error) {
	if dir = strings.TrimSpace(dir); dir != "" {
		return filestore.Dir(dir), nil
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return nil, fmt.Errorf("linkharbor: finding a folder for tokens: %w", err)
	}
	return filestore.Dir(filepath.Join(cache, "linkharbor")), nil
}

// storeEntry is the stored format, which later releases must go on reading.
type storeEntry struct {
	Version   int       `json:"v"`
	Token     string    `json:"token,omitempty"`
	RefreshAt time.Time `json:"refresh_at,omitzero"`
	ExpiresAt time.Time `json:"expires_at,omitzero"`
	Refusal   *refusal  `json:"refusal,omitempty"`
}

func (e storeEntry) token() *token {
	if e.Token == "" || wire.HasControl(e.Token) {
		return nil
	}
	return &token{header: "Bearer " + e.Token, refreshAt: e.RefreshAt, expiresAt: e.ExpiresAt}
}

// entryStore turns whatever goes wrong with a TokenStore into a missing entry.
type entryStore struct {
	store  TokenStore // may be nil
	logger *slog.Logger
}

func (s entryStore) load(ctx context.Context, key string) storeEntry {
	if s.store == nil {
		return storeEntry{}
	}
	data, err := timebox.Run(ctx, tokenStoreTimeout, func(ctx context.Context) ([]byte, error) { return s.store.Load(ctx, key) })
	if err != nil {
		s.logger.WarnContext(ctx, "linkharbor: token store not read", "error", err)
	}
	var e storeEntry
	if err != nil || json.Unmarshal(data, &e) != nil || e.Version != storeFormat {
		return storeEntry{}
	}
	if e.Refusal != nil && time.Until(e.Refusal.Until) > wire.MaxWait {
		e.Refusal = nil // no client writes that
	}
	return e
}

func (s entryStore) save(ctx context.Context, key string, e storeEntry, ttl time.Duration) {
	if s.store == nil {
		return
	}
	e.Version = storeFormat
	_, err := timebox.Run(ctx, tokenStoreTimeout, func(ctx context.Context) (struct{}, error) {
		data, err := json.Marshal(e)
		if err != nil {
			return struct{}{}, err
		}
		return struct{}{}, s.store.Save(ctx, key, data, max(ttl, time.Second))
	})
	if err != nil {
		s.logger.WarnContext(ctx, "linkharbor: token store not written", "error", err)
	}
}
