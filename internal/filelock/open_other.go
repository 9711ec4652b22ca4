//go:build !windows && (!unix || aix || (solaris && !illumos))

package filelock

import (
	"errors"
	"os"
)

func open(path string) (*os.File, error) {
	return nil, &os.PathError{Op: "lock", Path: path, Err: errors.ErrUnsupported}
}
