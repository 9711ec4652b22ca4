package proxy_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/linkharbor/linkharbor"
	"github.com/linkharbor/linkharbor/bulk"
	"github.com/linkharbor/linkharbor/linkharbortest"
)

// RoundTrip takes a request to the rig's proxy, in memory.
func (r *rig) RoundTrip(req *http.Request) (*http.Response, error) {
	inbound := httptest.NewRequestWithContext(req.Context(), req.Method, req.URL.RequestURI(), req.Body)
	inbound.Header = req.Header

	recorder := httptest.NewRecorder()
	r.handler.ServeHTTP(recorder, inbound)
	if err := req.Context().Err(); err != nil {
		return nil, err
	}
	return recorder.Result(), nil
}

func TestAJobThroughTheProxyHasNoDoubtAboutWritesThatOnlyWaited(t *testing.T) {
	for name, trouble := range map[string]func(*linkharbortest.Server){
		"for budget":    func(fake *linkharbortest.Server) { fake.Spend(600) },
		"for an outage": func(fake *linkharbortest.Server) { fake.Inject(linkharbortest.Outage(5*time.Minute, 0)) },
	} {
		t.Run(name, func(t *testing.T) {
			inVirtualTime(t, func(t *testing.T, r *rig) {
				client := r.clientBehind(t)
				trouble(r.fake)

				_, err := bulk.Run(t.Context(), client, make([]int, 50), func(ctx context.Context, _ int) error {
					return client.Do(ctx, http.MethodPost, thingsPath, nil, nil)
				})
				require.NoError(t, err)
				assert.Len(t, r.things.Items(), 50)
			})
		})
	}
}

// clientBehind returns a client that calls the proxy, and has its token.
func (r *rig) clientBehind(t *testing.T) *linkharbor.Client {
	client, err := r.fake.Client(linkharbor.WithHTTPClient(&http.Client{Transport: r}))
	require.NoError(t, err)

	_, err = client.ListPages(t.Context())
	require.NoError(t, err)
	return client
}

func TestAWriteWhoseDeadlineComesWhileTheProxyWaitsIsNotSent(t *testing.T) {
	inVirtualTime(t, func(t *testing.T, r *rig) {
		client := r.clientBehind(t)
		r.fake.Inject(linkharbortest.Outage(5*time.Minute, 0))
		together(5, func() reply { return r.list("Prefer: wait=5") })

		ctx, cancel := context.WithTimeout(t.Context(), 5*time.Second)
		defer cancel()

		err := client.Do(ctx, http.MethodPost, thingsPath, nil, nil)
		require.ErrorIs(t, err, linkharbor.ErrNotSent)
		require.NotErrorIs(t, err, linkharbor.ErrOutcomeUnknown)
	})
}

func TestUrgentAndNoWaitHoldAtTheProxy(t *testing.T) {
	inVirtualTime(t, func(t *testing.T, r *rig) {
		r.fake.Spend(560)
		client := r.clientBehind(t)

		err := client.Do(t.Context(), http.MethodPost, thingsPath, nil, nil, linkharbor.Urgent(), linkharbor.NoWait())
		require.NoError(t, err, "it may use the reserve")
	}, withOptions(linkharbor.WithReserve(0.1)))

	inVirtualTime(t, func(t *testing.T, r *rig) {
		client := r.clientBehind(t)
		r.fake.Inject(linkharbortest.Outage(5*time.Minute, 0))
		together(5, func() reply { return r.list("Prefer: wait=5") })

		began := time.Now()
		err := client.Do(t.Context(), http.MethodPost, thingsPath, nil, nil, linkharbor.NoWait())
		require.ErrorIs(t, err, linkharbor.ErrNotSent)
		assert.Less(t, time.Since(began), 8*time.Second, "it takes only its own backoff")
	})
}
