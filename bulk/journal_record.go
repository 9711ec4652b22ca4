package bulk

// This file holds the lines of a journal, which later releases must go on reading. The
// formats are described in docs/reference.md. Every line of an earlier format means the same in this one,
// so a file is carried forward by changing the digit in its header.

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"strconv"
	"time"

	"github.com/linkharbor/linkharbor/internal/keywatch"
)

const (
	journalKind   = "linkharbor-journal "
	currentFormat = "3"
)

// isKnownFormat reports whether this release can read a journal with that digit in its header.
func isKnownFormat(format string) bool {
	return format == "1" || format == "2" || format == currentFormat
}

// key names an item without revealing it.
type key [16]byte

// mark is the letter that a record begins with.
type mark byte

const (
	// All formats have these. Only format 1 writes markStarted.
	markStarted mark = 's' // the item began, and may have done anything
	markDone    mark = 'd' // the item is done; Map adds its value
	markAgain   mark = 'a' // nothing of the item has landed but its finished steps

	markBegun   mark = 'b' // the item began; each write and step will get a record first
	markWriting mark = 'w' // a write outside a step is about to leave
	markEnded   mark = 'e' // the item ended unfinished, with a doubt

	markStepBegun mark = 'r' // a step is about to run
	markStepDone  mark = 'v' // a step succeeded, with a value
	markStepEnded mark = 'u' // a step is unfinished, with a doubt

	markTimeout mark = 't' // the longest timeout of any step's write so far; it has no key

	// Format 3 has added these. The last two have the fingerprint of an API key, and no item's key.
	markListed     mark = 'n' // the item is in the job's list; a row of "linkharbor bulk" adds its digest
	markDismissed  mark = 'g' // the item is gone, and the user says that no new one is an edit of it
	markRepeatable mark = 'p' // after a step, a write that is safe to repeat is about to leave outside it
	markOwner      mark = 'k' // the journal belongs to this API key
	markRotated    mark = 'o' // and to this one too, since the key was rotated during a run
)

func (m mark) isOfOwner() bool {
	return m == markOwner || m == markRotated
}

func (m mark) isOfStep() bool {
	return m == markStepBegun || m == markStepDone || m == markStepEnded
}

func (m mark) hasDoubt() bool {
	return m == markEnded || m == markStepEnded
}

// record is one line of a journal. Its mark says which of the other fields it has.
type record struct {
	mark    mark
	key     key
	step    string
	value   []byte
	doubt   doubt
	timeout time.Duration
	owner   keywatch.Fingerprint
}

// appendTo adds the record's line to line.
func (r record) appendTo(line []byte) []byte {
	line = append(line, byte(r.mark), ' ')

	if r.mark == markTimeout {
		line = append(line, r.timeout.String()...)
		return append(line, '\n')
	}

	if r.mark.isOfOwner() {
		line = append(line, r.owner...)
		return append(line, '\n')
	}

	line = hex.AppendEncode(line, r.key[:])

	if r.mark.isOfStep() {
		line = append(line, ' ')
		line = strconv.AppendQuote(line, r.step)
	}

	lastField := r.value
	if r.mark.hasDoubt() {
		// A struct of a string and two numbers always encodes.
		lastField, _ = json.Marshal(r.doubt)
	}
	if len(lastField) > 0 {
		line = append(line, ' ')
		line = append(line, lastField...)
	}

	return append(line, '\n')
}

// parseRecord reads a line that has no space around it. The record's value is part of line.
func parseRecord(line []byte) (r record, ok bool) {
	letter, rest := cutField(line)
	if len(letter) != 1 {
		return r, false
	}
	r.mark = mark(letter[0])

	if r.mark == markTimeout {
		timeout, err := time.ParseDuration(string(rest))
		r.timeout = timeout
		return r, err == nil
	}

	if r.mark.isOfOwner() {
		r.owner = keywatch.Fingerprint(rest)
		_, err := hex.DecodeString(string(rest))
		return r, err == nil && len(rest) == keywatch.FingerprintDigits
	}

	digits, rest := cutField(rest)
	if len(digits) != hex.EncodedLen(len(r.key)) {
		return r, false
	}
	if _, err := hex.Decode(r.key[:], digits); err != nil {
		return r, false
	}

	if r.mark.isOfStep() {
		r.step, rest, ok = cutQuoted(rest)
		if !ok {
			return r, false
		}
	}

	return r.withLastField(rest)
}

// withLastField completes a record with what follows its key and step.
func (r record) withLastField(field []byte) (result record, ok bool) {
	switch r.mark {
	case markStarted, markAgain, markBegun, markWriting, markStepBegun, markDismissed, markRepeatable:
		return r, len(field) == 0

	case markListed:
		r.value = field
		return r, !bytes.ContainsAny(field, " \x00")

	case markDone, markStepDone:
		if len(field) == 0 {
			return r, r.mark == markDone
		}
		r.value = field
		return r, json.Valid(field)

	case markEnded, markStepEnded:
		var d doubt
		err := json.Unmarshal(field, &d)
		r.doubt = d
		return r, err == nil

	default:
		return r, false
	}
}

func cutField(text []byte) (field, rest []byte) {
	field, rest, _ = bytes.Cut(text, []byte(" "))
	return field, rest
}

// cutQuoted reads the string in Go's quotes that text begins with.
func cutQuoted(text []byte) (unquoted string, rest []byte, ok bool) {
	quoted, err := strconv.QuotedPrefix(string(text))
	if err != nil {
		return "", nil, false
	}

	unquoted, err = strconv.Unquote(quoted)
	return unquoted, bytes.TrimSpace(text[len(quoted):]), err == nil
}
