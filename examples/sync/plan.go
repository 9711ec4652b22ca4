package main

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
)

type action string

const (
	create action = "create"
	update action = "update"
	remove action = "delete"
)

// change is one request to make.
type change struct {
	action action
	key    string
	id     string // empty for a create
	fields object // what to send; nil for a delete
}

func (c change) String() string {
	text := fmt.Sprintf("%s %q", c.action, c.key)
	if c.action != create {
		text += fmt.Sprintf(", id %q", c.id)
	}
	if c.action == update {
		text += fmt.Sprintf(", fields %q", slices.Sorted(maps.Keys(c.fields)))
	}
	return text
}

// plan is what would make the collection equal to the file.
type plan struct {
	changes  []change
	keysHeld int // how many different keys the collection has
	keysGone int // how many of those the file lacks
}

func makePlan(rows []row, things []thing) plan {
	thingsByKey := map[string][]thing{}
	for _, t := range things {
		thingsByKey[t.key] = append(thingsByKey[t.key], t)
	}

	p := plan{keysHeld: len(thingsByKey)}
	names := fieldNames(rows)

	for _, r := range rows {
		matches := thingsByKey[r.key]
		delete(thingsByKey, r.key)

		if len(matches) == 0 {
			p.changes = append(p.changes, change{action: create, key: r.key, fields: r.fields})
			continue
		}

		// A write that landed late can leave several things with one key. The first stays.
		kept := matches[0]
		p.deleteAll(matches[1:])

		if fields := differences(r, kept, names); len(fields) > 0 {
			p.changes = append(p.changes, change{action: update, key: r.key, id: kept.id, fields: fields})
		}
	}

	p.keysGone = len(thingsByKey)
	for _, key := range slices.Sorted(maps.Keys(thingsByKey)) {
		p.deleteAll(thingsByKey[key])
	}
	return p
}

func (p *plan) deleteAll(things []thing) {
	for _, t := range things {
		p.changes = append(p.changes, change{action: remove, key: t.key, id: t.id})
	}
}

func (p *plan) print(out io.Writer) {
	count := map[action]int{}
	for _, c := range p.changes {
		count[c.action]++
		_, _ = fmt.Fprintln(out, c)
	}
	_, _ = fmt.Fprintf(out, "Plan: %d to create, %d to update, %d to delete.\n", count[create], count[update], count[remove])
}

// fieldNames returns the fields that any row has. All others are the service's, and are left alone.
func fieldNames(rows []row) map[string]bool {
	names := map[string]bool{}
	for _, r := range rows {
		for name := range r.fields {
			names[name] = true
		}
	}
	return names
}

// differences returns the named fields in which t must change, with their new values.
func differences(r row, t thing, names map[string]bool) object {
	fields := object{}
	for name := range names {
		wanted := valueOrNull(r.fields, name)
		if !sameValue(wanted, valueOrNull(t.fields, name)) {
			fields[name] = wanted
		}
	}
	return fields
}

func valueOrNull(fields object, name string) json.RawMessage {
	if value, has := fields[name]; has {
		return value
	}
	return json.RawMessage("null")
}
