// Package routes remembers which bucket the requests to each endpoint fall in. It is
// not safe for concurrent use.
package routes

import "strings"

// MaxRoutes bounds a Table.
const MaxRoutes = 1024

// Route identifies an endpoint. An id can look like any word, so it holds three
// guesses at which segments after the resource are ids, from the narrowest: those that
// are not lower-case words; every other one too, as in /v1/pages/{id}/links; all.
type Route [3]uint64

// Of returns the route of a request.
func Of(method, path string) (route Route) {
	// The resource follows the version, or else comes first.
	start := 1
	if version := strings.Index(path, "/v1/"); version >= 0 {
		start = version + len("/v1/")
	}
	start = min(start, len(path))
	resource, rest, more := strings.Cut(path[start:], "/")
	for guess := range route {
		route[guess] = hash(hash(hash(fnvOffset+uint64(guess), method), path[:start]), resource)
	}
	for atID := true; more; atID = !atID {
		var segment string
		if segment, rest, more = strings.Cut(rest, "/"); !isWord(segment) {
			segment = "*"
		}
		route[0], route[2] = hash(route[0], segment), hash(route[2], "*")
		if atID {
			segment = "*"
		}
		route[1] = hash(route[1], segment)
	}
	return route
}

func isWord(segment string) bool {
	return !strings.ContainsFunc(segment, func(r rune) bool { return (r < 'a' || r > 'z') && r != '-' && r != '_' })
}

const fnvOffset, fnvPrime = 14695981039346656037, 1099511628211

// hash adds one more segment, by FNV-1a.
func hash(h uint64, segment string) uint64 {
	for i := range len(segment) {
		h = (h ^ uint64(segment[i])) * fnvPrime
	}
	return (h ^ '/') * fnvPrime
}

// Table maps routes to buckets. The zero Table is empty.
type Table[B any] struct{ known map[uint64]B }

// Find returns the bucket of the closest route that has been learnt.
func (t *Table[B]) Find(route Route) (bucket B, found bool) {
	for _, guess := range route {
		if bucket, found = t.known[guess]; found {
			break
		}
	}
	return bucket, found
}

// Learn records the bucket that a reply named.
func (t *Table[B]) Learn(route Route, bucket B) {
	if t.known == nil || len(t.known)+len(route) > MaxRoutes {
		t.known = map[uint64]B{} // one reply each teaches them again
	}
	for _, guess := range route {
		t.known[guess] = bucket
	}
}

// Len returns the number of entries.
func (t *Table[B]) Len() int { return len(t.known) }
