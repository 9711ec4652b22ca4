package bench

// These benchmarks run in real time over loopback, with a limit too high to matter.

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/linkharbor/linkharbor/linkharbortest"
	localproxy "github.com/linkharbor/linkharbor/proxy"
)

// proxyOnLoopback returns a caller of the fake, and one of a proxy in front of that fake.
func proxyOnLoopback(b *testing.B) (direct, proxied *advisedCaller) {
	fake := linkharbortest.New()
	fake.SetLimit(1_000_000_000)
	fake.SetRequestsKept(0)
	fake.Handle("GET /v1/rows/{id}", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "{}") })
	service := httptest.NewServer(fake)
	b.Cleanup(service.Close)

	handler, err := localproxy.New(localproxy.Config{
		KeyID:     linkharbortest.KeyID,
		KeySecret: linkharbortest.KeySecret,
		BaseURL:   service.URL,
	})
	require.NoError(b, err)
	b.Cleanup(handler.Close)
	front := httptest.NewServer(handler)
	b.Cleanup(front.Close)

	return &advisedCaller{via: toTestServer{service}}, &advisedCaller{via: toTestServer{front}}
}

// toTestServer sends every request to one server.
type toTestServer struct {
	server *httptest.Server
}

func (s toTestServer) RoundTrip(req *http.Request) (*http.Response, error) {
	req.URL.Scheme = "http"
	req.URL.Host = strings.TrimPrefix(s.server.URL, "http://")
	return s.server.Client().Transport.RoundTrip(req)
}

// BenchmarkProxyAddedTime times the two ways in turns, so that the machine's load hits both alike.
func BenchmarkProxyAddedTime(b *testing.B) {
	direct, proxied := proxyOnLoopback(b)
	timeCall := func(caller *advisedCaller) time.Duration {
		began := time.Now()
		require.NoError(b, caller.listPages())
		return time.Since(began)
	}

	var directTime, proxiedTime time.Duration
	for b.Loop() {
		directTime += timeCall(direct)
		proxiedTime += timeCall(proxied)
	}

	microsecondsPerCall := func(d time.Duration) float64 { return float64(d.Microseconds()) / float64(b.N) }
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(microsecondsPerCall(directTime), "direct-µs/call")
	b.ReportMetric(microsecondsPerCall(proxiedTime-directTime), "added-µs/call")
}

// BenchmarkProxyMemory makes 200,000 calls, each with an id of its own, and gets a new token for every
// tenth. That is twice as many tokens as the proxy keeps a record of, so the heap must level off half
// way. It reports the live heap of the whole process. Run it with -benchtime 1x.
func BenchmarkProxyMemory(b *testing.B) {
	_, caller := proxyOnLoopback(b)
	liveKiBAfter := func(from, to int) float64 {
		for id := from; id < to; id++ {
			if id%10 == 0 {
				caller.renewAt = time.Time{}
				require.NoError(b, caller.keepTokenFresh())
			}

			got, err := caller.send(http.MethodGet, fmt.Sprint("/v1/rows/", id), "")
			require.NoError(b, err)
			require.Equal(b, http.StatusOK, got.status)
		}

		// It takes two collections to empty the pools.
		runtime.GC()
		runtime.GC()

		var memory runtime.MemStats
		runtime.ReadMemStats(&memory)
		return float64(memory.HeapAlloc) / 1024
	}

	for b.Loop() {
		b.ReportMetric(liveKiBAfter(0, 10_000), "KiB-at-10k")
		b.ReportMetric(liveKiBAfter(10_000, 100_000), "KiB-at-100k")
		b.ReportMetric(liveKiBAfter(100_000, 200_000), "KiB-at-200k")
	}
	b.ReportMetric(0, "ns/op")
}
