package retry

import (
	"context"
	"errors"
	"math"
	"net/http"
	"net/url"
	"time"

	"github.com/hashicorp/go-retryablehttp"
)

var errNoReply = errors.New("no reply")

// Attempts is one call, as Loop sees it.
type Attempts interface {
	// Next makes an attempt. status is 0 if no reply came.
	Next() (status int, wait time.Duration, again bool)
}

// Loop has go-retryablehttp make attempts until one is the last. It returns an error
// only if ctx ended a wait.
//
// The library goes through http.Client.Do, which follows redirects, prints the query
// and drops a reply that comes with an error. So it is shown only each status.
func Loop(ctx context.Context, attempts Attempts) error {
	a := &adapter{attempts: attempts}
	a.http.Transport = a
	req := http.Request{URL: &a.url, Header: http.Header{}} // a nil Header would cost a copy
	library := retryablehttp.Client{HTTPClient: &a.http, RetryMax: math.MaxInt, CheckRetry: a.checkRetry, Backoff: a.backoff}
	resp, err := library.Do(&retryablehttp.Request{Request: req.WithContext(ctx)})
	if err == nil {
		return resp.Body.Close()
	}
	if a.again {
		return err
	}
	return nil // the last attempt got no reply, as its maker knows
}

type adapter struct {
	attempts Attempts
	http     http.Client
	url      url.URL
	head     http.Response
	wait     time.Duration
	again    bool
}

func (a *adapter) RoundTrip(*http.Request) (*http.Response, error) {
	a.head.Body = http.NoBody
	if a.head.StatusCode, a.wait, a.again = a.attempts.Next(); a.head.StatusCode == 0 {
		return nil, errNoReply
	}
	return &a.head, nil
}

func (a *adapter) checkRetry(context.Context, *http.Response, error) (bool, error) {
	return a.again, nil
}

func (a *adapter) backoff(_, _ time.Duration, _ int, _ *http.Response) time.Duration { return a.wait }
