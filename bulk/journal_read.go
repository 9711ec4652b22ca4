package bulk

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
)

const (
	// maxLineSize has room for a value and a step's name in quotes.
	maxLineSize = maxValueSize + 64<<10

	byteOrderMark = "\uFEFF"
)

var errNotAJournal = errors.New("it is not a journal")

// layout says where things are in a journal's file.
type layout struct {
	// whole is how many bytes at the start of the file can be kept. A crash has left the rest unfinished. It
	// is 0 if not even the header is complete.
	whole int64

	// oldDigitAt is the offset of the header's digit in a file of an earlier format, and 0 in any other.
	oldDigitAt int64
}

// readJournal gives each record of file to p.
func readJournal(file io.Reader, p *priorRuns) (layout, error) {
	lines := &lineReader{source: bufio.NewReaderSize(file, 64<<10)}

	found, err := readHeader(lines)
	if err != nil || found.whole == 0 {
		return found, err
	}

	// A power cut can leave zeros where the last records were to go. If a record follows them,
	// they may as well hide records that had been flushed, and nothing can be trusted.
	firstZeroedLine := 0

	for number := 2; ; number++ {
		line, err := lines.next()
		if errors.Is(err, io.EOF) {
			p.finish()
			return found, nil
		}
		if err != nil {
			return found, err
		}

		line = bytes.TrimSpace(line)
		r, isRecord := parseRecord(line)

		switch {
		case isRecord && firstZeroedLine > 0:
			return found, fmt.Errorf("line %d is damaged", firstZeroedLine)

		case isRecord:
			err = p.add(r)
			if err != nil {
				return found, err
			}
			found.whole = lines.offset

		case firstZeroedLine > 0 || len(line) == 0:
			continue

		case bytes.IndexByte(line, 0) >= 0:
			firstZeroedLine = number

		default:
			return found, fmt.Errorf("line %d is damaged", number)
		}
	}
}

func readHeader(lines *lineReader) (layout, error) {
	line, err := lines.next()
	if err != nil && !errors.Is(err, io.EOF) {
		return layout{}, err
	}

	header := strings.TrimPrefix(string(line), byteOrderMark)
	if errors.Is(err, io.EOF) {
		if isTornHeader(header) && !lines.droppedText {
			return layout{}, nil
		}
		return layout{}, errNotAJournal
	}

	format, isJournal := strings.CutPrefix(strings.TrimSpace(header), journalKind)
	switch {
	case !isJournal:
		return layout{}, errNotAJournal
	case format == currentFormat:
		return layout{whole: lines.offset}, nil
	case isKnownFormat(format):
		digitAt := bytes.LastIndex(line, []byte(format))
		return layout{whole: lines.offset, oldDigitAt: int64(digitAt)}, nil
	default:
		return layout{}, errors.New("its format is not 1, 2 or 3; a later release may have written it")
	}
}

// isTornHeader reports whether text is what a crash can leave of a new journal.
func isTornHeader(text string) bool {
	text = strings.TrimRight(text, "\x00\r")
	format, hasKind := strings.CutPrefix(text, journalKind)
	return strings.HasPrefix(journalKind, text) || hasKind && isKnownFormat(format)
}

// lineReader reads lines of any length in bounded memory.
type lineReader struct {
	source *bufio.Reader
	line   []byte

	// offset is where the next line begins.
	offset int64

	// droppedText says that a line was cut, and lost more than zeros.
	droppedText bool
}

// next returns a line that is valid until the next call. One that is too long for a record is
// cut. What follows the last newline comes with io.EOF.
func (r *lineReader) next() ([]byte, error) {
	r.line = r.line[:0]

	for {
		part, err := r.source.ReadSlice('\n')
		r.offset += int64(len(part))

		if len(r.line) < maxLineSize {
			r.line = append(r.line, part...)
		} else if len(bytes.Trim(part, "\x00")) > 0 {
			r.droppedText = true
		}

		if !errors.Is(err, bufio.ErrBufferFull) {
			return r.line, err
		}
	}
}
