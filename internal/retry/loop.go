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

// Loop makes an attempt and, if that is not the last, has go-retryablehttp wait and
// repeat. It returns an error only if ctx ended a wait.
//
// The library goes through http.Client.Do, which follows redirects, prints the query
// and drops a reply that comes with an error. So it is shown only each status.
func Loop(ctx context.Context, attempts Attempts) error {
	// Most calls end here. Setting the library up was half of their overhead.
	status, wait, again := attempts.Next()
	if !again {
		return nil
	}
	a := &adapter{attempts: attempts, status: status, wait: wait, again: again}
	req := http.Request{URL: new(url.URL)}
	library := retryablehttp.Client{HTTPClient: &http.Client{Transport: a}, RetryMax: math.MaxInt, CheckRetry: a.checkRetry, Backoff: a.backoff}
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
	begun    bool // the library has been shown the first attempt
	status   int
	wait     time.Duration
	again    bool
}

func (a *adapter) RoundTrip(*http.Request) (*http.Response, error) {
	if a.begun {
		a.status, a.wait, a.again = a.attempts.Next()
	}
	if a.begun = true; a.status == 0 {
		return nil, errNoReply
	}
	return &http.Response{StatusCode: a.status, Body: http.NoBody}, nil
}

func (a *adapter) checkRetry(context.Context, *http.Response, error) (bool, error) {
	return a.again, nil
}

func (a *adapter) backoff(_, _ time.Duration, _ int, _ *http.Response) time.Duration { return a.wait }
