package proxy

// This file drops the headers that must not cross the proxy.

import (
	"maps"
	"net/http"
	"slices"
	"strings"
)

// dropHopByHop removes the headers that are about one connection, and not about the message.
func dropHopByHop(header http.Header) {
	for _, name := range members(header, "Connection") {
		header.Del(name)
	}

	for _, name := range []string{
		"Connection", "Keep-Alive", "Proxy-Authenticate", "Proxy-Authorization", "Proxy-Connection",
		"Te", "Trailer", "Transfer-Encoding", "Upgrade",
	} {
		header.Del(name)
	}
}

// dropForwarding removes the headers in which gateways say where a request came from, or was sent to.
// They would show the service the inside of the caller's network. The service also counts and locks
// by IP address, and might take the address from one of them.
func dropForwarding(header http.Header) {
	maps.DeleteFunc(header, func(name string, _ []string) bool {
		// Some servers read an underscore as a hyphen.
		name = strings.ReplaceAll(strings.ToLower(name), "_", "-")

		namesAddress := strings.HasSuffix(name, "-ip") || strings.HasSuffix(name, "-ipv6")
		isOfGateway := strings.HasPrefix(name, "x-original-") || strings.HasPrefix(name, "x-envoy-")
		isOtherKnown := slices.Contains([]string{"via", "x-remote-addr", "x-rewrite-url", "x-host", "x-scheme"}, name)

		return strings.Contains(name, "forwarded") || namesAddress || isOfGateway || isOtherKnown
	})
}
