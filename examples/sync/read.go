package main

// This file reads both sides, and refuses whatever could lead to a wrong plan.

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/linkharbor/linkharbor"
)

// object is a JSON object. Its values stay as they were written, so no number is rounded.
type object map[string]json.RawMessage

// row is an object in the file.
type row struct {
	key    string
	fields object
}

// thing is an object in the collection.
type thing struct {
	id     string
	key    string
	fields object
}

// parseRows reads a JSON list of objects. Unlike a file of lines, a list shows if it was cut short.
func parseRows(file []byte, keyField string) ([]row, error) {
	if !utf8.Valid(file) {
		return nil, errors.New("it is cut short, or was not saved as UTF-8")
	}
	file = bytes.TrimPrefix(file, []byte("\uFEFF"))

	var objects []object
	if err := json.Unmarshal(file, &objects); err != nil {
		return nil, fmt.Errorf("it is not a whole JSON list of objects: %w", err)
	}
	if objects == nil {
		return nil, errors.New("it holds null in place of a list")
	}

	var rows []row
	numberOf := map[string]int{}
	for i, fields := range objects {
		number := i + 1
		key := textOf(fields[keyField])

		switch {
		case fields["id"] != nil:
			return nil, fmt.Errorf(`row %d has an "id", which is the service's to give; rename that field`, number)
		case strings.TrimSpace(key) == "":
			return nil, fmt.Errorf("row %d has no text or number in %q, the field that -key names", number, keyField)
		case numberOf[key] != 0:
			return nil, fmt.Errorf("rows %d and %d both have the key %q; keep one", numberOf[key], number, key)
		}

		numberOf[key] = number
		rows = append(rows, row{key: key, fields: fields})
	}
	return rows, nil
}

// listThings returns the whole collection. A thing that it missed would be created again.
func listThings(ctx context.Context, client *linkharbor.Client, path, keyField string) ([]thing, error) {
	// List fails with ErrPartialList if the reply says that there is more. If your endpoint sends
	// its list in parts, fetch them all here.
	objects, err := linkharbor.List[object](ctx, client, path)
	if errors.Is(err, linkharbor.ErrPartialList) {
		return nil, fmt.Errorf("%w; make listThings fetch the other parts", err)
	}
	if err != nil {
		return nil, err
	}

	var things []thing
	isListed := map[string]bool{}
	for _, fields := range objects {
		id := textOf(fields["id"])
		key := textOf(fields[keyField])

		switch {
		case id == "":
			return nil, errors.New(`a thing has no "id"`)
		case isListed[id]:
			return nil, fmt.Errorf("the id %q is listed twice", id)
		case strings.TrimSpace(key) == "":
			return nil, fmt.Errorf("the thing with the id %q has no %q; give it one, or delete it", id, keyField)
		}

		isListed[id] = true
		things = append(things, thing{id: id, key: key, fields: fields})
	}
	return things, nil
}

// textOf returns a JSON string, or all the digits of a number. For anything else it returns "".
func textOf(value json.RawMessage) string {
	var text linkharbor.ID
	if err := json.Unmarshal(value, &text); err != nil {
		return ""
	}
	return string(text)
}
