package bulk

// This file holds the lines of a journal, which later releases must go on reading. The
// formats are described in docs/reference.md. Every line of format 1 means the same in format 2,
// so a file is carried forward by changing the digit in its header.

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"strconv"
	"time"
)

const (
	journalKind   = "linkharbor-journal "
	oldFormat     = "1"
	currentFormat = "2"
)

// key names an item without revealing it.
type key [16]byte

// mark is the letter that a record begins with.
type mark byte

const (
	// Both formats have these. Only format 1 writes markStarted.
	markStarted mark = 's' // the item began, and may have done anything
	markDone    mark = 'd' // the item is done; Map adds its value
	markAgain   mark = 'a' // nothing of the item has landed but its finished steps

	markBegun   mark = 'b' // the item began, and will announce its writes and steps
	markWriting mark = 'w' // a write outside a step is about to leave
	markEnded   mark = 'e' // the item ended unfinished, with a doubt

	markStepBegun mark = 'r' // a step is about to run
	markStepDone  mark = 'v' // a step succeeded, with a value
	markStepEnded mark = 'u' // a step is unfinished, with a doubt

	markTimeout mark = 't' // the longest timeout of any step's write so far; it has no key
)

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
}

// appendTo adds the record's line to line.
func (r record) appendTo(line []byte) []byte {
	line = append(line, byte(r.mark), ' ')

	if r.mark == markTimeout {
		line = append(line, r.timeout.String()...)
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
	if lastField != nil {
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
	case markStarted, markAgain, markBegun, markWriting, markStepBegun:
		return r, len(field) == 0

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
