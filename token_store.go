package linkharbor

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/linkharbor/linkharbor/internal/filelock"
	"github.com/linkharbor/linkharbor/internal/token"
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
	return option(!isNil(store), "WithTokenStore needs a store", func(s *settings) { s.tokenStore = store })
}

// FileTokenStore returns a store of files in dir, or in "linkharbor" under the
// user's cache folder if dir is empty. Each entry is a file of mode 0600 that is
// replaced atomically, so processes can share the folder. It is made when needed.
// One process makes an exchange while the others wait for its result, and entries
// are removed a day after they end.
func FileTokenStore(dir string) (TokenStore, error) {
	if dir = strings.TrimSpace(dir); dir != "" {
		if err := filelock.CheckPath(dir); err != nil {
			return nil, fmt.Errorf("linkharbor: %w", err)
		}
		return token.Dir(dir), nil
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return nil, fmt.Errorf("linkharbor: finding a folder for tokens: %w", err)
	}
	return token.Dir(filepath.Join(cache, "linkharbor")), nil
}
