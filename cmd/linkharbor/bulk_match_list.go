package main

// This file reads the list in which -match looks for things, and says how far it can be trusted.

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/linkharbor/linkharbor"
)

// thingList is what one GET of a path has listed.
type thingList struct {
	field   string
	askedAt time.Time

	// err is why the list settles nothing, or nil.
	err error

	// gapErr is why the list may lack a thing that exists, or nil. Such a list can show that a row has
	// landed, but not that it has not.
	gapErr error

	byValue map[string][]json.RawMessage

	// countOf says how many things have each plain form of a value.
	countOf map[string]int
}

func readThingList(ctx context.Context, client *linkharbor.Client, path, field string, sent *sentRows) *thingList {
	list := &thingList{field: field, askedAt: time.Now(), byValue: map[string][]json.RawMessage{}, countOf: map[string]int{}}

	things, err := linkharbor.List[json.RawMessage](ctx, client, path)
	if err != nil {
		list.err = fmt.Errorf("no whole list was read: %w", err)
		return list
	}

	for _, thing := range things {
		value := matchValueOf(thing, field)
		if value == "" {
			continue
		}

		list.byValue[value] = append(list.byValue[value], thing)
		list.countOf[plainForm(value)]++
	}

	// The service documents no paging, so a list may be cut short and not say so.
	isMissing := func(value string) bool { return len(list.byValue[value]) == 0 }
	switch {
	case len(things) > 0 && len(list.byValue) == 0:
		list.gapErr = fmt.Errorf("nothing in the list has a %q", field)
	case slices.ContainsFunc(sent.doneValues, isMissing):
		list.gapErr = errors.New("the list lacks rows that are done too, so it may be partial, or the service may change the values")
	}
	return list
}

// plainForm leaves out what a service may change in a value: case, spaces, punctuation, leading zeros
// and the zeros that end a fraction.
func plainForm(value string) string {
	if _, err := strconv.ParseFloat(value, 64); err == nil && strings.Contains(value, ".") {
		value = strings.TrimRight(value, "0")
	}

	lettersAndDigits := strings.Map(func(char rune) rune {
		if unicode.IsLetter(char) || unicode.IsDigit(char) {
			return unicode.ToLower(char)
		}
		return -1
	}, value)

	return strings.TrimLeft(lettersAndDigits, "0")
}

// matchValueOf returns the text or number in a field of a JSON object, or "" if it has none. The field's
// name may be in another case.
func matchValueOf(object json.RawMessage, field string) string {
	var fields map[string]json.RawMessage
	if err := json.Unmarshal(object, &fields); err != nil {
		return ""
	}

	value, exists := fields[field]
	if !exists {
		names := slices.Sorted(maps.Keys(fields))
		index := slices.IndexFunc(names, func(name string) bool { return strings.EqualFold(name, field) })
		if index < 0 {
			return ""
		}
		value = fields[names[index]]
	}

	// The error only says that it is neither text nor a number.
	text, _ := parseID(value)
	return text
}
