// Package address builds the URLs that requests go to, and refuses those that are unsafe.
//
// Every request carries a secret, so it must go only where the user meant it to. [ParseEndpoint]
// reads a base URL, and [SameOrigin] tells whether another URL is on the same server.
//
// Paths are often made from data, which must not be able to change the endpoint. [Fill] puts ids
// into a path, and [Resolve] joins a path to the base URL.
package address

import (
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"strings"
)

// DefaultBaseURL is the service's own address.
const DefaultBaseURL = "https://dock.at-harbor.com"

// ErrPlainHTTP is the cause when a URL is refused only because it is not encrypted.
var ErrPlainHTTP = errors.New("plain http, which would expose the secret")

// ParseEndpoint parses a URL that secrets will be sent to. It drops slashes at the end, and puts
// the host in lower case.
//
// The URL must be https, and hold no user, query, fragment, "." or "..". Plain http is accepted
// only for this machine, or if allowHTTP is set. The errors call the URL name and never quote it,
// since it might hold a secret.
func ParseEndpoint(name, raw string, allowHTTP bool) (*url.URL, error) {
	u, err := url.Parse(strings.TrimRight(raw, "/"))
	if err != nil || !isWebURL(u) {
		return nil, fmt.Errorf("linkharbor: the %s must look like https://host/path", name)
	}

	if u.User != nil || u.RawQuery != "" || u.Fragment != "" {
		return nil, fmt.Errorf("linkharbor: the %s cannot hold a user, a query or a fragment", name)
	}
	if hasDotSegment(u.EscapedPath()) {
		return nil, fmt.Errorf(`linkharbor: the %s holds a "." or ".." segment`, name)
	}

	u.Host = strings.ToLower(u.Host)

	exposesSecret := u.Scheme == "http" && !IsThisMachine(u.Hostname())
	if exposesSecret && !allowHTTP {
		return nil, fmt.Errorf("linkharbor: the %s is %w; use https or WithInsecureHTTP", name, ErrPlainHTTP)
	}
	return u, nil
}

// isWebURL reports whether u is an http or https URL with a host.
func isWebURL(u *url.URL) bool {
	hasWebScheme := u.Scheme == "https" || u.Scheme == "http"
	return hasWebScheme && u.Hostname() != ""
}

// IsThisMachine reports whether hostname is "localhost", in any case, or a loopback address.
func IsThisMachine(hostname string) bool {
	if strings.EqualFold(hostname, "localhost") {
		return true
	}

	ip, err := netip.ParseAddr(hostname)
	return err == nil && ip.IsLoopback()
}

// SameOrigin reports whether a and b have the same scheme, host and port. The case of the host does
// not matter, nor whether a default port is written out.
func SameOrigin(a, b *url.URL) bool {
	sameHost := strings.EqualFold(a.Hostname(), b.Hostname())
	return a.Scheme == b.Scheme && sameHost && portOf(a) == portOf(b)
}

// portOf returns u's port, or else the default port of its scheme.
func portOf(u *url.URL) string {
	switch {
	case u.Port() != "":
		return u.Port()
	case u.Scheme == "http":
		return "80"
	default:
		return "443"
	}
}
