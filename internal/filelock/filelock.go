// Package filelock opens a file so that only one holder has it at a time, across processes.
//
// The lock is the operating system's own: flock on Unix, and the file's sharing mode on Windows. It
// ends with its holder's process however that dies, so a killed process leaves no lock behind.
package filelock

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// ErrHeld means that someone else has the file open under the lock, in this process or another.
var ErrHeld = errors.New("the file is locked")

// Open opens the file at path for reading and writing, and locks it. A missing file is made, with
// mode 0600. [Close] ends the lock.
//
// Open does not wait. If someone else has the lock, its error matches [ErrHeld]. On a system without
// such locks, its error matches errors.ErrUnsupported.
func Open(path string) (*os.File, error) {
	return open(path, true)
}

// OpenExisting is like [Open], but makes no file. If the file is missing and Open could make it, as
// far as can be told without trying, it returns nil and no error.
func OpenExisting(path string) (*os.File, error) {
	file, err := open(path, false)
	if !errors.Is(err, os.ErrNotExist) {
		return file, err
	}

	if err := checkWritable(filepath.Dir(path)); err != nil {
		return nil, &os.PathError{Op: "open", Path: path, Err: err}
	}
	return nil, nil
}

// Close ends the lock and closes the file. Closing alone is not enough for a file that will be opened
// again at once: a child process that is just being started holds a copy of it, and so of the lock.
func Close(file *os.File) error {
	unlockErr := unlock(file)
	closeErr := file.Close()
	return errors.Join(unlockErr, closeErr)
}

// SyncName flushes the entry of the file at path in its folder. Without that, a power cut can lose a
// new file whose content has been flushed.
func SyncName(path string) error {
	return syncName(path)
}

// CheckPath refuses a path that begins with "~". Only a shell expands that, and Go would take it for
// a folder named "~".
func CheckPath(path string) error {
	if strings.HasPrefix(path, "~") {
		return fmt.Errorf("the ~ in %q is not expanded; build the path with os.UserHomeDir", path)
	}
	return nil
}
