package bench

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/linkharbor/linkharbor"
	"github.com/linkharbor/linkharbor/contrib/redisbudget"
)

const pagesBody = `{"items":[{"id":1,"slug":"home","title":"Home"}]}`

// answer is the least that a server can do, with a limit too high to matter.
func answer(h http.Header, path string) string {
	h["Content-Type"] = []string{"application/json"}
	h["Date"] = []string{time.Now().UTC().Format(http.TimeFormat)}
	if path == tokenPath {
		return `{"token":"bench-token","expires_in":900}`
	}
	h["X-Ratelimit-Limit"], h["X-Ratelimit-Remaining"] = []string{"1000000000"}, []string{"999999999"}
	h["X-Ratelimit-Bucket"] = []string{"user"}
	return pagesBody
}

func inMemory(req *http.Request) (*http.Response, error) {
	h := http.Header{}
	body := answer(h, req.URL.Path)
	return &http.Response{StatusCode: http.StatusOK, Header: h, ContentLength: int64(len(body)), Body: io.NopCloser(strings.NewReader(body)), Request: req}, nil
}

func loopback(tb testing.TB) (string, http.RoundTripper) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, answer(w.Header(), r.URL.Path))
	}))
	tb.Cleanup(server.Close)
	return server.URL, server.Client().Transport
}

const memoryURL = "https://linkharbor.test"

func newSDK(tb testing.TB, base string, via http.RoundTripper, opts ...linkharbor.Option) *linkharbor.Client {
	client, err := linkharbor.NewClient(append(opts, linkharbor.WithBaseURL(base), linkharbor.WithAPIKey("id", "secret"),
		linkharbor.WithHTTPClient(&http.Client{Transport: via}))...)
	require.NoError(tb, err)
	return client
}

func sdkCall(tb testing.TB, base string, via http.RoundTripper, opts ...linkharbor.Option) func() error {
	client := newSDK(tb, base, via, opts...)
	return func() error {
		_, err := client.ListPages(context.Background())
		return err
	}
}

func plainCall(base string, via http.RoundTripper) func() error {
	client, url := &http.Client{Transport: via, Timeout: 30 * time.Second}, base+"/v1/pages"
	return func() error {
		req, err := http.NewRequestWithContext(context.Background(), http.MethodGet, url, nil)
		if err != nil {
			return err
		}
		req.Header.Set("Authorization", "Bearer bench-token")
		resp, err := client.Do(req)
		if err != nil {
			return err
		}
		defer func() { _ = resp.Body.Close() }()
		body, err := io.ReadAll(resp.Body)
		if err != nil {
			return err
		}
		return json.Unmarshal(body, new(linkharbor.PageList))
	}
}

// compare times the two in turns, so that the machine's moods hit both alike.
func compare(b *testing.B, base, ours func() error) {
	const turn = 200
	timeTurn := func(do func() error) time.Duration {
		start := time.Now()
		for range turn {
			if err := do(); err != nil {
				b.Fatal(err)
			}
		}
		return time.Since(start)
	}
	var baseTime, ourTime time.Duration
	for b.Loop() {
		baseTime += timeTurn(base)
		ourTime += timeTurn(ours)
	}
	calls := float64(b.N * turn)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(baseTime)/calls, "base-ns/call")
	b.ReportMetric(float64(ourTime-baseTime)/calls, "extra-ns/call")
	b.ReportMetric(float64(ourTime)/float64(baseTime), "ratio")
	b.ReportMetric(allocations(b, ours)-allocations(b, base), "extra-allocs")
}

func allocations(tb testing.TB, do func() error) float64 {
	return testing.AllocsPerRun(200, func() { require.NoError(tb, do()) })
}

func BenchmarkInMemory(b *testing.B) {
	via := transportFunc(inMemory)
	compare(b, plainCall(memoryURL, via), sdkCall(b, memoryURL, via))
}

func BenchmarkLoopback(b *testing.B) {
	base, via := loopback(b)
	compare(b, plainCall(base, via), sdkCall(b, base, via))
}

// BenchmarkRedis has the SDK without a shared budget as its base.
func BenchmarkRedis(b *testing.B) {
	base, via := loopback(b)
	compare(b, sdkCall(b, base, via), sdkCall(b, base, via, linkharbor.WithSharedBudget(redisbudget.New(startRedis(b), "bench"))))
}

// BenchmarkQueued holds the server until all callers are queued, and times the draining.
func BenchmarkQueued(b *testing.B) {
	for _, callers := range []int{1000, 10_000, 100_000} {
		b.Run(strconv.Itoa(callers), func(b *testing.B) {
			var spent time.Duration
			for b.Loop() {
				spent += drain(b, callers)
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(float64(spent.Nanoseconds())/float64(b.N*callers), "ns/call")
		})
	}
}

func drain(b *testing.B, callers int) time.Duration {
	var open sync.RWMutex
	var queued, done sync.WaitGroup
	queueing := false
	client := newSDK(b, memoryURL, transportFunc(func(req *http.Request) (*http.Response, error) {
		open.RLock()
		defer open.RUnlock()
		return inMemory(req)
	}), linkharbor.WithHooks(linkharbor.Hooks{WaitStart: func(context.Context, linkharbor.Wait) {
		if queueing {
			queued.Done()
		}
	}}))
	_, err := client.ListPages(context.Background())
	require.NoError(b, err)
	const inFlight = 16
	open.Lock()
	queueing = true
	queued.Add(callers - inFlight)
	for range callers {
		done.Go(func() {
			if _, err := client.ListPages(context.Background()); err != nil {
				b.Error(err)
			}
		})
	}
	queued.Wait()
	start := time.Now()
	open.Unlock()
	done.Wait()
	return time.Since(start)
}

// BenchmarkDistinctIDs reports the heap's growth over a million paths. They are
// plain words in another bucket, so that each one is a new route to remember.
func BenchmarkDistinctIDs(b *testing.B) {
	client := newSDK(b, memoryURL, transportFunc(func(req *http.Request) (*http.Response, error) {
		resp, err := inMemory(req)
		resp.Header["X-Ratelimit-Bucket"] = []string{"other"}
		return resp, err
	}))
	heapAfter := func(from, to int) float64 {
		for i := from; i < to; i++ {
			id := strings.Map(func(digit rune) rune { return digit - '0' + 'a' }, strconv.Itoa(i))
			if err := client.Do(context.Background(), http.MethodGet, fmt.Sprint("/v1/pages/", id), nil, nil); err != nil {
				b.Fatal(err)
			}
		}
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc)
	}
	for b.Loop() {
		early := heapAfter(0, 10_000)
		b.ReportMetric(heapAfter(10_000, 1_000_000)-early, "B-grown")
	}
	runtime.KeepAlive(client)
}
