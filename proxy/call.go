package proxy

import (
	"bytes"
	"context"
	"errors"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/linkharbor/linkharbor"
	"github.com/linkharbor/linkharbor/internal/retry"
	"github.com/linkharbor/linkharbor/internal/wire"
)

// call is what the proxy sees of one call while the client makes it.
type call struct {
	caller
	method string
	target *url.URL

	// onToken is called when the call's wait for the service's token ends. It may be nil.
	onToken func()

	// mu guards the rest, since net/http writes a request on a goroutine of its own.
	mu       sync.Mutex
	waited   time.Duration
	lastWait linkharbor.WaitCause
	failures int      // its own requests that got a 5xx or no answer
	tokens   []string // the service's, which this call's requests have carried
}

// callKey is the context key under which the proxy's hooks find the call that they are told of.
type callKey struct{}

// observedIn returns a context that has the client and net/http tell c what they do for it.
func (c *call) observedIn(ctx context.Context) context.Context {
	ctx = context.WithValue(ctx, callKey{}, c)
	return httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{WroteHeaderField: c.noteHeader})
}

// isSafeToRepeat reports whether a caller may repeat the call even if it has taken effect.
func (c *call) isSafeToRepeat() bool {
	return retry.IsIdempotent(c.method)
}

// noteWait is the client's hook for the end of a wait.
func noteWait(ctx context.Context, wait linkharbor.Wait) {
	c, found := ctx.Value(callKey{}).(*call)
	if !found {
		return
	}

	if wait.Cause == linkharbor.WaitToken && c.onToken != nil {
		c.onToken()
	}

	c.mu.Lock()
	defer c.mu.Unlock()

	c.waited += wait.Waited
	c.lastWait = wait.Cause
}

// noteAttempt is the client's hook for each request.
func noteAttempt(ctx context.Context, attempt linkharbor.Attempt) {
	c, found := ctx.Value(callKey{}).(*call)
	if !found || attempt.Check || !isServiceFailure(attempt.StatusCode) {
		return
	}

	c.mu.Lock()
	defer c.mu.Unlock()

	c.failures++
}

// setRepeatsHeader says in header how often a call that has ended with err was repeated, so that a Go caller
// does not make the same retries again. Failures in an outage use up no retries, and are not told.
func (c *call) setRepeatsHeader(header http.Header, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()

	header.Del(wire.HeaderRepeats)

	// The first of the failed requests was no repeat.
	repeats := c.failures - 1
	if err != nil && repeats > 0 && !errors.Is(err, linkharbor.ErrUnavailable) {
		header.Set(wire.HeaderRepeats, strconv.Itoa(repeats))
	}
}

// waits returns how long the call has waited in all, and the cause of its last wait.
func (c *call) waits() (time.Duration, linkharbor.WaitCause) {
	c.mu.Lock()
	defer c.mu.Unlock()

	return c.waited, c.lastWait
}

// isWaitForService reports whether a wait is for the service to work, and not for budget or other calls.
func isWaitForService(cause linkharbor.WaitCause) bool {
	return cause == linkharbor.WaitToken || cause == linkharbor.WaitBackoff || cause == linkharbor.WaitOutage
}

// noteHeader is net/http's hook for each header that it writes. It is how the proxy learns the service's
// token, which it has to keep from callers.
func (c *call) noteHeader(name string, values []string) {
	if !strings.EqualFold(name, "Authorization") {
		return
	}

	c.mu.Lock()
	defer c.mu.Unlock()

	for _, value := range values {
		c.tokens = append(c.tokens, strings.TrimPrefix(value, "Bearer "))
	}
}

// hiddenToken stands for the service's token in an answer that echoes it, as a gateway's error page may.
const hiddenToken = "[hidden]"

// hideTokensInHeader strikes the service's token out of header, in place.
func (c *call) hideTokensInHeader(header http.Header) {
	c.mu.Lock()
	defer c.mu.Unlock()

	for _, token := range c.tokens {
		for _, values := range header {
			for i, value := range values {
				values[i] = strings.ReplaceAll(value, token, hiddenToken)
			}
		}
	}
}

// withoutTokens returns body with the service's token struck out.
func (c *call) withoutTokens(body []byte) []byte {
	c.mu.Lock()
	defer c.mu.Unlock()

	for _, token := range c.tokens {
		// ReplaceAll would copy a large body even if it found nothing.
		if bytes.Contains(body, []byte(token)) {
			body = bytes.ReplaceAll(body, []byte(token), []byte(hiddenToken))
		}
	}
	return body
}
