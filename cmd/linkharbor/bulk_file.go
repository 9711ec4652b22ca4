package main

// This file reads the FILE of "linkharbor bulk", and checks it as a whole.

import (
	"bytes"
	"errors"
	"fmt"
	"strings"

	"github.com/linkharbor/linkharbor"
)

const (
	maxFileMiB = 64

	// maxBadLines is how many bad lines are named before the rest of the file is given up.
	maxBadLines = 10
)

// parseRows returns the requests in data. It fails unless client could send every one.
func parseRows(data []byte, template csvTemplate, client *linkharbor.Client) ([]*row, error) {
	if template.isGiven() {
		return parseCSV(data, template, client)
	}
	return parseJSONLines(data, client)
}

func parseJSONLines(data []byte, client *linkharbor.Client) ([]*row, error) {
	if err := checkFormat(data); err != nil {
		return nil, err
	}

	list := newRowList()
	parser := rowParser{client: client}

	number := 0
	for line := range bytes.Lines(data) {
		if list.hasGivenUp() {
			break
		}
		number++

		// Any line may have a byte-order mark, since files get joined with cat.
		line = trimText(line)
		if len(line) == 0 {
			continue
		}

		r, err := parser.parse(line)
		if err != nil {
			list.addFault(number, err)
			continue
		}
		list.add(number, r)
	}
	return list.finish()
}

// rowList collects the rows of a file, and the faults of its bad lines.
type rowList struct {
	rows     []*row
	faults   []error
	lineOfID map[string]int
}

func newRowList() *rowList {
	return &rowList{lineOfID: map[string]int{}}
}

// add takes the row of a line. It is a fault if another row has its id.
func (l *rowList) add(line int, r *row) {
	if first, isTaken := l.lineOfID[r.id]; isTaken {
		l.addFault(line, fmt.Errorf("the id %q is already on line %d", r.id, first))
		return
	}

	l.lineOfID[r.id] = line
	r.index = len(l.rows)
	l.rows = append(l.rows, r)
}

func (l *rowList) addFault(line int, err error) {
	if len(l.faults) == maxBadLines {
		l.faults = append(l.faults, errors.New("there are more bad lines"))
		return
	}
	l.faults = append(l.faults, fmt.Errorf("line %d: %w", line, err))
}

func (l *rowList) hasGivenUp() bool {
	return len(l.faults) > maxBadLines
}

func (l *rowList) err() error {
	return errors.Join(l.faults...)
}

func (l *rowList) finish() ([]*row, error) {
	return l.rows, l.err()
}

// checkIsText refuses a workbook, and text in another encoding than UTF-8.
func checkIsText(data []byte) error {
	const (
		zipSignature = "PK\x03\x04" // also of .xlsx and .ods
		xlsSignature = "\xd0\xcf\x11\xe0"
	)

	if bytes.HasPrefix(data, []byte(zipSignature)) || bytes.HasPrefix(data, []byte(xlsSignature)) {
		return errors.New(`it is a spreadsheet or a zip file; save it as "CSV UTF-8", and send that with -X and -path`)
	}
	return checkUTF8(data)
}

// checkFormat recognises the other kinds of file that people have their rows in. For those, one
// message that names the kind helps more than an error for each line.
func checkFormat(data []byte) error {
	if err := checkIsText(data); err != nil {
		return err
	}

	firstLine, _, _ := bytes.Cut(trimText(data), []byte("\n"))
	first := string(bytes.TrimSpace(firstLine))
	isHeader := isIDColumn(first) || !strings.Contains(first, "{") && strings.ContainsAny(first, ",;\t")

	// The advice asks for jq 1.7, because earlier versions round long numbers.
	switch {
	case strings.HasPrefix(first, "["):
		return errors.New("it is a JSON array, not JSON Lines; with jq 1.7 or later, jq -c '.[]' converts it")
	case first == "{":
		return errors.New("it has JSON that spans several lines; with jq 1.7 or later, jq -c . puts each request on one line")
	case isHeader:
		return errors.New("it looks like CSV; say what to do with each row, as in -X POST -path /v1/example")
	default:
		return nil
	}
}
