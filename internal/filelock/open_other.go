//go:build !windows && (!unix || aix || (solaris && !illumos))

package filelock

import (
	"errors"
	"os"
)

// open always fails, since package syscall has no flock on this system.
func open(path string, _ bool) (*os.File, error) {
	return nil, &os.PathError{Op: "lock", Path: path, Err: errors.ErrUnsupported}
}

func checkWritable(string) error {
	return errors.ErrUnsupported
}

func unlock(*os.File) error {
	return errors.ErrUnsupported
}

func syncName(string) error {
	return errors.ErrUnsupported
}
