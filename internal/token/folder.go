package token

import (
	"context"
	"errors"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"time"

	"github.com/linkharbor/linkharbor/internal/filelock"
)

const lockPoll = 20 * time.Millisecond

// The folder may hold other files.
var entryName = regexp.MustCompile(`^[0-9a-f]{64}\.json$`)

// Dir keeps one small file per key, and ignores ttl: entries carry their own end.
type Dir string

func (dir Dir) path(key, suffix string) string {
	return filepath.Join(string(dir), url.QueryEscape(key)+suffix)
}

// Load returns nil for a missing key.
func (dir Dir) Load(_ context.Context, key string) ([]byte, error) {
	data, err := os.ReadFile(dir.path(key, ".json"))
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
		err = os.Rename(temp.Name(), dir.path(key, ".json"))
	}
	if err != nil {
		return errors.Join(err, os.Remove(temp.Name()))
	}
	return nil
}

// Lock waits until nobody else holds key. It polls, since the system's own wait can
// neither be left nor run in virtual time.
func (dir Dir) Lock(ctx context.Context, key string) (unlock func(), err error) {
	if err := os.MkdirAll(string(dir), 0o700); err != nil {
		return nil, err
	}
	path := dir.path(key, ".lock")
	for {
		f, err := filelock.Open(path)
		switch {
		case err == nil && isAt(f, path):
			return func() { _, _ = os.Remove(path), f.Close() }, nil // a file that stays is only used again
		case err == nil:
			_ = f.Close() // its last holder has removed it
		case !errors.Is(err, filelock.ErrHeld):
			return nil, err
		}
		select {
		case <-time.After(lockPoll):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func isAt(f *os.File, path string) bool {
	held, heldErr := f.Stat()
	named, namedErr := os.Stat(path)
	return heldErr == nil && namedErr == nil && os.SameFile(held, named)
}

// Prune removes the entries whose values are spent. What it cannot read or remove stays.
func (dir Dir) Prune(spent func(value []byte) bool) {
	files, _ := os.ReadDir(string(dir))
	for _, file := range files {
		if path := filepath.Join(string(dir), file.Name()); entryName.MatchString(file.Name()) {
			if value, err := os.ReadFile(path); err == nil && spent(value) {
				_ = os.Remove(path)
			}
		}
	}
}
