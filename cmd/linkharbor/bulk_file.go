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
func parseRows(data []byte, client *linkharbor.Client) ([]*row, error) {
	if err := checkFormat(data); err != nil {
		return nil, err
	}

	var rows []*row
	var faults []error
	lineOfID := map[string]int{}
	parser := rowParser{client: client}

	number := 0
	for line := range bytes.Lines(data) {
		number++

		// Any line may have a byte-order mark, since files get joined with cat.
		line = trimText(line)
		if len(line) == 0 {
			continue
		}

		r, err := parser.parse(line)
		if err == nil && lineOfID[r.id] != 0 {
			err = fmt.Errorf("the id %q is already on line %d", r.id, lineOfID[r.id])
		}
		if err == nil {
			lineOfID[r.id] = number
			r.index = len(rows)
			rows = append(rows, r)
			continue
		}

		if len(faults) == maxBadLines {
			faults = append(faults, errors.New("there are more bad lines"))
			break
		}
		faults = append(faults, fmt.Errorf("line %d: %w", number, err))
	}

	countCopies(rows)
	return rows, errors.Join(faults...)
}

// checkFormat recognises the other kinds of file that people have their rows in. For those, one
// message that names the kind helps more than an error for each line.
func checkFormat(data []byte) error {
	const zipSignature = "PK\x03\x04"

	if bytes.HasPrefix(data, []byte(zipSignature)) {
		return errors.New("it is a spreadsheet or a zip file, not JSON Lines; save it as CSV, and convert that")
	}
	if err := checkUTF8(data); err != nil {
		return err
	}

	firstLine, _, _ := bytes.Cut(trimText(data), []byte("\n"))
	first := string(bytes.TrimSpace(firstLine))

	switch {
	case strings.HasPrefix(first, "["):
		return errors.New("it is a JSON array, not JSON Lines; convert it with mlr --ijson --ojsonl cat")
	case first == "{":
		return errors.New("it has JSON that spans several lines; mlr --ijson --ojsonl cat puts each request on one line")
	case !strings.Contains(first, "{") && strings.ContainsAny(first, ",;\t"):
		return errors.New("it looks like CSV, not JSON Lines; docs/command.md shows how to convert it")
	default:
		return nil
	}
}
