// Package address builds and checks URLs, so that users' text stays text and secrets
// go only where they should.
package address

import (
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"regexp"
	"strings"

	"github.com/linkharbor/linkharbor/internal/wire"
)

// ParseEndpoint checks a URL that secrets will be sent to. Its errors never
// quote the URL, which might hold one.
func ParseEndpoint(name, raw string, allowHTTP bool) (*url.URL, error) {
	u, err := url.Parse(strings.TrimRight(raw, "/"))
	switch {
	case err != nil || u.Hostname() == "" || u.Scheme != "https" && u.Scheme != "http":
		return nil, fmt.Errorf("linkharbor: the %s must look like https://host/path", name)
	case u.User != nil || u.RawQuery != "" || u.Fragment != "":
		return nil, fmt.Errorf("linkharbor: the %s cannot hold a user, a query or a fragment", name)
	case hasDotSegment(u.EscapedPath()):
		return nil, fmt.Errorf(`linkharbor: the %s holds a "." or ".." segment`, name)
	}
	u.Host = strings.ToLower(u.Host)
	ip, _ := netip.ParseAddr(u.Hostname()) // a name gives the zero Addr, which is not loopback
	if u.Scheme == "http" && !allowHTTP && u.Hostname() != "localhost" && !ip.IsLoopback() {
		return nil, fmt.Errorf("linkharbor: the %s is plain http, which would expose the secret; use https or WithInsecureHTTP", name)
	}
	return u, nil
}

// Resolve appends a caller's path to base.
func Resolve(base *url.URL, path string) (url.URL, error) {
	path = strings.TrimSpace(path)
	if strings.Contains(path, "#") || wire.HasControl(path) {
		return url.URL{}, errors.New("linkharbor: the path holds # or a control character; escape it with Path or Query")
	}
	path, query, _ := strings.Cut(path, "?")
	if path == "" || strings.Contains(path, "//") {
		return url.URL{}, errors.New("linkharbor: the path must look like /v1/pages, with no host and no empty segment")
	}
	if strings.Contains(path, "{") && placeholder.MatchString(path) {
		return url.URL{}, fmt.Errorf("linkharbor: the path holds the unfilled placeholder %q; fill it with Path", placeholder.FindString(path))
	}
	if path[0] != '/' {
		path = "/" + path
	}
	prefix := base.EscapedPath()
	if strings.HasPrefix(path, "/v1/") && strings.HasSuffix(strings.ToLower(prefix), "/v1") {
		prefix = prefix[:len(prefix)-len("/v1")]
	}
	u := url.URL{Scheme: base.Scheme, Host: base.Host, RawPath: escapeStrays(prefix + path), RawQuery: escapeStrays(query)}
	var err error
	if u.Path, err = url.PathUnescape(u.RawPath); err != nil {
		return url.URL{}, errors.New("linkharbor: the path holds a % that escapes nothing; build it with Path")
	}
	if hasDotSegment(u.RawPath) {
		return url.URL{}, errors.New(`linkharbor: the path holds a "." or ".." segment`)
	}
	if u.RawPath == u.Path {
		u.RawPath = ""
	}
	return u, nil
}

// escapeStrays escapes what people type but a URL cannot hold, and leaves
// existing escapes alone.
func escapeStrays(text string) string {
	isStray := func(r rune) bool { return r > '~' || strings.ContainsRune(" \"<>\\^`{|}", r) }
	if !strings.ContainsFunc(text, isStray) {
		return text
	}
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

// SameOrigin compares scheme, host and port.
func SameOrigin(a, b *url.URL) bool {
	port := func(u *url.URL) string {
		if port := u.Port(); port != "" {
			return port
		}
		if u.Scheme == "http" {
			return "80"
		}
		return "443"
	}
	return a.Scheme == b.Scheme && strings.EqualFold(a.Hostname(), b.Hostname()) && port(a) == port(b)
}

func hasDotSegment(escapedPath string) bool {
	for segment := range strings.SplitSeq(escapedPath, "/") {
		if plain, _ := url.PathUnescape(segment); isDotSegment(plain) {
			return true
		}
	}
	return false
}

func isDotSegment(segment string) bool { return segment == "." || segment == ".." }

var placeholder = regexp.MustCompile(`\{[^{}/]*\}`)

// Fill puts an id, escaped as one segment, in place of each {name}.
func Fill[S ~string](template string, ids []S) (string, error) {
	parts := placeholder.Split(template, -1)
	if len(parts) != len(ids)+1 {
		return "", fmt.Errorf("linkharbor: the path has %d placeholders for %d ids", len(parts)-1, len(ids))
	}
	path := parts[0]
	for i, id := range ids {
		segment := strings.TrimSpace(string(id))
		if segment == "" || isDotSegment(segment) {
			return "", fmt.Errorf("linkharbor: %q cannot be an id", segment)
		}
		// PathEscape leaves these, which would matter in a query.
		path += strings.NewReplacer("&", "%26", "=", "%3D", "+", "%2B").Replace(url.PathEscape(segment)) + parts[i+1]
	}
	return path, nil
}
