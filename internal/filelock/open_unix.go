//go:build unix && !aix && (!solaris || illumos)

package filelock

import (
	"errors"
	"os"
	"path/filepath"
	"syscall"
)

// open opens the file, and then takes an exclusive flock on it without waiting.
func open(path string, mayCreate bool) (*os.File, error) {
	flags := os.O_RDWR
	if mayCreate {
		flags |= os.O_CREATE
	}

	file, err := os.OpenFile(path, flags, 0o600)
	if err != nil {
		return nil, err
	}

	if err := lock(file); err != nil {
		closeErr := file.Close()
		return nil, errors.Join(err, closeErr)
	}
	return file, nil
}

// checkWritable returns an error unless a file can be made in folder.
func checkWritable(folder string) error {
	// This is W_OK and X_OK, which package syscall does not name on every system.
	const writeAndEnter = 0x2 | 0x1

	return syscall.Access(folder, writeAndEnter)
}

// lock takes the flock, or returns ErrHeld if someone else has it.
func lock(file *os.File) error {
	err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
	if errors.Is(err, syscall.EWOULDBLOCK) {
		return ErrHeld
	}
	return err
}

func unlock(file *os.File) error {
	return syscall.Flock(int(file.Fd()), syscall.LOCK_UN)
}

func syncName(path string) error {
	target, err := filepath.EvalSymlinks(path)
	if err != nil {
		return err
	}

	folder, err := os.Open(filepath.Dir(target))
	if errors.Is(err, os.ErrPermission) {
		// A folder that we may enter but not list cannot be flushed by us.
		return nil
	}
	if err != nil {
		return err
	}

	syncErr := folder.Sync()
	if errors.Is(syncErr, syscall.EINVAL) {
		// This file system does not flush folders, as with some network shares.
		syncErr = nil
	}
	return errors.Join(syncErr, folder.Close())
}
