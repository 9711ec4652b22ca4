package linkharbor

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/linkharbor/linkharbor/internal/filelock"
	"github.com/linkharbor/linkharbor/internal/token"
)

// TokenStore keeps tokens beyond the life of a process. It also keeps the service's refusals and
// locks, so that a new process does not repeat an exchange that would fail. [FileTokenStore] returns
// one, and package contrib/redisbudget has another.
//
// Keys are hashes, in hexadecimal. Values hold tokens, but never the key secret. The methods may be
// called concurrently. If one fails or takes over 500 ms, no call fails: the client logs it, and
// at worst makes one more exchange.
type TokenStore interface {
	// Load returns the value of key. For a key that is missing, it returns nil and no error.
	Load(ctx context.Context, key string) ([]byte, error)

	// Save replaces the value of key in one step, so that Load never sees a part of it. The store
	// may drop the value after ttl.
	Save(ctx context.Context, key string, value []byte, ttl time.Duration) error
}

// WithTokenStore has the client keep its tokens in store, where other processes and later runs
// find them. By default a token is kept only in the client's memory. store must not be nil.
func WithTokenStore(store TokenStore) Option {
	return Option{apply: func(s *settings) error {
		if isNil(store) {
			return errors.New("linkharbor: WithTokenStore needs a store")
		}

		s.tokenStore = store
		return nil
	}}
}

// FileTokenStore returns a [TokenStore] that keeps its entries as files in the folder dir. If dir
// is empty, the folder is "linkharbor" in [os.UserCacheDir]. The folder is made when it is first
// needed.
//
// Several processes can use the same folder. One of them makes an exchange while the others wait
// for its result. Each file has mode 0600 and is replaced atomically. Entries that ended over a day
// ago are removed whenever one is saved.
//
// It returns an error if dir begins with a ~ that no shell has expanded, or if dir is empty and the
// user has no cache folder.
func FileTokenStore(dir string) (TokenStore, error) {
	dir = strings.TrimSpace(dir)
	if dir == "" {
		return defaultFileTokenStore()
	}

	if err := filelock.CheckPath(dir); err != nil {
		return nil, fmt.Errorf("linkharbor: %w", err)
	}
	return token.Dir(dir), nil
}

func defaultFileTokenStore() (TokenStore, error) {
	cacheDir, err := os.UserCacheDir()
	if err != nil {
		return nil, fmt.Errorf("linkharbor: finding a folder for tokens: %w", err)
	}
	return token.Dir(filepath.Join(cacheDir, "linkharbor")), nil
}
