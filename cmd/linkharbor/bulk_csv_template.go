package main

// This file holds the flags -X and -path, which say what request a row of CSV stands for.

import (
	"errors"
	"flag"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/linkharbor/linkharbor"
)

// columnPlaceholder matches a {column} in -path, as linkharbor.Path does.
var columnPlaceholder = regexp.MustCompile(`\{([^{}/]*)\}`)

// csvTemplate is what the requests of a CSV file have in common. It is empty for JSON Lines.
type csvTemplate struct {
	method string
	path   string // may have placeholders
}

func (t *csvTemplate) defineFlags(flags *flag.FlagSet) {
	flags.Func("X", "for CSV: the `method` of every row", func(typed string) error {
		t.method = cleanMethod(typed)
		if !slices.Contains(rowMethods, t.method) {
			return fmt.Errorf("it must be one of %s", strings.Join(rowMethods, ", "))
		}
		return nil
	})
	flags.Func("path", "for CSV: the `path` of every row, in which {column} stands for the row's cell", func(typed string) error {
		t.path = strings.TrimSpace(typed)
		return nil
	})
}

func (t *csvTemplate) isGiven() bool {
	return t.method != "" || t.path != ""
}

// checkComplete refuses one flag without the other. -X has no default, since a wrong guess could send writes
// where reads were meant.
func (t *csvTemplate) checkComplete() error {
	lacksOne := t.method == "" || t.path == ""
	if t.isGiven() && lacksOne {
		return errors.New("CSV needs both -X and -path, as in -X POST -path /v1/example; JSON Lines needs neither")
	}
	return nil
}

// validate finds the faults that every row's path would have, so that they are named only once.
func (t *csvTemplate) validate(client *linkharbor.Client) error {
	sample := columnPlaceholder.ReplaceAllString(t.path, "x")
	if strings.ContainsAny(sample, "{}") {
		return errors.New("-path has a brace that is not around a column's name; write it as in /v1/example/{id}")
	}

	if err := (call{method: t.method, path: sample}).validate(client); err != nil {
		return fmt.Errorf("-path: %w", err)
	}
	return nil
}

// pathColumns returns the name in each placeholder of the path, in order.
func (t *csvTemplate) pathColumns() []string {
	var names []string
	for _, match := range columnPlaceholder.FindAllStringSubmatch(t.path, -1) {
		names = append(names, strings.TrimSpace(match[1]))
	}
	return names
}

func (t *csvTemplate) takesBody() bool {
	return t.method == http.MethodPost || t.method == http.MethodPut || t.method == http.MethodPatch
}
