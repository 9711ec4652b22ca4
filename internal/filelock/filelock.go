// Package filelock opens files under the system's lock, which ends with its holder's
// process however that dies.
package filelock

import (
	"errors"
	"fmt"
	"os"
	"strings"
)

// ErrHeld means that the file is open under the lock, in this process or another.
var ErrHeld = errors.New("the file is locked")

// Open opens path for reading and writing, or makes it with mode 0600. It does not
// wait. Closing the file ends the lock.
func Open(path string) (*os.File, error) { return open(path) }

// CheckPath refuses a path that only a shell would make sense of.
func CheckPath(path string) error {
	if strings.HasPrefix(path, "~") {
		return fmt.Errorf("the ~ in %q is not expanded; build the path with os.UserHomeDir", path)
	}
	return nil
}
