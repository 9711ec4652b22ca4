package main

// This file finds the thing that each row stands for.

import (
	"fmt"
	"slices"
	"strings"
)

// pairRows returns the thing of each row that has one, by the row's key.
//
// A row gets the thing with exactly its key. If there is none, it gets one whose key differs only in
// case or stray spaces, so that a key which was typed anew keeps its thing. Where that would be a
// guess, it fails: aB3 and Ab3 may be a slip, or two short links.
func pairRows(rows []row, things []thing) (map[string]thing, error) {
	alikeRows := map[string][]string{}
	for _, r := range rows {
		alikeRows[fold(r.key)] = append(alikeRows[fold(r.key)], r.key)
	}
	alikeThings := map[string][]thing{}
	for _, t := range things {
		alikeThings[fold(t.key)] = append(alikeThings[fold(t.key)], t)
	}

	pairs := map[string]thing{}
	for _, r := range rows {
		rivals := alikeRows[fold(r.key)]
		candidates := alikeThings[fold(r.key)]

		// A write that landed late can leave several things with one key. The first is the row's.
		exact := slices.IndexFunc(candidates, func(t thing) bool { return t.key == r.key })
		other := slices.IndexFunc(candidates, func(t thing) bool { return t.key != candidates[0].key })

		switch {
		case exact >= 0:
			pairs[r.key] = candidates[exact]
		case len(rivals) > 1:
			return nil, fmt.Errorf("the file's keys %q differ only in case or spaces; "+
				"keep one or, if they are different things, create %q by hand first", rivals, r.key)
		case other >= 0:
			return nil, fmt.Errorf("the file's key %q could mean %q or %q; spell it as the collection does",
				r.key, candidates[0].key, candidates[other].key)
		case len(candidates) > 0:
			pairs[r.key] = candidates[0]
		}
	}
	return pairs, nil
}

func fold(key string) string {
	return strings.ToLower(strings.TrimSpace(key))
}
