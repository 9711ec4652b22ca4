package main

import (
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
	keep   action = "keep" // only printed, in place of a delete that was not asked for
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
	writes  []change // creates and updates
	deletes []change // of the things that no row stands for

	keysHeld int // how many different keys the collection has
	keysGone int // how many of those the file lacks
}

func makePlan(rows []row, things []thing) (plan, error) {
	pairs, err := pairRows(rows, things)
	if err != nil {
		return plan{}, err
	}

	var p plan
	compared := schemaOf(rows)
	isPaired := map[string]bool{} // by the thing's id

	for _, r := range rows {
		t, exists := pairs[r.key]
		if !exists {
			p.writes = append(p.writes, change{action: create, key: r.key, fields: r.fields})
			continue
		}
		isPaired[t.id] = true

		if fields := compared.differences(r.fields, t.fields); len(fields) > 0 {
			p.writes = append(p.writes, change{action: update, key: r.key, id: t.id, fields: fields})
		}
	}

	keysHeld := map[string]bool{}
	for _, t := range things {
		keysHeld[t.key] = true

		if !isPaired[t.id] {
			p.deletes = append(p.deletes, change{action: remove, key: t.key, id: t.id})
		}
	}

	p.keysHeld = len(keysHeld)
	p.keysGone = len(keysHeld) - len(pairs)
	return p, nil
}

// print names each change. Unless mayDelete is set, it names the things to delete as kept.
func (p *plan) print(out io.Writer, mayDelete bool) {
	count := map[action]int{}
	for _, c := range p.writes {
		count[c.action]++
		_, _ = fmt.Fprintln(out, c)
	}

	for _, c := range p.deletes {
		if !mayDelete {
			c.action = keep
		}
		count[c.action]++
		_, _ = fmt.Fprintln(out, c)
	}

	_, _ = fmt.Fprintf(out, "Plan: %d to create, %d to update, %d to delete.\n", count[create], count[update], count[remove])
	if count[keep] > 0 {
		_, _ = fmt.Fprintf(out, "Kept: %d that no row stands for. To delete them, add -delete.\n", count[keep])
	}
}
