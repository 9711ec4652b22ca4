// Package filestore keeps private values in files that processes can share.
package filestore

import (
	"context"
	"errors"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"time"
)

// Dir keeps one small file per key and host, so it ignores ttl: entries
// carry their own end.
type Dir string

func (dir Dir) path(key string) string {
	return filepath.Join(string(dir), url.QueryEscape(key)+".json")
}

// Load returns nil for a missing key.
func (dir Dir) Load(_ context.Context, key string) ([]byte, error) {
	data, err := os.ReadFile(dir.path(key))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return data, err
}

// Save replaces the file atomically.
func (dir Dir) Save(_ context.Context, key string, value []byte, _ time.Duration) error {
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
