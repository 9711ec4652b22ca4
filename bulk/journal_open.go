package bulk

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/linkharbor/linkharbor/internal/filelock"
	"github.com/linkharbor/linkharbor/internal/keywatch"
)

// openJournal locks the file at path, reads it into p, and makes it ready for more records.
// It changes no file that it refuses. wrap may be nil; see settings.wrapDisk.
func openJournal(path string, p *priorRuns, c claim, watch *keywatch.Watch, wrap func(disk) disk) (*journal, error) {
	file, err := lockJournal(path, filelock.Open)
	if err != nil {
		return nil, err
	}

	found, err := readFile(file, p, c)
	if err == nil {
		err = prepare(file, found, p, c)
	}
	if err != nil {
		return nil, refuse(file, err)
	}

	var out disk = lockedFile{file}
	if wrap != nil {
		out = wrap(out)
	}
	return newJournal(out, p, c.owner, watch), nil
}

// peekAtJournal reads the file at path into p, and refuses what openJournal would. It makes no
// file, and changes none.
func peekAtJournal(path string, p *priorRuns, c claim) error {
	file, err := lockJournal(path, filelock.OpenExisting)
	if err != nil {
		return err
	}
	if file == nil {
		return nil
	}

	if _, err := readFile(file, p, c); err != nil {
		return refuse(file, err)
	}
	return filelock.Close(file)
}

// lockJournal calls open, and words its errors for a journal.
func lockJournal(path string, open func(string) (*os.File, error)) (*os.File, error) {
	if err := filelock.CheckPath(path); err != nil {
		return nil, fmt.Errorf("bulk: %w", err)
	}

	file, err := open(path)
	if errors.Is(err, filelock.ErrHeld) {
		return nil, fmt.Errorf("bulk: the journal %q is in use by a job that is still running; wait for that to end", path)
	}
	if err != nil {
		return nil, fmt.Errorf("bulk: opening the journal: %w", err)
	}
	return file, nil
}

// refuse closes a file that cannot serve as the journal, and returns an error that gives the cause.
func refuse(file *os.File, cause error) error {
	closeErr := filelock.Close(file)
	return errors.Join(fmt.Errorf("bulk: cannot use %q as the journal: %w", file.Name(), cause), closeErr)
}

// readFile reads a journal into p, and checks that it is that of the job which makes the claim.
func readFile(file *os.File, p *priorRuns, c claim) (layout, error) {
	info, err := file.Stat()
	if err != nil {
		return layout{}, err
	}
	if !info.Mode().IsRegular() {
		return layout{}, errors.New("it is not a regular file")
	}

	found, err := readJournal(file, p)
	if err != nil {
		return layout{}, err
	}
	return found, c.check(p)
}

// prepare makes a file that has been read ready for more records.
func prepare(file *os.File, found layout, p *priorRuns, c claim) error {
	// A file that was copied or checked out may be open to others, and is about to get values.
	// Only its owner can change that, and not on every file system. The job goes on regardless,
	// since someone has chosen to share the file, and a new journal would repeat its writes.
	const ownerOnly = 0o600
	_ = file.Chmod(ownerOnly)

	if err := prepareContent(file, found); err != nil {
		return err
	}
	if err := writeClaim(file, p, c); err != nil {
		return err
	}

	// The header must be on disk before any record that needs it, and the file's name too.
	if err := file.Sync(); err != nil {
		return err
	}
	return filelock.SyncName(file.Name())
}

// prepareContent drops the unfinished tail, writes or upgrades the header, and moves to the file's end. A
// crash at any point leaves a journal that says the same.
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

// writeClaim appends the claim's records. It buffers them, since a new job has one for each item.
func writeClaim(file *os.File, p *priorRuns, c claim) error {
	buffered := bufio.NewWriterSize(file, 64<<10)

	c.record(p, func(r record) {
		_, _ = buffered.Write(r.appendTo(buffered.AvailableBuffer())) // Flush returns any error.
	})
	return buffered.Flush()
}

// lockedFile is a file from filelock.Open.
type lockedFile struct {
	*os.File
}

func (f lockedFile) Close() error {
	return filelock.Close(f.File)
}
