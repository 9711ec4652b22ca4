// Package routes tells which requests go to the same endpoint, and remembers which
// rate-limit bucket each endpoint falls in.
//
// The client does not know the service's endpoints. It sees only paths, such as
// /v1/pages/home/links, in which an id can look like any other word. So [Of] makes
// three guesses at which segments are ids, and a [Table] answers by the narrowest guess
// that it has learnt something about.
package routes

import (
	"hash/fnv"
	"strings"
)

// Route identifies an endpoint. It holds a hash of the request's method and path for
// each of three guesses at which segments are ids, from the narrowest to the widest.
// For /v1/pages/home/links/42/stats, the guesses are:
//
//	/v1/pages/home/links/*/stats
//	/v1/pages/*/links/*/stats
//	/v1/pages/*/*/*/*
//
// A Route holds hashes and not text, so that it is small however long the path is.
type Route [3]uint64

// guess is a way to tell which segments after the resource are ids. It is also an
// index into a Route.
type guess int

const (
	// nonWordsAreIDs takes a segment for an id only if it is not a lower-case word.
	nonWordsAreIDs guess = iota

	// everyOtherIsID also takes the first, third and so on for ids, as in
	// /v1/pages/{id}/links.
	everyOtherIsID

	// allAreIDs takes every segment for an id.
	allAreIDs
)

// Of returns the route of a request.
func Of(method, path string) Route {
	resource, rest := cutAfterResource(path)

	return Route{
		nonWordsAreIDs.hash(method, resource, rest),
		everyOtherIsID.hash(method, resource, rest),
		allAreIDs.hash(method, resource, rest),
	}
}

// Endpoint returns the guess that fits most APIs, such as /v1/pages/*/links.
func (r Route) Endpoint() uint64 {
	return r[everyOtherIsID]
}

// cutAfterResource cuts /v1/pages/home/links into "/v1/pages" and "/home/links". The
// resource is the segment after the version, or the first segment if there is no version.
func cutAfterResource(path string) (resource, rest string) {
	const version = "/v1/"

	start := min(len("/"), len(path))
	if index := strings.Index(path, version); index >= 0 {
		start = index + len(version)
	}

	length := strings.Index(path[start:], "/")
	if length < 0 {
		return path, ""
	}
	return path[:start+length], path[start+length:]
}

// hash hashes a request's method and path, with "*" for each segment of rest that g
// takes for an id.
func (g guess) hash(method, resource, rest string) uint64 {
	h := fnv.New64a()

	// A Table keeps all guesses in one map, so two that give the same text must still differ.
	h.Write([]byte{byte(g)})
	h.Write([]byte(method))
	h.Write([]byte(" "))
	h.Write([]byte(resource))

	segments, hasSegments := strings.CutPrefix(rest, "/")
	if !hasSegments {
		return h.Sum64()
	}

	position := 0
	for segment := range strings.SplitSeq(segments, "/") {
		if g.takesForID(segment, position) {
			segment = "*"
		}
		h.Write([]byte("/"))
		h.Write([]byte(segment))
		position++
	}
	return h.Sum64()
}

// takesForID reports whether g takes a segment for an id. The segment right after the
// resource has position 0.
func (g guess) takesForID(segment string, position int) bool {
	switch g {
	case nonWordsAreIDs:
		return !isWord(segment)
	case everyOtherIsID:
		return position%2 == 0 || !isWord(segment)
	default:
		return true
	}
}

// isWord reports whether segment holds nothing but lower-case letters, "-" and "_".
func isWord(segment string) bool {
	for _, r := range segment {
		isLetter := r >= 'a' && r <= 'z'
		if !isLetter && r != '-' && r != '_' {
			return false
		}
	}
	return true
}
