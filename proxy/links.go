package proxy

// This file makes the links in a reply's headers lead back to the proxy. A caller who followed one to the
// service would get a 401 there, since its token is the proxy's.

import (
	"net/http"
	"net/url"
	"regexp"
	"strings"

	"github.com/linkharbor/linkharbor/internal/address"
)

// linkTarget matches a target in a Link header. It matches a quoted parameter too, so that nothing
// inside one is taken for a target.
var linkTarget = regexp.MustCompile(`<[^>]*>|"(?:[^"\\]|\\.)*"`)

// links rewrites the links of one reply.
type links struct {
	base   *url.URL // the service's base URL
	target *url.URL // where the request went
	proxy  url.URL  // the scheme and host by which the caller knows the proxy
}

// originOf returns the scheme and host that the caller of r has used.
func originOf(r *http.Request) url.URL {
	origin := url.URL{Scheme: "http", Host: r.Host}
	if r.TLS != nil || strings.EqualFold(r.Header.Get("X-Forwarded-Proto"), "https") {
		origin.Scheme = "https"
	}
	return origin
}

// rewrite changes header in place.
func (l links) rewrite(header http.Header) {
	for _, name := range []string{"Location", "Content-Location"} {
		for i, value := range header[name] {
			header[name][i] = l.forCaller(value)
		}
	}

	for i, value := range header["Link"] {
		header["Link"][i] = linkTarget.ReplaceAllStringFunc(value, l.forCallerInLink)
	}
}

func (l links) forCallerInLink(match string) string {
	if !strings.HasPrefix(match, "<") {
		return match
	}
	return "<" + l.forCaller(strings.Trim(match, "<>")) + ">"
}

// forCaller returns the link that takes the caller where the service's link was meant to.
func (l links) forCaller(link string) string {
	written, err := url.Parse(link)
	if err != nil {
		return link
	}

	meant := l.target.ResolveReference(written)
	if !address.SameOrigin(meant, l.base) {
		return link
	}

	path, isUnderBase := l.pathAtProxy(meant.EscapedPath())
	if !isUnderBase {
		return meant.String()
	}

	// The path came from EscapedPath, so its escapes are sound.
	meant.Path, _ = url.PathUnescape(path)
	meant.RawPath = path

	// A link that was written without a host stays so.
	if written.Host == "" {
		return (&url.URL{Path: meant.Path, RawPath: path, RawQuery: meant.RawQuery, Fragment: meant.Fragment}).String()
	}

	meant.Scheme = l.proxy.Scheme
	meant.Host = l.proxy.Host
	return meant.String()
}

// pathAtProxy returns the path that the proxy turns into the service's path. It reports false if there is none.
func (l links) pathAtProxy(servicePath string) (string, bool) {
	const version = "/v1"

	basePath := l.base.EscapedPath()
	rest, isUnderBase := strings.CutPrefix(servicePath, basePath+"/")
	if !isUnderBase || strings.HasPrefix(rest, "/") {
		return "", false
	}

	// Callers begin their paths with the version, even if the base URL has it too.
	if strings.HasSuffix(basePath, version) {
		return version + "/" + rest, true
	}
	return "/" + rest, true
}
