package integration_test

import (
	"context"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"net/url"
	"runtime"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	lh "github.com/linkharbor/linkharbor"
	fake "github.com/linkharbor/linkharbor/linkharbortest"
)

// onDefaultTransport returns a client that was given no http.Client, in a program whose
// default transport is base.
func onDefaultTransport(t *testing.T, base http.RoundTripper, url string, opts ...lh.Option) *lh.Client {
	t.Helper()
	before := http.DefaultTransport
	http.DefaultTransport = base
	t.Cleanup(func() { http.DefaultTransport = before })
	client, err := lh.NewClient(append(opts, lh.WithBaseURL(url), lh.WithAPIKey(fake.KeyID, fake.KeySecret))...)
	require.NoError(t, err)
	return client
}

func TestOverTLS(t *testing.T) {
	if testing.Short() {
		t.Skip("it runs in real time")
	}

	for major, maxHandshakes := range map[int]int32{1: 32, 2: 2} {
		t.Run(fmt.Sprint("HTTP ", major), func(t *testing.T) {
			var handshakes, proxyAsked atomic.Int32
			server := fake.New()
			server.SetLimit(1_000_000)
			server.SetLatency(2 * time.Millisecond)
			server.Handle("POST /v1/x", func(_ http.ResponseWriter, r *http.Request) { assert.Equal(t, major, r.ProtoMajor) })
			web := httptest.NewUnstartedServer(server)
			web.EnableHTTP2, web.Config.ErrorLog = major == 2, log.New(io.Discard, "", 0)
			web.Config.ConnState = func(_ net.Conn, state http.ConnState) {
				if state == http.StateNew {
					handshakes.Add(1)
				}
			}
			web.StartTLS()
			defer web.Close()
			base := web.Client().Transport.(*http.Transport)
			base.Proxy = func(*http.Request) (*url.URL, error) { proxyAsked.Add(1); return nil, nil }
			client := onDefaultTransport(t, base, web.URL, lh.WithRetries(5, time.Millisecond))
			for range 30 {
				listAtOnce(t, client, 16)
			}
			assert.LessOrEqual(t, handshakes.Load(), maxHandshakes)
			assert.Positive(t, proxyAsked.Load(), "the program's proxy setting applies")
			assert.Zero(t, base.MaxIdleConnsPerHost, "and its transport is not changed")

			server.Inject(fake.Fault{AfterHandling: true, Times: 2})
			require.ErrorIs(t, client.Do(t.Context(), "POST", "/v1/x", "body", nil), lh.ErrOutcomeUnknown)
			mustList(t, client, 1)
			require.NoError(t, client.Do(t.Context(), "POST", "/v1/x", nil, nil))
			assert.Equal(t, 480+4, server.Stats().Calls)
		})
	}
}

func TestAMockInPlaceOfTheDefaultTransportIsUsed(t *testing.T) {
	assert.NoError(t, list(t, onDefaultTransport(t, fake.New().Transport(), fake.BaseURL)))
}

func TestAJarIsKept(t *testing.T) {
	jar, err := cookiejar.New(nil)
	require.NoError(t, err)
	server := fake.New()
	server.Inject(ok(header("Set-Cookie", "route=a")))
	mustList(t, another(t, server, lh.WithHTTPClient(&http.Client{Transport: server.Transport(), Jar: jar})), 2)
	assert.Equal(t, "route=a", apiCalls(server)[1].Header.Get("Cookie"))
}

// nat is an in-memory network that can forget its connections without telling either end.
type nat struct {
	accepted   chan net.Conn
	generation atomic.Int32
	dialled    recorder[net.Conn]
}

type natConn struct {
	net.Conn
	forgotten func() bool
}

func (c natConn) Write(p []byte) (int, error) {
	if c.forgotten() {
		return len(p), nil
	}
	return c.Conn.Write(p)
}

func (n *nat) dial(context.Context, string, string) (net.Conn, error) {
	near, far := net.Pipe()
	generation := n.generation.Load()
	forgotten := func() bool { return n.generation.Load() != generation }
	n.dialled.add(far)
	n.accepted <- natConn{far, forgotten}
	return natConn{near, forgotten}, nil
}

func (n *nat) Accept() (net.Conn, error) {
	if conn, open := <-n.accepted; open {
		return conn, nil
	}
	return nil, net.ErrClosed
}

func (n *nat) Close() error { return nil }

func (*nat) Addr() net.Addr { return &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: 443} }

// emptyPools empties every sync.Pool of the process. The first collection sets a pool's
// items aside, and the second drops them.
//
// The HTTP/2 server of Go 1.25 keeps channels in one pool for all servers. A channel belongs
// to the synctest bubble that made it, and a server that takes it from outside that bubble
// panics. So a bubble that serves HTTP/2 must find that pool empty, and leave it empty.
func emptyPools() {
	runtime.GC()
	runtime.GC()
}

func TestAConnectionThatGoesSilent(t *testing.T) {
	emptyPools()
	for name, c := range map[string]struct {
		h2              bool
		timeout, within time.Duration
	}{
		"HTTP 2 is found out by a ping":      {true, 30 * time.Second, 16 * time.Second},
		"HTTP 2 is left after a timeout":     {true, time.Second, 2 * time.Second},
		"a pool of HTTP 1.1 is left as well": {false, time.Second, 2 * time.Second},
	} {
		bubble(t, name, func(t *testing.T) {
			network, server := &nat{accepted: make(chan net.Conn)}, fake.New()
			web := &httptest.Server{Listener: network, EnableHTTP2: c.h2, Config: &http.Server{Handler: server, ErrorLog: log.New(io.Discard, "", 0)}}
			web.StartTLS()
			base := web.Client().Transport.(*http.Transport)
			base.DialContext = network.dial
			client := onDefaultTransport(t, base, web.URL)
			server.SetLatency(10 * time.Millisecond)
			listAtOnce(t, client, 40)

			network.generation.Add(1)
			var resp lh.Response
			assert.Less(t, mustList(t, client, 1, lh.AttemptTimeout(c.timeout), lh.Capture(&resp)), c.within)
			assert.Equal(t, 2, resp.Attempts)

			close(network.accepted)
			for _, conn := range network.dialled.take() {
				require.NoError(t, conn.Close())
			}
			time.Sleep(time.Minute)
		})
		emptyPools()
	}
}
