package roundtrip

import (
	"cmp"
	"net/http"
	"sync/atomic"
	"time"
)

// An HTTP/2 connection that has been silent for pingAfter is pinged, and is closed if no
// answer comes within pingTimeout. A dead one is so found well within an attempt's default 30 s.
const (
	pingAfter   = 10 * time.Second
	pingTimeout = 5 * time.Second
)

// Pool holds the connections of a client that was given no transport. It uses a copy of
// http.DefaultTransport, and so has the program's proxy and TLS settings. The copy keeps more
// idle connections, and pings those that speak HTTP/2.
//
// A Pool is safe for concurrent use once its Size is set.
type Pool struct {
	// Size is how many idle connections to keep for a host.
	Size int

	// current is nil before the first request, and after retire.
	current atomic.Pointer[tunedTransport]
}

// tunedTransport is a Pool's copy of http.DefaultTransport.
type tunedTransport struct {
	*http.Transport

	// original is what it was copied from.
	original *http.Transport
}

// transport returns the transport for the next request. It makes a new copy if there is none,
// or if the program has replaced http.DefaultTransport since the last one was made.
func (p *Pool) transport() http.RoundTripper {
	original, ok := http.DefaultTransport.(*http.Transport)
	if !ok {
		// The program has put a mock or a tracer there, which cannot be copied.
		return http.DefaultTransport
	}

	for {
		current := p.current.Load()
		if current != nil && current.original == original {
			return current
		}

		// If several goroutines get here together, one copy wins, and all find it next time round.
		p.current.CompareAndSwap(current, tune(original, p.Size))
	}
}

// tune returns a copy of original that keeps size idle connections for a host, that pings, and whose errors
// give the status of a proxy that refuses CONNECT. Ping settings that the program has made stay.
func tune(original *http.Transport, size int) *tunedTransport {
	transport := original.Clone()
	transport.MaxIdleConns = 0 // There is no limit across hosts.
	transport.MaxIdleConnsPerHost = size

	var http2 http.HTTP2Config
	if transport.HTTP2 != nil {
		http2 = *transport.HTTP2
	}
	http2.SendPingTimeout = cmp.Or(http2.SendPingTimeout, pingAfter)
	http2.PingTimeout = cmp.Or(http2.PingTimeout, pingTimeout)
	transport.HTTP2 = &http2

	reportConnectStatus(transport)

	return &tunedTransport{Transport: transport, original: original}
}

// retire stops using a transport on which a request has timed out, since its other
// connections may be just as dead. Requests that are under way on it go on. A transport that
// is not a Pool's is left alone.
func (p *Pool) retire(used http.RoundTripper) {
	tuned, ok := used.(*tunedTransport)
	if !ok {
		return
	}

	p.current.CompareAndSwap(tuned, nil)
	tuned.CloseIdleConnections()
}

// Shared is a transport that hands each request to whatever http.DefaultTransport is at that
// moment, as an http.Client without a Transport does.
type Shared struct{}

// RoundTrip implements http.RoundTripper.
func (Shared) RoundTrip(req *http.Request) (*http.Response, error) {
	return http.DefaultTransport.RoundTrip(req)
}
