package linkharbortest

import (
	"net/http"
	"strings"
)

// selector decides which requests a Fault is about, from the fault's Method and Path.
type selector struct {
	method string // empty for all methods
	path   string // empty for all paths but that of the token exchange

	// pattern is nil if path is to be matched exactly. Otherwise it is a ServeMux whose
	// only route is path, so that patterns mean the same here as they do for Handle.
	pattern *http.ServeMux
}

// newSelector reads the Method and the Path of a Fault. It forgives stray spaces, and a
// path without its leading slash. It panics if path is a malformed pattern.
func newSelector(method, path string) selector {
	method = strings.TrimSpace(method)
	path = strings.TrimSpace(path)
	isBarePath := strings.HasPrefix(path, "/")

	// A first word that holds a slash is no method, but part of a path with a space in it.
	firstWord, rest, hasSpace := strings.Cut(path, " ")
	startsWithMethod := hasSpace && !strings.Contains(firstWord, "/")
	if startsWithMethod {
		method = firstWord
		path = strings.TrimSpace(rest)
	}

	if path != "" && !strings.HasPrefix(path, "/") {
		path = "/" + path
	}

	// "POST /v1/" is written like a pattern for Handle, so it covers the paths below it.
	// A bare "/v1/" is an exact path like any other.
	hasWildcard := strings.Contains(path, "{")
	coversSubtree := strings.HasSuffix(path, "/") && !isBarePath

	s := selector{method: method, path: path}
	if hasWildcard || coversSubtree {
		s.pattern = http.NewServeMux()
		s.pattern.Handle(path, http.NotFoundHandler()) // The handler is never run.
	}
	return s
}

func (s selector) selects(r *http.Request) bool {
	methodFits := s.method == "" || strings.EqualFold(s.method, r.Method)
	if !methodFits {
		return false
	}

	switch {
	case s.pattern != nil:
		_, matched := s.pattern.Handler(r)
		return matched != ""
	case s.path == "":
		// A client begins with an exchange, which would use up a fault meant for its call.
		return r.URL.Path != tokenPath
	default:
		return r.URL.Path == s.path
	}
}
