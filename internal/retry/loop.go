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

// errNoReply stands for an attempt that got no reply. Only go-retryablehttp sees it.
var errNoReply = errors.New("no reply")

// Attempts is one call, as [Loop] sees it. It keeps the call's replies and errors itself.
type Attempts interface {
	// Next makes an attempt. It returns the reply's status, or 0 if no reply came. It also
	// says whether another attempt follows, and after how long.
	Next() (status int, wait time.Duration, again bool)
}

// Loop goes on from a first attempt that is to be repeated after wait. It makes attempts until one
// says that it is the last, with go-retryablehttp serving the waits between them. It returns an error
// only if ctx ends during a wait.
//
// The SDK builds its retries on that library. The rule for them is ours, because the library's
// knows nothing of tokens, quotas, or writes that may have landed. The first attempt is made without
// it, since setting it up would double the SDK's overhead for most calls.
func Loop(ctx context.Context, status int, wait time.Duration, attempts Attempts) error {
	a := &adapter{attempts: attempts, latest: attempt{status: status, wait: wait, again: true}}
	library := retryablehttp.Client{
		HTTPClient: &http.Client{Transport: a},
		RetryMax:   math.MaxInt, // The attempts keep their own limits.
		CheckRetry: a.checkRetry,
		Backoff:    a.backoff,
	}

	// This request is never sent. It only gives the library the context for its waits.
	placeholder := &http.Request{URL: new(url.URL)}
	resp, err := library.Do(&retryablehttp.Request{Request: placeholder.WithContext(ctx)})
	if err == nil {
		return resp.Body.Close()
	}

	// The library stopped although another attempt was wanted, so ctx ended the wait.
	if a.latest.again {
		return err
	}

	// The last attempt got no reply. attempts has the real error for that.
	return nil
}

// attempt is what Attempts.Next returned.
type attempt struct {
	status int
	wait   time.Duration
	again  bool
}

func makeAttempt(attempts Attempts) attempt {
	status, wait, again := attempts.Next()
	return attempt{status: status, wait: wait, again: again}
}

// adapter lets go-retryablehttp drive an Attempts. It is the library's transport, its rule
// for retries and its backoff.
//
// The library goes through http.Client.Do, which follows redirects, prints the query in its
// errors, and drops a reply that comes with an error. So it never sees the real request or
// reply. It sees an empty response with each attempt's status.
type adapter struct {
	attempts Attempts
	latest   attempt

	// firstShown says that the library has been shown the first attempt.
	firstShown bool
}

// RoundTrip makes the next attempt, and shows its status to the library. The first time, it
// shows the attempt that has been made already.
func (a *adapter) RoundTrip(*http.Request) (*http.Response, error) {
	if a.firstShown {
		a.latest = makeAttempt(a.attempts)
	}
	a.firstShown = true

	if a.latest.status == 0 {
		return nil, errNoReply
	}
	return &http.Response{StatusCode: a.latest.status, Body: http.NoBody}, nil
}

// checkRetry is the library's CheckRetry.
func (a *adapter) checkRetry(context.Context, *http.Response, error) (bool, error) {
	return a.latest.again, nil
}

// backoff is the library's Backoff.
func (a *adapter) backoff(_, _ time.Duration, _ int, _ *http.Response) time.Duration {
	return a.latest.wait
}
