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
	"github.com/linkharbor/linkharbor/internal/secret"
	"github.com/linkharbor/linkharbor/internal/token"
)

// credentialOption returns an Option that runs set, unless another kind of credential has been
// given. name is the option's name, for that error.
func credentialOption(name string, set func(*settings) error) Option {
	return Option{apply: func(s *settings) error {
		hasOtherKind := s.credentialOption != "" && s.credentialOption != name
		if hasOtherKind {
			return fmt.Errorf("linkharbor: %s and %s are two kinds of credential; give one", s.credentialOption, name)
		}

		s.credentialOption = name
		return set(s)
	}}
}

// WithAPIKey sets the key that the client exchanges for tokens. By default the key comes from
// the environment variables LH_KEY_ID and LH_KEY_SECRET.
//
// Spaces around the values are dropped. A value that is inside quotes or holds a control
// character is an error. So is an empty one, which never falls back to the environment.
func WithAPIKey(id, secret string) Option {
	return credentialOption("WithAPIKey", func(s *settings) error {
		credentials, err := token.Fixed("the key id", id, "the key secret", secret)
		if err != nil {
			return err
		}

		s.credentials = credentials
		return nil
	})
}

// WithCredentials has the client ask fn for the API key whenever it needs a new token, so that
// keys can rotate without a restart. fn must not be nil.
//
// fn runs on a goroutine of the client's, and has as long as one attempt. If it fails, panics or
// takes longer, the calls that are waiting for the token fail with an error that says so.
func WithCredentials(fn func(context.Context) (id, secret string, err error)) Option {
	return credentialOption("WithCredentials", func(s *settings) error {
		if fn == nil {
			return errors.New("linkharbor: WithCredentials needs a function")
		}

		s.credentials = fn
		s.keyMayChange = true
		return nil
	})
}

// WithBearerToken has the client send a fixed key in place of a token. There is then no exchange,
// and a 401 is not repeated.
//
// It needs [WithBaseURL] or LH_BASE_URL, so that the key goes only to its own service. A key that
// is empty, is inside quotes or holds a control character is an error.
func WithBearerToken(key string) Option {
	return credentialOption("WithBearerToken", func(s *settings) error {
		cleanKey, err := secret.Clean("the bearer token", key)
		if err != nil {
			return err
		}

		s.bearer = cleanKey
		return nil
	})
}

func credentialsFromEnvironment() (token.Credentials, error) {
	id := os.Getenv("LH_KEY_ID")
	secret := os.Getenv("LH_KEY_SECRET")
	return token.Fixed("LH_KEY_ID", id, "LH_KEY_SECRET", secret)
}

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
// for its result; one that hangs holds them up for an attempt's timeout and 5 s.
// Each file has mode 0600 and is replaced atomically. Entries that ended over a day ago are
// removed whenever one is saved.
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
