// Package routes remembers which bucket the requests to each endpoint fall in. It is
// not safe for concurrent use.
package routes

import "strings"

// MaxRoutes bounds a Table.
const MaxRoutes = 1024

// Route identifies an endpoint, whatever ids its path holds.
type Route uint64

// Of takes every segment after the first for an id, unless it is a plain
// lower-case word.
func Of(method, path string) Route {
	route, position := Route(fnvOffset).with(method), 0
	for segment := range strings.SplitSeq(path, "/") {
		if position++; position > 2 && !isWord(segment) {
			segment = "*"
		}
		route = route.with(segment)
	}
	return route
}

func isWord(segment string) bool {
	return !strings.ContainsFunc(segment, func(r rune) bool { return (r < 'a' || r > 'z') && r != '-' && r != '_' })
}

const fnvOffset, fnvPrime = 14695981039346656037, 1099511628211

// with hashes in one more segment, by FNV-1a.
func (r Route) with(segment string) Route {
	for i := range len(segment) {
		r = (r ^ Route(segment[i])) * fnvPrime
	}
	return (r ^ '/') * fnvPrime
}

// Table maps routes to buckets. The zero Table is empty.
type Table[B any] struct{ known map[Route]B }

// Find returns the bucket of a route, if one has been learnt.
func (t *Table[B]) Find(route Route) (bucket B, found bool) {
	bucket, found = t.known[route]
	return bucket, found
}

// Learn records the bucket that a reply named.
func (t *Table[B]) Learn(route Route, bucket B) {
	if t.known == nil || len(t.known) >= MaxRoutes {
		t.known = map[Route]B{} // one reply each teaches them again
	}
	t.known[route] = bucket
}

// Len returns the number of routes.
func (t *Table[B]) Len() int { return len(t.known) }
