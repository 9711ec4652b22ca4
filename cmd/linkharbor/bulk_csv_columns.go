package main

// This file makes a request of a row of CSV, by what the header says of its cells.

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/linkharbor/linkharbor"
)

const idColumn = "id"

func isIDColumn(name string) bool {
	return strings.EqualFold(name, idColumn)
}

// csvColumns says where each cell of a row goes. Columns are given by their index.
type csvColumns struct {
	template csvTemplate
	names    []string

	id     int
	inPath []int // one for each placeholder
	inBody []int

	// unnamed columns must be empty. Spreadsheets save them for cells that were once used or coloured.
	unnamed []int
}

// newCSVColumns reads a header, which must have the column "id".
func newCSVColumns(names []string, template csvTemplate) (csvColumns, error) {
	indexOf, err := indexColumns(names)
	if err != nil {
		return csvColumns{}, err
	}
	columns := csvColumns{template: template, names: names, id: slices.IndexFunc(names, isIDColumn)}

	for _, name := range template.pathColumns() {
		index, exists := indexOf[strings.ToLower(name)]
		if !exists {
			return csvColumns{}, fmt.Errorf("-path has {%s}, but the header has no column %[1]q; mend one of them", name)
		}
		columns.inPath = append(columns.inPath, index)
	}

	for index, name := range names {
		// The id and the cells in the path stay out of the body. The service refuses fields that it does not
		// know, such as the id of a thing's parent.
		isAddress := index == columns.id || slices.Contains(columns.inPath, index)

		switch {
		case name == "":
			columns.unnamed = append(columns.unnamed, index)
		case template.takesBody() && !isAddress:
			columns.inBody = append(columns.inBody, index)
		}
	}

	if len(columns.inPath)+len(columns.inBody) == 0 {
		return csvColumns{}, fmt.Errorf("no column goes into the path or the body, so every row would be the same %s; "+
			"name one in -path, as in /v1/example/{id}", template.method)
	}
	return columns, nil
}

// indexColumns returns the index of each named column, by its name in lower case.
func indexColumns(names []string) (map[string]int, error) {
	indexOf := map[string]int{}

	for index, name := range names {
		if name == "" {
			continue
		}

		key := strings.ToLower(name)
		if first, isRepeated := indexOf[key]; isRepeated {
			return nil, fmt.Errorf("the column %q is repeated, as columns %d and %d; rename or remove one",
				name, first+1, index+1)
		}
		indexOf[key] = index
	}
	return indexOf, nil
}

// rowOf returns the request that cells stand for.
func (c *csvColumns) rowOf(cells []string, parser *rowParser) (*row, error) {
	if err := c.checkFit(cells); err != nil {
		return nil, err
	}

	id := cells[c.id]
	if id == "" {
		return nil, errors.New(`its "id" is empty; give it one that no other row has`)
	}
	path, err := c.pathOf(cells)
	if err != nil {
		return nil, err
	}

	return parser.newRow(id, encode(id), call{method: c.template.method, path: path}, c.bodyOf(cells))
}

// checkFit refuses a row whose cells may not be what the header says.
func (c *csvColumns) checkFit(cells []string) error {
	if len(cells) != len(c.names) {
		return fmt.Errorf("its number of cells is %d, and the header's is %d; "+
			"give it one for each column, and put quotes around a cell that has the delimiter in it", len(cells), len(c.names))
	}
	if slices.EqualFunc(cells, c.names, strings.EqualFold) {
		return errors.New("it repeats the header, as when two files are joined; remove it")
	}

	for _, index := range c.unnamed {
		if cells[index] != "" {
			return fmt.Errorf("it has a value in column %d, which has no name in the header; name the column or remove it",
				index+1)
		}
	}
	return nil
}

func (c *csvColumns) pathOf(cells []string) (string, error) {
	var values []string
	for _, index := range c.inPath {
		if cells[index] == "" {
			return "", fmt.Errorf("its %q is empty, and -path needs it; fill it in, or remove the row", c.names[index])
		}
		values = append(values, cells[index])
	}

	return linkharbor.Path(c.template.path, values...)
}

// bodyOf returns nil if no column goes into the body.
func (c *csvColumns) bodyOf(cells []string) json.RawMessage {
	if len(c.inBody) == 0 {
		return nil
	}

	fields := make(map[string]string, len(c.inBody))
	for _, index := range c.inBody {
		fields[c.names[index]] = cells[index]
	}
	return encode(fields)
}
