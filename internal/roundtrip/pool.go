package roundtrip

import (
	"cmp"
	"net/http"
	"sync/atomic"
	"time"
)

// A silent HTTP/2 connection is closed well within an attempt's default 30 s.
const pingAfter, pingTimeout = 10 * time.Second, 5 * time.Second

// Pool is the transport of a client that was given none: a copy of
// http.DefaultTransport, and so of its proxy and TLS settings, tuned for this job.
type Pool struct {
	Size    int
	current atomic.Pointer[tuned]
}

type tuned struct {
	*http.Transport
	from *http.Transport
}

func (p *Pool) transport() http.RoundTripper {
	base, ok := http.DefaultTransport.(*http.Transport)
	if !ok {
		return http.DefaultTransport // the program has put a mock or a tracer there
	}
	for {
		t := p.current.Load()
		if t != nil && t.from == base {
			return t
		}
		fresh := &tuned{base.Clone(), base}
		fresh.MaxIdleConns, fresh.MaxIdleConnsPerHost = 0, p.Size
		h2 := *cmp.Or(fresh.HTTP2, new(http.HTTP2Config))
		h2.SendPingTimeout, h2.PingTimeout = cmp.Or(h2.SendPingTimeout, pingAfter), cmp.Or(h2.PingTimeout, pingTimeout)
		fresh.HTTP2 = &h2
		p.current.CompareAndSwap(t, fresh)
	}
}

// retire starts afresh after a request timed out on used, as its other connections may
// be just as dead. Requests that are under way there go on.
func (p *Pool) retire(used http.RoundTripper) {
	if t, ours := used.(*tuned); ours {
		p.current.CompareAndSwap(t, nil)
		t.CloseIdleConnections()
	}
}

// Shared is http.DefaultTransport at the time of each request, as for an http.Client
// that has no Transport.
type Shared struct{}

// RoundTrip implements http.RoundTripper.
func (Shared) RoundTrip(req *http.Request) (*http.Response, error) {
	return http.DefaultTransport.RoundTrip(req)
}
