package proxy_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/linkharbor/linkharbor"
	"github.com/linkharbor/linkharbor/linkharbortest"
	"github.com/linkharbor/linkharbor/proxy"
)

const (
	secondsLeftInMinute = 43

	thingsPath = "/v1/example"
	goodKey    = `{"key_id":"` + linkharbortest.KeyID + `","key_secret":"` + linkharbortest.KeySecret + `"}`
)

var firstKey = proxy.Key{ID: linkharbortest.KeyID, Secret: linkharbortest.KeySecret}

// rig is a proxy in front of a fake, and a caller who has a token of that proxy.
type rig struct {
	t       *testing.T
	fake    *linkharbortest.Server
	things  *linkharbortest.Collection
	handler *proxy.Handler
	logs    *logBook
	token   string
}

// inVirtualTime runs test with a rig whose parts meet in memory. It starts at second 17 of a minute.
func inVirtualTime(t *testing.T, test func(*testing.T, *rig), changes ...func(*proxy.Config)) {
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(17 * time.Second)

		fake := linkharbortest.New()
		config := proxy.Config{BaseURL: linkharbortest.BaseURL, ClientOptions: []linkharbor.Option{inMemory(fake)}}
		for _, change := range changes {
			change(&config)
		}

		test(t, newRig(t, fake, config))

		// This lets a token exchange that is still under way end.
		time.Sleep(time.Minute)
	})
}

// onLoopback returns a rig whose parts meet over real connections, and the proxy's URL.
func onLoopback(t *testing.T) (*rig, string) {
	fake := linkharbortest.New()
	service := httptest.NewServer(fake)
	t.Cleanup(service.Close)

	r := newRig(t, fake, proxy.Config{BaseURL: service.URL})
	front := httptest.NewServer(r.handler)
	t.Cleanup(front.Close)
	return r, front.URL
}

func newRig(t *testing.T, fake *linkharbortest.Server, config proxy.Config) *rig {
	r := &rig{t: t, fake: fake, things: fake.AddCollection(thingsPath), logs: new(logBook)}

	if config.Keys == nil {
		config.KeyID = linkharbortest.KeyID
		config.KeySecret = linkharbortest.KeySecret
	}
	config.Logger = slog.New(slog.NewTextHandler(r.logs, nil))

	var err error
	r.handler, err = proxy.New(config)
	require.NoError(t, err)
	t.Cleanup(r.handler.Close)

	r.renewToken()
	return r
}

func skipIfShort(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes a while, or needs another program")
	}
}

func inMemory(fake *linkharbortest.Server) linkharbor.Option {
	return linkharbor.WithHTTPClient(&http.Client{Transport: fake.Transport()})
}

func withOptions(opts ...linkharbor.Option) func(*proxy.Config) {
	return func(config *proxy.Config) {
		config.ClientOptions = append(config.ClientOptions, opts...)
	}
}

func (r *rig) renewToken() {
	got := r.call(http.MethodPost, "/v1/token", goodKey)
	require.Equal(r.t, http.StatusOK, got.status)
	r.token = got.Token
}

// program returns another caller of the rig's proxy, with a token of its own for key.
func (r *rig) program(key proxy.Key) *rig {
	got := r.call(http.MethodPost, "/v1/token", fmt.Sprintf(`{"key_id":%q,"key_secret":%q}`, key.ID, key.Secret))

	other := *r
	other.token = got.Token
	return &other
}

// reply is an answer of the proxy, with the fields that its body may have.
type reply struct {
	status int
	header http.Header
	body   string
	took   time.Duration

	Token         string `json:"token"`
	ExpiresIn     int    `json:"expires_in"`
	Code          string `json:"error"`
	Message       string `json:"message"`
	RequestID     string `json:"request_id"`
	RetryAfterSec int    `json:"retry_after_sec"`
	Details       struct {
		Cause         string `json:"cause"`
		Status        int    `json:"status"`
		Code          string `json:"error"`
		Location      string `json:"location"`
		MaxBytes      int    `json:"max_bytes"`
		RetryAfterSec int    `json:"retry_after_sec"`
	} `json:"details"`
}

// request builds a request with the rig's token. Each header is written as "Name: value".
func (r *rig) request(ctx context.Context, method, target string, body io.Reader, headers ...string) *http.Request {
	req := httptest.NewRequestWithContext(ctx, method, target, body)
	req.Header.Set("Authorization", "Bearer "+r.token)

	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		req.Header.Set(name, value)
	}
	return req
}

func (r *rig) serve(req *http.Request) reply {
	began := time.Now()
	recorder := httptest.NewRecorder()
	r.handler.ServeHTTP(recorder, req)

	got := reply{status: recorder.Code, header: recorder.Header(), body: recorder.Body.String(), took: time.Since(began)}

	// A body that is not JSON leaves the fields empty.
	_ = json.Unmarshal(recorder.Body.Bytes(), &got)
	return got
}

func (r *rig) call(method, target, body string, headers ...string) reply {
	return r.serve(r.request(r.t.Context(), method, target, strings.NewReader(body), headers...))
}

func (r *rig) list(headers ...string) reply {
	return r.call(http.MethodGet, "/v1/pages", "", headers...)
}

func (r *rig) create(headers ...string) reply {
	return r.call(http.MethodPost, thingsPath, `{"title":"Home"}`, headers...)
}

// emptyTheBudget spends the whole minute, and lets the proxy see that.
func (r *rig) emptyTheBudget() {
	r.fake.Spend(r.fake.Remaining() - 1)
	require.Equal(r.t, http.StatusOK, r.list().status)
}

// together makes n calls at once, and returns how many got each status. It takes several calls for the
// client to tell an outage from one bad request.
func together(n int, call func() reply) map[int]int {
	replies := make(chan reply, n)
	for range n {
		go func() { replies <- call() }()
	}

	statuses := map[int]int{}
	for range n {
		statuses[(<-replies).status]++
	}
	return statuses
}

// begin starts a call in virtual time, and returns once that has to wait.
func begin(call func() reply) <-chan reply {
	done := make(chan reply, 1)
	go func() { done <- call() }()

	synctest.Wait()
	return done
}

// logBook collects the proxy's log. It is safe for concurrent use.
type logBook struct {
	mu   sync.Mutex
	text strings.Builder

	stalls sync.WaitGroup
}

// stall makes writes block, as they do on a full pipe, until resume is called.
func (b *logBook) stall() (resume func()) {
	b.stalls.Add(1)
	return b.stalls.Done
}

func (b *logBook) Write(p []byte) (int, error) {
	b.stalls.Wait()

	b.mu.Lock()
	defer b.mu.Unlock()

	return b.text.Write(p)
}

// after returns what follows marker, on each line that has it.
func (b *logBook) after(marker string) []string {
	b.mu.Lock()
	defer b.mu.Unlock()

	var rests []string
	for line := range strings.Lines(b.text.String()) {
		if _, rest, found := strings.Cut(line, marker); found {
			rests = append(rests, strings.TrimSpace(rest))
		}
	}
	return rests
}
