package filelock

import (
	"errors"
	"os"
	"syscall"
)

// errSharingViolation is Windows' ERROR_SHARING_VIOLATION, which package syscall does not name.
const errSharingViolation = syscall.Errno(32)

// open opens the file in a mode that lets others read or delete it, but not write to it. That is the
// lock, since a second open asks for write access and fails.
func open(path string, mayCreate bool) (*os.File, error) {
	const (
		access     = syscall.GENERIC_READ | syscall.GENERIC_WRITE
		othersMay  = syscall.FILE_SHARE_READ | syscall.FILE_SHARE_DELETE
		attributes = syscall.FILE_ATTRIBUTE_NORMAL
	)

	name, err := syscall.UTF16PtrFromString(path)
	if err != nil {
		return nil, err
	}

	var disposition uint32 = syscall.OPEN_EXISTING
	if mayCreate {
		disposition = syscall.OPEN_ALWAYS
	}

	handle, err := syscall.CreateFile(name, access, othersMay, nil, disposition, attributes, 0)
	if errors.Is(err, errSharingViolation) {
		return nil, ErrHeld
	}
	if err != nil {
		return nil, &os.PathError{Op: "open", Path: path, Err: err}
	}

	return os.NewFile(uintptr(handle), path), nil
}

// checkWritable sees only whether folder exists. Windows tells the rest when a file is made.
func checkWritable(folder string) error {
	_, err := os.Stat(folder)
	return err
}

// unlock has nothing to do, since child processes do not inherit the handle.
func unlock(*os.File) error {
	return nil
}

// syncName has nothing to do, since Windows flushes a file's name with the file.
func syncName(string) error {
	return nil
}
