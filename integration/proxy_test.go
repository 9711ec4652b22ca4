package integration_test

import (
	"net/http"
	"net/http/httptest"
	"net/url"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	lh "github.com/linkharbor/linkharbor"
	fake "github.com/linkharbor/linkharbor/linkharbortest"
)

func TestAProxyThatRefusesIsAskedOnceAndNamed(t *testing.T) {
	for _, status := range []int{http.StatusForbidden, http.StatusProxyAuthRequired} {
		t.Run(http.StatusText(status), func(t *testing.T) {
			var connects atomic.Int32
			proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				connects.Add(1)
				w.WriteHeader(status)
			}))
			defer proxy.Close()

			address := proxy.Listener.Addr().String()
			proxyURL := &url.URL{Scheme: "http", Host: address, User: url.UserPassword("me", "hunter2")}
			transport := &http.Transport{Proxy: http.ProxyURL(proxyURL)}

			for _, opts := range [][]lh.Option{nil, {lh.WithHTTPClient(&http.Client{Transport: transport})}} {
				client := onDefaultTransport(t, transport, fake.BaseURL, opts...)

				err := client.Do(t.Context(), "POST", "/v1/x", "body", nil)

				require.ErrorIs(t, err, lh.ErrNotSent)
				assert.Contains(t, err.Error(), "the proxy "+address)
				assert.NotContains(t, err.Error(), "hunter2")
				assert.EqualValues(t, 1, connects.Swap(0))
			}
		})
	}
}
