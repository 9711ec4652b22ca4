package bulk

import (
	"bufio"
	"bytes"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"

	"github.com/linkharbor/linkharbor/internal/filelock"
)

// The stored format, which later releases must go on reading: the header, and then a
// line for each change of an item, of which its last counts.
const (
	journalKind   = "linkharbor-journal "
	journalHeader = journalKind + "1\n"
	recordSize    = len("s ") + 2*len(key{}) + len("\n")
)

// key names an item without revealing it.
type key [16]byte

type mark byte

const (
	markStarted mark = 's' // with no later mark, its outcome is unknown
	markDone    mark = 'd'
	markAgain   mark = 'a' // it failed or was not sent
)

// journal is safe for concurrent use. The nil journal records nothing.
type journal struct {
	file *os.File
	keys []key // by item

	mu  sync.Mutex
	err error // of the first write that failed
}

// openJournal returns each item's last mark, or 0. It changes no file that it refuses.
func openJournal(path string, keys []key) (*journal, []mark, error) {
	if err := filelock.CheckPath(path); err != nil {
		return nil, nil, fmt.Errorf("bulk: %w", err)
	}
	file, err := filelock.Open(path)
	if errors.Is(err, filelock.ErrHeld) {
		return nil, nil, fmt.Errorf("bulk: the journal %q is in use by a job that is still running", path)
	} else if err != nil {
		return nil, nil, fmt.Errorf("bulk: opening the journal: %w", err)
	}
	marks, whole, err := readJournal(file, keys)
	if err == nil {
		err = resumeAt(file, whole)
	}
	if err != nil {
		return nil, nil, errors.Join(fmt.Errorf("bulk: cannot use %q as the journal: %w", path, err), file.Close())
	}
	return &journal{file: file, keys: keys}, marks, nil
}

// readJournal also returns how many bytes are whole. A crash may have torn the rest.
func readJournal(file io.Reader, keys []key) (marks []mark, whole int64, err error) {
	marks = make([]mark, len(keys))
	lines := bufio.NewReader(file)
	switch header, err := lines.ReadSlice('\n'); {
	case errors.Is(err, io.EOF) && strings.HasPrefix(journalHeader, string(header)):
		return marks, 0, nil
	case err != nil && len(header) == 0:
		return nil, 0, err
	case !bytes.HasPrefix(header, []byte(journalKind)):
		return nil, 0, errors.New("it is not a journal")
	case string(header) != journalHeader:
		return nil, 0, errors.New("its format is not 1; a later release may have written it")
	}
	items := make(map[key]int, len(keys))
	for i, k := range keys {
		items[k] = i
	}
	records, matched := 0, false
	for ; ; records++ {
		line, err := lines.ReadSlice('\n')
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return nil, 0, err
		}
		m, k, ok := parseRecord(line)
		if !ok {
			return nil, 0, fmt.Errorf("line %d is damaged", records+2)
		}
		if i, found := items[k]; found {
			marks[i], matched = m, true
		}
	}
	if records > 0 && len(keys) > 0 && !matched {
		return nil, 0, errors.New("none of its items is in this job; it is another job's, or the items or their ID have changed")
	}
	return marks, int64(len(journalHeader)) + int64(records)*int64(recordSize), nil
}

func parseRecord(line []byte) (m mark, k key, ok bool) {
	if len(line) != recordSize || line[1] != ' ' {
		return 0, k, false
	}
	m = mark(line[0])
	_, err := hex.Decode(k[:], line[2:recordSize-1])
	return m, k, err == nil && (m == markStarted || m == markDone || m == markAgain)
}

func resumeAt(file *os.File, whole int64) error {
	_, err := file.Seek(whole, io.SeekStart)
	if err = errors.Join(err, file.Truncate(whole)); err == nil && whole == 0 {
		_, err = file.WriteString(journalHeader)
	}
	return err
}

func (j *journal) record(item int, m mark) error {
	if j == nil {
		return nil
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	// After a torn write, another record would damage the file for good.
	if j.err == nil {
		line := append(hex.AppendEncode(append(make([]byte, 0, recordSize), byte(m), ' '), j.keys[item][:]), '\n')
		if _, err := j.file.Write(line); err != nil {
			j.err = fmt.Errorf("writing the journal: %w", err)
		}
	}
	return j.err
}

func (j *journal) close() error {
	if j == nil {
		return nil
	}
	return errors.Join(j.err, j.file.Sync(), j.file.Close())
}
