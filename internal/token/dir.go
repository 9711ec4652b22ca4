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

// lockPoll is the time between two tries for a lock that someone else holds.
const lockPoll = 20 * time.Millisecond

// entryFileName matches the file of an entry, whose key is a fingerprint. The folder may
// hold the user's other files too, and Prune must leave those alone.
var entryFileName = regexp.MustCompile(`^[0-9a-f]{64}\.json$`)

// Dir is a [Store] of files. Its value is the path of a folder, which is made when it is
// first needed. Several processes can use the same folder.
//
// The value of a key is in the file KEY.json, and the key's lock is on the file KEY.lock.
// Only their owner can read them.
type Dir string

// A Source finds Lock and Prune by a type assertion, which would miss a changed signature.
var (
	_ Store  = Dir("")
	_ folder = Dir("")
)

// Load returns the value of key, or nil and no error if there is none.
func (dir Dir) Load(_ context.Context, key string) ([]byte, error) {
	value, err := os.ReadFile(dir.path(key, ".json"))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return value, err
}

// Save replaces the value of key. It writes a temporary file and renames it, so that no
// reader sees half a value.
//
// It ignores the ttl. An entry says itself when it ends, and [Dir.Prune] removes it later.
func (dir Dir) Save(_ context.Context, key string, value []byte, _ time.Duration) error {
	if err := dir.create(); err != nil {
		return err
	}

	// CreateTemp gives the file mode 0600.
	temp, err := os.CreateTemp(string(dir), "*.tmp")
	if err != nil {
		return err
	}

	if err := writeAndRename(temp, value, dir.path(key, ".json")); err != nil {
		removeErr := os.Remove(temp.Name())
		return errors.Join(err, removeErr)
	}
	return nil
}

// writeAndRename writes value to temp, closes it, and moves it to path.
func writeAndRename(temp *os.File, value []byte, path string) error {
	_, writeErr := temp.Write(value)
	closeErr := temp.Close()
	if err := errors.Join(writeErr, closeErr); err != nil {
		return err
	}

	return os.Rename(temp.Name(), path)
}

// Lock waits until nobody else holds the lock of key, in this process or another, and takes
// it. If ctx ends first, it returns ctx's error.
//
// It polls, because the operating system's own wait cannot be cancelled, and does not work
// in the virtual time of testing/synctest.
func (dir Dir) Lock(ctx context.Context, key string) (unlock func(), err error) {
	if err := dir.create(); err != nil {
		return nil, err
	}

	path := dir.path(key, ".lock")
	for {
		unlock, err := tryLock(path)
		if !errors.Is(err, filelock.ErrHeld) {
			return unlock, err
		}

		select {
		case <-time.After(lockPoll):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// tryLock takes the lock on the file at path without waiting. It returns filelock.ErrHeld
// if the caller should try again.
func tryLock(path string) (unlock func(), err error) {
	file, err := filelock.Open(path)
	if err != nil {
		return nil, err
	}

	// The last holder may have removed the file after we opened it and before we locked it.
	// A lock on that file keeps nobody out, since the next process makes a new one.
	if !isStillAt(file, path) {
		_ = file.Close()
		return nil, filelock.ErrHeld
	}

	// The file is removed while it is still locked, so that it is never another holder's
	// file that goes. If it cannot be removed, the next holder uses it again.
	unlock = func() {
		_ = os.Remove(path)
		_ = file.Close()
	}
	return unlock, nil
}

// isStillAt reports whether path still names the open file.
func isStillAt(file *os.File, path string) bool {
	opened, err := file.Stat()
	if err != nil {
		return false
	}

	named, err := os.Stat(path)
	if err != nil {
		return false
	}

	return os.SameFile(opened, named)
}

// Prune removes each entry for whose value spent reports true. It only tidies up, so a file
// that it cannot read or remove stays, and is no error.
func (dir Dir) Prune(spent func(value []byte) bool) {
	files, _ := os.ReadDir(string(dir))

	for _, file := range files {
		if !entryFileName.MatchString(file.Name()) {
			continue
		}

		path := filepath.Join(string(dir), file.Name())
		value, err := os.ReadFile(path)
		if err == nil && spent(value) {
			_ = os.Remove(path)
		}
	}
}

// create makes the folder if it is missing.
func (dir Dir) create() error {
	return os.MkdirAll(string(dir), 0o700)
}

// path returns the path of one of key's files. The key is escaped, so that it cannot name
// a file outside the folder.
func (dir Dir) path(key, suffix string) string {
	return filepath.Join(string(dir), url.QueryEscape(key)+suffix)
}
