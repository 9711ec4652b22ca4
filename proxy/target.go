package proxy

// This file decides where a request may go.

import (
	"cmp"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/linkharbor/linkharbor/internal/address"
)

// targetOf returns the URL under the base URL that r asks for, or else the answer that refuses r.
func targetOf(baseURL *url.URL, r *http.Request) (*url.URL, *answer) {
	const useAsBaseURL = "This is no general proxy. Use its address as your base URL, " +
		"as in LH_BASE_URL, and not in HTTP_PROXY or HTTPS_PROXY."

	switch {
	case methodOf(r) == http.MethodConnect:
		return nil, notForwarded(http.StatusMethodNotAllowed, useAsBaseURL)
	case r.URL.IsAbs():
		return nil, notForwarded(http.StatusBadRequest, useAsBaseURL)
	case methodOf(r) == http.MethodTrace:
		return nil, notForwarded(http.StatusMethodNotAllowed, "The answer to a TRACE would show the service's token.")
	}

	// RawPath comes first, because EscapedPath forgets a %2F if any other character lacks its escape.
	target, err := address.Resolve(baseURL, cmp.Or(r.URL.RawPath, r.URL.EscapedPath()))
	if err != nil || hasDotSegment(r.URL.Path) {
		return nil, notForwarded(http.StatusBadRequest,
			`The path must look like /v1/pages, with no "//", no "." or ".." segment, and no "#" or "{placeholder}".`)
	}

	target.RawQuery = r.URL.RawQuery
	target.ForceQuery = r.URL.ForceQuery
	return &target, nil
}

// hasDotSegment reports whether any server could find a "." or ".." segment in a decoded path.
func hasDotSegment(path string) bool {
	segments := looseSegments(path)
	return slices.Contains(segments, ".") || slices.Contains(segments, "..")
}

// leadsTo reports whether any server could take target for /v1/resource, or for something below it.
//
// How the service's router reads a path is not known. A spelling of /v1/token that slipped through
// would count a caller's wrong secret toward the lock, or hand that caller a real token.
func leadsTo(target *url.URL, resource string) bool {
	previous := ""
	for _, segment := range looseSegments(target.Path) {
		withoutFormat, _, _ := strings.Cut(segment, ".")
		if previous == "v1" && withoutFormat == resource {
			return true
		}
		previous = segment
	}
	return false
}

// looseSegments splits a decoded path as the most lenient of routers would. They ignore case, spaces,
// empty segments and what follows a ";", and take a backslash for a slash.
func looseSegments(path string) []string {
	isSlash := func(r rune) bool { return r == '/' || r == '\\' }

	var segments []string
	for segment := range strings.FieldsFuncSeq(strings.ToLower(path), isSlash) {
		name, _, _ := strings.Cut(segment, ";")
		if name = strings.TrimSpace(name); name != "" {
			segments = append(segments, name)
		}
	}
	return segments
}

// methodOf returns the method that the client will send for r.
func methodOf(r *http.Request) string {
	return strings.ToUpper(r.Method)
}
