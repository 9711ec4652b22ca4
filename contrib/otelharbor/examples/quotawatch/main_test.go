package main

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/linkharbor/linkharbor"
	"github.com/linkharbor/linkharbor/linkharbortest"
	"github.com/linkharbor/linkharbor/proxy"
)

// watchFake returns what the example serves for fake, and a client that calls through its proxy.
func watchFake(t *testing.T, fake *linkharbortest.Server) (*linkharbor.Client, http.Handler) {
	handler, calls, err := watchedProxy(configFor(fake))
	require.NoError(t, err)
	t.Cleanup(calls.Close)

	client, err := fake.Client(linkharbor.WithHTTPClient(&http.Client{Transport: inMemory{handler}}))
	require.NoError(t, err)
	return client, handler
}

type inMemory struct {
	handler http.Handler
}

func (m inMemory) RoundTrip(req *http.Request) (*http.Response, error) {
	inbound := httptest.NewRequestWithContext(req.Context(), req.Method, req.URL.RequestURI(), req.Body)
	inbound.Header = req.Header

	recorder := httptest.NewRecorder()
	m.handler.ServeHTTP(recorder, inbound)
	return recorder.Result(), nil
}

func TestTheAccountComesFromTheEnvironment(t *testing.T) {
	fake := linkharbortest.New()
	service := httptest.NewServer(fake)
	defer service.Close()

	t.Setenv("LH_BASE_URL", service.URL)
	t.Setenv("LH_KEY_ID", linkharbortest.KeyID)
	t.Setenv("LH_KEY_SECRET", linkharbortest.KeySecret)
	handler, calls, err := watchedProxy(proxy.Config{})
	require.NoError(t, err)
	defer calls.Close()

	client, err := linkharbor.NewClient(linkharbor.WithHTTPClient(&http.Client{Transport: inMemory{handler}}))
	require.NoError(t, err)
	_, err = client.ListPages(t.Context())
	require.NoError(t, err)

	page := httptest.NewRecorder()
	handler.ServeHTTP(page, httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/metrics", nil))
	assert.Regexp(t, `linkharbor_rate_limit{.*} 600`, page.Body.String())
}

func TestTheRulesUseNamesThatAreServed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fake := linkharbortest.New()
		client, metrics := watchFake(t, fake)
		fake.Inject(linkharbortest.Fault{Path: "/v1/token", Status: 503}, linkharbortest.Fault{Status: 429})
		for range 600 {
			_, err := client.ListPages(t.Context())
			require.NoError(t, err)
		}

		// One of the gauges is about a minute that has finished, and needs a call from its last seconds.
		nextMinute := time.Now().Truncate(time.Minute).Add(time.Minute)
		time.Sleep(time.Until(nextMinute.Add(57 * time.Second)))
		_, err := client.ListPages(t.Context())
		require.NoError(t, err)
		time.Sleep(4 * time.Second)

		page := httptest.NewRecorder()
		metrics.ServeHTTP(page, httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/metrics", nil))

		rules, err := os.ReadFile("../../prometheus/rules.yml")
		require.NoError(t, err)
		names := regexp.MustCompile(`\b(linkharbor|http|error|otel)_\w+`).FindAllString(string(rules), -1)
		require.NotEmpty(t, names)
		for _, name := range names {
			assert.Regexp(t, `(?m)(^|[{,])`+name+`[{= ]`, page.Body.String())
		}
	})
}

func TestItChecksTheKeyAndStillAnswersAKeptConnectionOnceItsPortIsClosed(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes a second to stop")
	}

	service := httptest.NewServer(linkharbortest.New())
	defer service.Close()
	t.Setenv("LH_BASE_URL", service.URL)
	t.Setenv("LH_KEY_ID", linkharbortest.KeyID)
	t.Setenv("LH_KEY_SECRET", "wrong-secret")

	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	port := &watchedListener{Listener: listener, closed: make(chan struct{}, 2)}

	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	done := make(chan error, 1)
	go func() { done <- run(ctx, port, true) }()

	health := func() string {
		req, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+listener.Addr().String()+"/-/health", nil)
		require.NoError(t, err)
		resp, err := service.Client().Do(req)
		require.NoError(t, err)
		body, err := io.ReadAll(resp.Body)
		require.NoError(t, err)
		require.NoError(t, resp.Body.Close())
		return string(body)
	}
	assert.Contains(t, health(), "refuses the proxy's key")

	stop()
	<-port.closed
	assert.Contains(t, health(), `"ok":false`)
	assert.NoError(t, <-done)
}

// watchedListener says when it is closed, which both the program and its server do.
type watchedListener struct {
	net.Listener
	closed chan struct{}
}

func (l *watchedListener) Close() error {
	defer func() { l.closed <- struct{}{} }()
	return l.Listener.Close()
}
