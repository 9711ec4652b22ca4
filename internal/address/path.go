package address

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strings"

	"github.com/linkharbor/linkharbor/internal/wire"
)

// placeholder matches a {name} in a path.
var placeholder = regexp.MustCompile(`\{[^{}/]*\}`)

// Resolve returns the URL for a caller's path, such as /v1/pages?limit=5, under base. It escapes
// characters that a URL cannot hold, and leaves alone what is escaped already.
//
// It fails for a path that could lead somewhere other than the caller meant: one with a host, an
// empty segment, "." or "..", a "#", a control character, an unfilled placeholder or a stray "%".
func Resolve(base *url.URL, path string) (url.URL, error) {
	path, query, err := splitPathAndQuery(path)
	if err != nil {
		return url.URL{}, err
	}

	escapedPath := escapeStrays(joinPaths(base.EscapedPath(), path))

	plainPath, err := url.PathUnescape(escapedPath)
	if err != nil {
		return url.URL{}, errors.New("linkharbor: the path holds a % that escapes nothing; build it with Path")
	}
	if hasDotSegment(escapedPath) {
		return url.URL{}, errors.New(`linkharbor: the path holds a "." or ".." segment`)
	}

	u := url.URL{
		Scheme:   base.Scheme,
		Host:     base.Host,
		Path:     plainPath,
		RawQuery: escapeStrays(query),
	}

	// RawPath keeps the caller's escapes, so that a %2F in an id does not become a slash.
	if escapedPath != plainPath {
		u.RawPath = escapedPath
	}
	return u, nil
}

// splitPathAndQuery cuts what the caller wrote at its "?", and refuses what cannot be a path. The
// path that it returns begins with a slash.
func splitPathAndQuery(text string) (path, query string, err error) {
	text = strings.TrimSpace(text)
	if strings.Contains(text, "#") || wire.HasControl(text) {
		return "", "", errors.New("linkharbor: the path holds # or a control character; escape it with Path or Query")
	}

	path, query, _ = strings.Cut(text, "?")
	if path == "" || strings.Contains(path, "//") {
		return "", "", errors.New("linkharbor: the path must look like /v1/pages, with no host and no empty segment")
	}
	if unfilled := placeholder.FindString(path); unfilled != "" {
		return "", "", fmt.Errorf("linkharbor: the path holds the unfilled placeholder %q; fill it with Path", unfilled)
	}

	if !strings.HasPrefix(path, "/") {
		path = "/" + path
	}
	return path, query, nil
}

// joinPaths appends path to the path of the base URL. People often put the version in both, and it
// then appears only once.
func joinPaths(basePath, path string) string {
	const version = "/v1"

	baseHasVersion := strings.HasSuffix(strings.ToLower(basePath), version)
	pathHasVersion := strings.HasPrefix(path, version+"/")
	if baseHasVersion && pathHasVersion {
		basePath = basePath[:len(basePath)-len(version)]
	}
	return basePath + path
}

// escapeStrays escapes the characters that people type but a URL cannot hold. It does not touch
// "%", so existing escapes stay as they are.
func escapeStrays(text string) string {
	if !strings.ContainsFunc(text, isStray) {
		return text
	}

	// A character outside ASCII is escaped byte by byte.
	var escaped []byte
	for _, b := range []byte(text) {
		if isStray(rune(b)) {
			escaped = fmt.Appendf(escaped, "%%%02X", b)
		} else {
			escaped = append(escaped, b)
		}
	}
	return string(escaped)
}

// isStray reports whether r must be escaped wherever it is in a URL.
func isStray(r rune) bool {
	return r > '~' || strings.ContainsRune(" \"<>\\^`{|}", r)
}

// hasDotSegment reports whether a segment of the path is "." or "..", even in an escaped form. A
// server would resolve it, and so reach another endpoint.
func hasDotSegment(escapedPath string) bool {
	for segment := range strings.SplitSeq(escapedPath, "/") {
		plain, err := url.PathUnescape(segment)
		if err == nil && isDotSegment(plain) {
			return true
		}
	}
	return false
}

func isDotSegment(segment string) bool {
	return segment == "." || segment == ".."
}

// Fill replaces each {name} in template with the next of ids, trimmed and escaped as one segment.
// It fails if there are not as many ids as placeholders, or if an id is empty, "." or "..".
func Fill[S ~string](template string, ids []S) (string, error) {
	// There is one fixed part before each placeholder, and one after the last.
	fixedParts := placeholder.Split(template, -1)

	placeholders := len(fixedParts) - 1
	if placeholders != len(ids) {
		return "", fmt.Errorf("linkharbor: the path has %d placeholders for %d ids", placeholders, len(ids))
	}

	path := fixedParts[0]
	for i, id := range ids {
		segment := strings.TrimSpace(string(id))
		if segment == "" || isDotSegment(segment) {
			return "", fmt.Errorf("linkharbor: %q cannot be an id", segment)
		}

		path += escapeID(segment) + fixedParts[i+1]
	}
	return path, nil
}

// escapeID escapes id for a path or a query, since a placeholder can be in either.
func escapeID(id string) string {
	escaped := url.PathEscape(id)

	// PathEscape leaves these three, which have a meaning in a query.
	escaped = strings.ReplaceAll(escaped, "&", "%26")
	escaped = strings.ReplaceAll(escaped, "=", "%3D")
	escaped = strings.ReplaceAll(escaped, "+", "%2B")
	return escaped
}
