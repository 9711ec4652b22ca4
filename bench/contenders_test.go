package bench

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-retryablehttp"
	"github.com/stretchr/testify/require"
	gitlab "gitlab.com/gitlab-org/api/client-go/v3"
	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"

	"github.com/linkharbor/linkharbor"
	"github.com/linkharbor/linkharbor/linkharbortest"
)

const (
	tokenPath = "/v1/token"
	writePath = "/v1/example"
)

// endpoint is where a call goes.
type endpoint struct{ method, path string }

var pageList = endpoint{http.MethodGet, "/v1/pages"}

// endpoint returns where the workload's calls usually go.
func (w workload) endpoint() endpoint {
	if w.method == "" {
		return pageList
	}
	return endpoint{w.method, writePath}
}

func sdk(opts ...linkharbor.Option) contender {
	return contender{
		name: "linkharbor",
		clients: func(w *world) func() call {
			return func() call { return viaSDK(w, newSDKClient(w, opts)) }
		},
		jobClient: func(w *world) (call, jobRunner) {
			client := newSDKClient(w, opts)
			return viaSDK(w, client), bulkRunner(client, w.rows)
		},
		judgeWrite: judgeSDKWrite,
	}
}

func judgeSDKWrite(err error) itemOutcome {
	_, hasRetryAt := linkharbor.RetryAt(err)

	switch {
	case errors.Is(err, linkharbor.ErrOutcomeUnknown):
		return unknown
	case errors.Is(err, linkharbor.ErrNotSent) && hasRetryAt:
		return putOff
	default:
		return failed
	}
}

func newSDKClient(w *world, opts []linkharbor.Option) *linkharbor.Client {
	all := append(slices.Clone(opts), linkharbor.WithHTTPClient(&http.Client{Transport: w}))
	if w.bearer != "" {
		all = append(all, linkharbor.WithBearerToken(w.bearer))
	}

	client, err := w.fake.Client(all...)
	require.NoError(w.tb, err)
	return client
}

func viaSDK(w *world, client *linkharbor.Client) call {
	return func(ctx context.Context, m manner) error {
		var opts []linkharbor.CallOption
		if m.urgent {
			opts = append(opts, linkharbor.Urgent())
		}
		if m.timeout > 0 {
			opts = append(opts, linkharbor.AttemptTimeout(m.timeout))
		}

		to := cmp.Or(m.to, w.endpoint())
		if to != pageList {
			return client.Do(ctx, to.method, to.path, nil, nil, opts...)
		}
		_, err := client.ListPages(ctx, opts...)
		return err
	}
}

// oracle defines the limit. Its clients read the server's counter directly, know
// each other's requests, and leave an outsider exactly what it will ask for.
func oracle() contender {
	return contender{name: "oracle", clients: func(w *world) func() call {
		const poll = 5 * time.Millisecond
		turn, inFlight := semaphore.NewWeighted(1), new(atomic.Int64)
		admit := func(ctx context.Context) error {
			if err := turn.Acquire(ctx, 1); err != nil {
				return err
			}
			defer turn.Release(1)
			for {
				left, pending := w.untilNextMinute(), inFlight.Load()
				if w.fake.Remaining()-int(pending)-w.outsiderNeeds() >= 1 {
					inFlight.Add(1)
					return nil
				}
				if pending > 0 {
					left = min(left, poll)
				}
				if !sleep(ctx, left) {
					return ctx.Err()
				}
			}
		}
		return func() call {
			return viaRetryable(w, &http.Client{Transport: gated(newTokenCache(w), admit, func() { inFlight.Add(-1) })}, func(c *retryablehttp.Client) {
				c.RetryWaitMin, c.RetryMax = 500*time.Millisecond, 5
			})
		}
	}}
}

func peers() []contender {
	return []contender{
		{name: "retryablehttp", clients: func(w *world) func() call {
			return func() call { return viaRetryable(w, &http.Client{Transport: newTokenCache(w)}, nil) }
		}},
		{name: "+ x/time/rate", clients: func(w *world) func() call {
			return func() call {
				return viaRetryable(w, &http.Client{Transport: gated(newTokenCache(w), rate.NewLimiter(10, 1).Wait, func() {})}, nil)
			}
		}},
		{name: "GitLab client-go", clients: func(w *world) func() call { return func() call { return viaGitLab(w) } }},
	}
}

func viaRetryable(w *world, hc *http.Client, adjust func(*retryablehttp.Client)) call {
	client := retryablehttp.NewClient()
	client.HTTPClient, client.Logger = hc, nil
	hc.Timeout = w.peerTimeout()
	if adjust != nil {
		adjust(client)
	}
	return func(ctx context.Context, m manner) error {
		to := cmp.Or(m.to, w.endpoint())
		req, err := retryablehttp.NewRequestWithContext(ctx, to.method, linkharbortest.BaseURL+to.path, nil)
		if err != nil {
			return err
		}
		resp, err := client.Do(req)
		if err != nil {
			return err
		}
		defer func() { _ = resp.Body.Close() }()
		if to != pageList && resp.StatusCode == http.StatusOK {
			return nil
		}
		return decode(resp, new(linkharbor.PageList))
	}
}

// peerTimeout gives a peer the SDK's limit on an attempt where it would else hang for ever.
func (w *world) peerTimeout() time.Duration {
	if w.outage != nil && w.outage.fault.Hang {
		return 30 * time.Second
	}
	return 0
}

func viaGitLab(w *world) call {
	tokens := newTokenCache(w)
	// The shim gives the client GitLab's path prefix and header names.
	shim := transportFunc(func(req *http.Request) (*http.Response, error) {
		req = req.Clone(req.Context())
		req.URL.Path, req.URL.RawPath = strings.Replace(req.URL.Path, "/api/v4/", "/v1/", 1), ""
		resp, err := tokens.RoundTrip(req)
		if err != nil {
			return nil, err
		}
		resp.Header.Set("RateLimit-Limit", resp.Header.Get("X-RateLimit-Limit"))
		resp.Header.Set("RateLimit-Remaining", resp.Header.Get("X-RateLimit-Remaining"))
		if seconds, err := strconv.ParseInt(resp.Header.Get("Retry-After"), 10, 64); err == nil {
			resp.Header.Set("RateLimit-Reset", strconv.FormatInt(time.Now().Unix()+seconds, 10))
		}
		return resp, nil
	})
	client, err := gitlab.NewClient("unused", gitlab.WithBaseURL(linkharbortest.BaseURL), gitlab.WithHTTPClient(&http.Client{Transport: shim}))
	require.NoError(w.tb, err)
	return func(ctx context.Context, m manner) error {
		to := cmp.Or(m.to, w.endpoint())
		req, err := client.NewRequest(to.method, strings.TrimPrefix(to.path, "/v1/"), nil, []gitlab.RequestOptionFunc{gitlab.WithContext(ctx)})
		if err != nil {
			return err
		}

		if to != pageList {
			_, err = client.Do(req, nil)
			return err
		}
		_, err = client.Do(req, new(linkharbor.PageList))
		return err
	}
}

type transportFunc func(*http.Request) (*http.Response, error)

func (f transportFunc) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

// gated makes every attempt, retries too, pass a limiter.
func gated(next http.RoundTripper, enter func(context.Context) error, leave func()) http.RoundTripper {
	return transportFunc(func(req *http.Request) (*http.Response, error) {
		if err := enter(req.Context()); err != nil {
			return nil, err
		}
		defer leave()
		return next.RoundTrip(req)
	})
}

// newTokenCache gives a peer one shared token, renewed a minute early, so that
// only pacing differs.
func newTokenCache(next http.RoundTripper) http.RoundTripper {
	var (
		lock    = semaphore.NewWeighted(1)
		token   string
		renewAt time.Time
	)
	get := func(ctx context.Context) (string, error) {
		if err := lock.Acquire(ctx, 1); err != nil {
			return "", err
		}
		defer lock.Release(1)
		if time.Now().Before(renewAt) {
			return token, nil
		}
		body := fmt.Sprintf(`{"key_id":%q,"key_secret":%q}`, linkharbortest.KeyID, linkharbortest.KeySecret)
		req, err := http.NewRequestWithContext(ctx, http.MethodPost, linkharbortest.BaseURL+tokenPath, strings.NewReader(body))
		if err != nil {
			return "", err
		}
		resp, err := next.RoundTrip(req)
		if err != nil {
			return "", err
		}
		defer func() { _ = resp.Body.Close() }()
		var reply struct {
			Token     string `json:"token"`
			ExpiresIn int    `json:"expires_in"`
		}
		err = decode(resp, &reply)
		token, renewAt = reply.Token, time.Now().Add(time.Duration(reply.ExpiresIn)*time.Second-time.Minute)
		return token, err
	}
	return transportFunc(func(req *http.Request) (*http.Response, error) {
		token, err := get(req.Context())
		if err != nil {
			return nil, err
		}
		req = req.Clone(req.Context())
		req.Header.Set("Authorization", "Bearer "+token)
		return next.RoundTrip(req)
	})
}

func decode[T any](resp *http.Response, out *T) error {
	if resp.StatusCode != http.StatusOK {
		return fmt.Errorf("status %d", resp.StatusCode)
	}
	return json.NewDecoder(resp.Body).Decode(out)
}
