package bulk

import (
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/linkharbor/linkharbor/internal/filelock"
)

// openJournal locks the file at path, reads it into p, and makes it ready for more records.
// It changes no file that it refuses. wrap may be nil; see settings.wrapDisk.
func openJournal(path string, p *past, wrap func(disk) disk) (*journal, error) {
	if err := filelock.CheckPath(path); err != nil {
		return nil, fmt.Errorf("bulk: %w", err)
	}

	file, err := filelock.Open(path)
	if errors.Is(err, filelock.ErrHeld) {
		return nil, fmt.Errorf("bulk: the journal %q is in use by a job that is still running; wait for that to end", path)
	}
	if err != nil {
		return nil, fmt.Errorf("bulk: opening the journal: %w", err)
	}

	err = readAndPrepare(file, p)
	if err != nil {
		closeErr := filelock.Close(file)
		return nil, errors.Join(fmt.Errorf("bulk: cannot use %q as the journal: %w", path, err), closeErr)
	}

	var out disk = lockedFile{file}
	if wrap != nil {
		out = wrap(out)
	}
	return newJournal(out, p.keys.own, p.longestTimeout), nil
}

func readAndPrepare(file *os.File, p *past) error {
	info, err := file.Stat()
	if err != nil {
		return err
	}
	if !info.Mode().IsRegular() {
		return errors.New("it is not a regular file")
	}

	found, err := readJournal(file, p)
	if err != nil {
		return err
	}

	// A file that was copied or checked out may be open to others, and is about to get values.
	// Only its owner can change that, and not on every file system. The job goes on regardless,
	// since someone has chosen to share the file, and a new journal would repeat its writes.
	const ownerOnly = 0o600
	_ = file.Chmod(ownerOnly)

	if err := prepareContent(file, found); err != nil {
		return err
	}

	// The header must be on disk before any record that needs it, and the file's name too.
	if err := file.Sync(); err != nil {
		return err
	}
	return filelock.SyncName(file.Name())
}

// prepareContent drops the unfinished tail, sees to the header, and moves to the file's end.
// A crash at any point leaves a journal that says the same.
func prepareContent(file *os.File, found layout) error {
	if err := file.Truncate(found.whole); err != nil {
		return err
	}
	if _, err := file.Seek(found.whole, io.SeekStart); err != nil {
		return err
	}

	if found.whole == 0 {
		_, err := file.WriteString(journalKind + currentFormat + "\n")
		return err
	}

	if found.oldDigitAt > 0 {
		_, err := file.WriteAt([]byte(currentFormat), found.oldDigitAt)
		return err
	}
	return nil
}

// lockedFile is a file from filelock.Open.
type lockedFile struct {
	*os.File
}

func (f lockedFile) Close() error {
	return filelock.Close(f.File)
}
