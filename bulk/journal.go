package bulk

import (
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/linkharbor/linkharbor/internal/keywatch"
)

// errJournal matches every error in writing or flushing a journal.
var errJournal = errors.New("writing the journal")

// disk is the open file that a journal appends to.
type disk interface {
	io.WriteCloser
	Sync() error
}

// journal appends records to a job's file. It is safe for concurrent use, and the nil
// journal records nothing.
//
// Each record goes to the operating system at once, so it survives the death of the process. Only a flush
// makes it survive a power cut. The record that a write or a step is about to begin is flushed before that
// begins. Other records wait for the next flush, since losing one repeats no write. At worst it leaves an
// item in doubt, or makes an item that wrote nothing run again.
//
// One flush runs at a time, and covers all records so far. The workers that come while it
// runs share the next one.
type journal struct {
	disk disk
	keys []key // by item

	mu   sync.Mutex
	line []byte // reused for each record

	// err is that of the first write or flush that failed. Nothing is written after it. A record behind a
	// half-written one would damage the file for good, and a later flush does not bring back what a failed
	// one lost.
	err error

	// These count the records of this run.
	written int
	flushed int

	flushing   bool
	flushEnded *sync.Cond

	longestTimeout time.Duration
	timeoutRecord  int // the count of records when longestTimeout was written

	// watch follows the client's API key, and owner is the one that was recorded last.
	watch *keywatch.Watch
	owner keywatch.Fingerprint
}

func newJournal(out disk, p *priorRuns, owner keywatch.Fingerprint, watch *keywatch.Watch) *journal {
	j := &journal{disk: out, keys: p.keys.own, longestTimeout: p.longestTimeout, watch: watch, owner: owner}
	j.flushEnded = sync.NewCond(&j.mu)
	return j
}

// add appends a record about an item, and does not flush it.
func (j *journal) add(item int, r record) error {
	if j == nil {
		return nil
	}

	j.mu.Lock()
	defer j.mu.Unlock()

	j.followKey()

	r.key = j.keys[item]
	j.write(r)
	return j.err
}

// flush returns when all records so far are on disk.
func (j *journal) flush() error {
	if j == nil {
		return nil
	}

	j.mu.Lock()
	defer j.mu.Unlock()

	j.flushUpTo(j.written)
	return j.err
}

// recordTimeout returns once the journal on disk has a timeout that is at least this long. A later run goes
// by it to tell how long a write may take to land.
func (j *journal) recordTimeout(timeout time.Duration) error {
	if j == nil {
		return nil
	}

	j.mu.Lock()
	defer j.mu.Unlock()

	if timeout > j.longestTimeout {
		j.write(record{mark: markTimeout, timeout: timeout})
		j.longestTimeout = timeout
		j.timeoutRecord = j.written
	}

	j.flushUpTo(j.timeoutRecord)
	return j.err
}

// close flushes the journal and lets go of its file.
func (j *journal) close() error {
	j.mu.Lock()
	j.followKey()
	j.mu.Unlock()

	flushErr := j.flush()
	closeErr := j.disk.Close()
	return errors.Join(flushErr, closeErr)
}

// followKey records that the client's API key has been rotated, if it has. The caller must hold j.mu.
func (j *journal) followKey() {
	latest := j.watch.Latest()
	if latest == j.owner {
		return
	}

	j.owner = latest
	j.write(record{mark: markRotated, owner: latest})
}

// write appends r, unless the journal has failed. The caller must hold j.mu.
func (j *journal) write(r record) {
	if j.err != nil {
		return
	}

	j.line = r.appendTo(j.line[:0])
	_, err := j.disk.Write(j.line)
	j.noteError(err)
	j.written++
}

// flushUpTo returns when count records are on disk, or j.err is set. The caller must hold j.mu, which is
// released during the wait.
func (j *journal) flushUpTo(count int) {
	for j.flushed < count && j.err == nil {
		if j.flushing {
			j.flushEnded.Wait()
			continue
		}

		covered := j.written
		j.flushing = true

		j.mu.Unlock()
		err := j.disk.Sync()
		j.mu.Lock()

		j.noteError(err)
		j.flushed = covered
		j.flushing = false
		j.flushEnded.Broadcast()
	}
}

func (j *journal) noteError(err error) {
	if err != nil && j.err == nil {
		j.err = fmt.Errorf("%w: %w", errJournal, err)
	}
}
