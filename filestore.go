package linkharbor

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// FileTokenStore returns a store of files in dir, or in "linkharbor" under the
// user's cache folder if dir is empty. Each entry is a file of mode 0600 that is
// replaced atomically, so processes can share the folder. It is made when needed.
func FileTokenStore(dir string) (TokenStore, error) {
	if dir = strings.TrimSpace(dir); dir != "" {
		return fileStore(dir), nil
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return nil, fmt.Errorf("linkharbor: finding a folder for tokens: %w", err)
	}
	return fileStore(filepath.Join(cache, "linkharbor")), nil
}

// fileStore keeps one small file per key and host, so it ignores ttl: entries
// carry their own end.
type fileStore string

func (dir fileStore) path(key string) string {
	return filepath.Join(string(dir), url.QueryEscape(key)+".json")
}

func (dir fileStore) Load(_ context.Context, key string) ([]byte, error) {
	data, err := os.ReadFile(dir.path(key))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return data, err
}

func (dir fileStore) Save(_ context.Context, key string, value []byte, _ time.Duration) error {
	if err := os.MkdirAll(string(dir), 0o700); err != nil {
		return err
	}
	temp, err := os.CreateTemp(string(dir), "*.tmp") // mode 0600
	if err != nil {
		return err
	}
	_, err = temp.Write(value)
	if err = errors.Join(err, temp.Close()); err == nil {
		err = os.Rename(temp.Name(), dir.path(key))
	}
	if err != nil {
		return errors.Join(err, os.Remove(temp.Name()))
	}
	return nil
}
