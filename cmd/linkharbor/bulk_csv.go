package main

// This file reads a CSV file for "linkharbor bulk". It cuts the text into records, and
// bulk_csv_columns.go makes a request of each.

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/linkharbor/linkharbor"
	"github.com/linkharbor/linkharbor/internal/wire"
)

// maxRepeatedHeaderMiB limits the length of the header times the number of rows. Each request repeats
// the names of the columns, and all are held in memory, so they can be far larger than the file.
const maxRepeatedHeaderMiB = 256

var (
	// delimiterLine matches the first line that some programs write for Excel, such as "sep=;".
	delimiterLine = regexp.MustCompile(`(?i)^"?sep=([,;|\t])"?[,;\t ]*\r?\n`)

	// loneCR matches a line end of the classic Mac, which encoding/csv takes for a part of a cell.
	loneCR = regexp.MustCompile(`\r[^\r\n]`)
)

// parseCSV returns a request for each row of data. It fails unless client could send every one.
func parseCSV(data []byte, template csvTemplate, client *linkharbor.Client) ([]*row, error) {
	data = bytes.TrimPrefix(data, []byte(byteOrderMark))
	if err := checkCSVFormat(data); err != nil {
		return nil, err
	}

	reader, header, err := findHeader(data)
	if errors.Is(err, io.EOF) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}

	columns, err := newCSVColumns(header.cells, template)
	if err != nil {
		return nil, fmt.Errorf("line %d: %w", header.line, err)
	}
	if err := template.validate(client); err != nil {
		return nil, err
	}
	if err := checkRepeatedHeader(data); err != nil {
		return nil, err
	}

	return readCSVRows(reader, columns, client)
}

// checkRepeatedHeader refuses a file whose bodies would not fit in memory, since each repeats the names
// of the columns. It counts the rows in a pass of its own, which is far quicker than making their
// requests, and leaves faults for the next pass to name.
func checkRepeatedHeader(data []byte) error {
	reader, header, err := findHeader(data)
	if err != nil {
		return err
	}

	headerBytes := len(strings.Join(header.cells, ","))
	const maxRepeatedBytes = maxRepeatedHeaderMiB << 20
	maxRows := maxRepeatedBytes / headerBytes

	rows := 0
	for {
		if _, err := readRecord(reader); err != nil {
			break
		}
		rows++
	}

	if rows > maxRows {
		return fmt.Errorf("it has %d rows, and with a header this long, at most %d fit in memory; split the file", rows, maxRows)
	}
	return nil
}

// readCSVRows reads the records below the header.
func readCSVRows(reader *csv.Reader, columns csvColumns, client *linkharbor.Client) ([]*row, error) {
	list := newRowList()
	parser := rowParser{client: client}

	for !list.hasGivenUp() {
		record, err := readRecord(reader)
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			// After a stray quote, there is no telling where the next row begins.
			return nil, errors.Join(list.err(), err)
		}

		r, err := columns.rowOf(record.cells, &parser)
		if err != nil {
			list.addFault(record.line, err)
			continue
		}
		list.add(record.line, r)
	}
	return list.finish()
}

// checkCSVFormat refuses the files that encoding/csv would misread, or fail on for no clear reason.
func checkCSVFormat(data []byte) error {
	if err := checkIsText(data); err != nil {
		return err
	}

	start := bytes.TrimSpace(data)
	isJSON := bytes.HasPrefix(start, []byte("{")) || bytes.HasPrefix(start, []byte("["))
	if isJSON {
		return errors.New("it looks like JSON, and -X and -path are for CSV; " +
			"leave them out, and give each line its own id, method, path and body")
	}

	if found := loneCR.FindIndex(data); found != nil {
		line := 1 + bytes.Count(data[:found[0]], []byte("\n"))
		return fmt.Errorf(`line %d: it ends with CR alone, as in "CSV (Macintosh)"; `+
			`save the file as "CSV UTF-8", whose lines end with CRLF or LF`, line)
	}
	return nil
}

// findHeader returns the first record of data, and a reader for the rest. The delimiter is the one
// that gives the header a column "id". It returns io.EOF if data has only empty rows.
func findHeader(data []byte) (*csv.Reader, csvRecord, error) {
	delimiters := []rune{',', ';', '\t'}

	if match := delimiterLine.FindSubmatch(data); match != nil {
		delimiters = []rune{rune(match[1][0])}

		// The line's end stays, so that the other lines keep their numbers.
		data = data[len(match[0])-1:]
	}

	// With a wrong delimiter, even a good header may seem to have a stray quote. So if every delimiter fails,
	// the error of one that could read the line is preferred.
	var fault error
	for _, delimiter := range delimiters {
		reader := newCSVReader(data, delimiter)
		header, err := readRecord(reader)

		switch {
		case errors.Is(err, io.EOF):
			return nil, csvRecord{}, err
		case err == nil && slices.ContainsFunc(header.cells, isIDColumn):
			return reader, header, nil
		case err == nil:
			fault = noIDColumnError(header, delimiter)
		case fault == nil:
			fault = err
		}
	}
	return nil, csvRecord{}, fault
}

func noIDColumnError(header csvRecord, delimiter rune) error {
	const maxShown = 60
	shown := wire.Cut(strings.Join(header.cells, string(delimiter)), maxShown)

	return fmt.Errorf("line %d: the header has no column \"id\": it is %q\n"+
		"the first row must name the columns, with commas, semicolons or tabs between them; "+
		"remove any title above it, and have a column id that tells the rows apart", header.line, shown)
}

func newCSVReader(data []byte, delimiter rune) *csv.Reader {
	reader := csv.NewReader(bytes.NewReader(data))
	reader.Comma = delimiter

	// Lengths are checked later, since an empty row may have any.
	reader.FieldsPerRecord = -1

	// This allows a space before an opening quote. Between tabs, it would swallow the empty cells.
	reader.TrimLeadingSpace = delimiter != '\t'
	return reader
}

// csvRecord is a row of the file. Its cells have no white space around them.
type csvRecord struct {
	line  int // where it begins
	cells []string
}

// readRecord returns the next record that has something in it, or io.EOF.
func readRecord(reader *csv.Reader) (csvRecord, error) {
	for {
		cells, err := reader.Read()
		if err != nil {
			return csvRecord{}, explainQuote(err)
		}

		isEmpty := true
		for i, cell := range cells {
			// Any line may have a byte-order mark, since files get joined with cat.
			cells[i] = strings.TrimSpace(strings.TrimPrefix(cell, byteOrderMark))
			isEmpty = isEmpty && cells[i] == ""
		}

		if !isEmpty {
			line, _ := reader.FieldPos(0)
			return csvRecord{line: line, cells: cells}, nil
		}
	}
}

// explainQuote says how to mend the quote that err is about. It returns other errors as they are.
func explainQuote(err error) error {
	const advice = `put the whole cell in quotes, and double each quote inside it, as in "12"" pizza"`

	var parseErr *csv.ParseError
	switch {
	case !errors.As(err, &parseErr):
		return err
	case errors.Is(err, csv.ErrBareQuote):
		return fmt.Errorf("line %d: a cell that is not in quotes has a quote in it; %s", parseErr.Line, advice)
	default:
		return fmt.Errorf("line %d: a quote is not closed, or its cell goes on after it; %s", parseErr.StartLine, advice)
	}
}
