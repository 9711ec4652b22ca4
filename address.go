package linkharbor

import (
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"regexp"
	"strings"
	"unicode"
)

const maxURIBytes = 16 << 10

var placeholder = regexp.MustCompile(`\{[^{}/]*\}`)

// Path fills each {name} of template with an id, escaped as one segment. It
// refuses an id that is empty, "." or "..", as those would change the endpoint.
func Path[S ~string](template string, ids ...S) (string, error) {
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

// parseEndpoint checks a URL that secrets will be sent to. Its errors never
// quote the URL, which might hold one.
func parseEndpoint(name, raw string, allowHTTP bool) (*url.URL, error) {
	u, err := url.Parse(strings.TrimRight(raw, "/"))
	switch {
	case err != nil || u.Hostname() == "" || u.Scheme != "https" && u.Scheme != "http":
		return nil, fmt.Errorf("linkharbor: the %s must look like https://host/path", name)
	case u.User != nil || u.RawQuery != "" || u.Fragment != "":
		return nil, fmt.Errorf("linkharbor: the %s cannot hold a user, a query or a fragment", name)
	}
	u.Host = strings.ToLower(u.Host)
	ip, _ := netip.ParseAddr(u.Hostname()) // a name gives the zero Addr, which is not loopback
	if u.Scheme == "http" && !allowHTTP && u.Hostname() != "localhost" && !ip.IsLoopback() {
		return nil, fmt.Errorf("linkharbor: the %s is plain http, which would expose the secret; use https or WithInsecureHTTP", name)
	}
	return u, nil
}

// resolve appends a caller's path to base.
func resolve(base *url.URL, path string) (url.URL, error) {
	path = strings.TrimSpace(path)
	if len(path) > maxURIBytes {
		return url.URL{}, uriTooLong(len(path))
	}
	if strings.Contains(path, "#") || hasControl(path) {
		return url.URL{}, errors.New("linkharbor: the path holds # or a control character; escape it with Path or Query")
	}
	path, query, _ := strings.Cut(path, "?")
	if path == "" || strings.Contains(path, "//") {
		return url.URL{}, errors.New("linkharbor: the path must look like /v1/pages, with no host and no empty segment")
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
	for segment := range strings.SplitSeq(u.RawPath, "/") {
		if plain, _ := url.PathUnescape(segment); isDotSegment(plain) {
			return url.URL{}, errors.New(`linkharbor: the path holds a "." or ".." segment`)
		}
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

func uriTooLong(size int) error {
	return fmt.Errorf("%w: path and query are %d bytes, and the limit is %d", ErrTooLarge, size, maxURIBytes)
}

func sameOrigin(a, b *url.URL) bool {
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

func isDotSegment(segment string) bool { return segment == "." || segment == ".." }

func hasControl(text string) bool { return strings.ContainsFunc(text, unicode.IsControl) }

func isHTTPToken(text string) bool {
	return text != "" && !strings.ContainsFunc(text, func(r rune) bool {
		return r <= ' ' || r > '~' || strings.ContainsRune(`"(),/:;<=>?@[\]{}`, r)
	})
}
