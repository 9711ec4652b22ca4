package linkharbor

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"net/http"
	"time"

	"github.com/hashicorp/go-retryablehttp"
)

// class says which retry rule an outcome falls under. Each has its own counter.
type class int

const (
	final class = iota
	throttled
	unauthorized
	transient
	stale // a kept connection had died
	classCount
)

// outcome is how an attempt ended. The zero outcome is a success.
type outcome struct {
	err    error
	apiErr *APIError
	class  class
	wait   time.Duration // ordered by the server

	sent       bool
	mayHaveRun bool // the server may have acted on it

	// A failed token exchange sets one time for all its waiters to try again.
	retryAt   time.Time
	inherited bool // it failed before this call began, so it costs the call no retry
}

type retryPolicy struct {
	limits                       [classCount]int
	firstWait                    time.Duration
	defaultWait, jitter, maxWait time.Duration
	repeatWrites                 bool
}

func defaultRetryPolicy() retryPolicy {
	return retryPolicy{
		limits:      [classCount]int{throttled: 3, unauthorized: 1, transient: 5, stale: 32},
		firstWait:   500 * time.Millisecond,
		defaultWait: 5 * time.Second,
		jitter:      2 * time.Second,
		maxWait:     2 * time.Minute,
	}
}

func (p *retryPolicy) repeats(method string) bool {
	switch method {
	case http.MethodGet, http.MethodHead, http.MethodPut, http.MethodDelete:
		return true
	}
	return p.repeatWrites
}

func (p *retryPolicy) judgeStatus(e *APIError) outcome {
	const minThrottleWait = time.Second // "Retry-After: 0" must not make a tight loop
	result := outcome{err: e, apiErr: e, wait: e.RetryAfter}
	switch {
	case e.Is(ErrKeyLocked), e.Is(ErrQuotaExhausted):
	case e.StatusCode == http.StatusTooManyRequests:
		if !e.namesWait {
			result.wait = p.defaultWait
		}
		result.class, result.wait = throttled, max(result.wait, minThrottleWait)
		result.err = &heldError{e, e.receivedAt.Add(result.wait)}
		if result.wait == e.RetryAfter {
			result.err = e
		}
	case e.StatusCode == http.StatusUnauthorized:
		result.class, result.wait = unauthorized, 0
	case e.StatusCode >= 500 && e.StatusCode != http.StatusNotImplemented:
		result.class, result.mayHaveRun = transient, true
	}
	return result
}

func judgeNetwork(err error, got fate) outcome {
	switch {
	case isCertificateError(err), errors.Is(err, http.ErrSchemeMismatch):
		return outcome{err: err}
	case errors.Is(err, errReplyTooLarge):
		return outcome{err: err, mayHaveRun: true}
	case got.stale:
		return outcome{err: err, class: stale, mayHaveRun: !got.neverLeft}
	}
	return outcome{err: err, class: transient, mayHaveRun: !got.neverLeft}
}

func isCertificateError(err error) bool {
	return errors.As(err, new(*tls.CertificateVerificationError)) || errors.As(err, new(x509.UnknownAuthorityError)) ||
		errors.As(err, new(x509.HostnameError)) || errors.As(err, new(x509.CertificateInvalidError))
}

// pause returns the least wait before a retry, and the random time to add to it.
// earlier counts the retries of the same class so far.
func (p *retryPolicy) pause(result outcome, earlier int) (least, extra time.Duration) {
	const maxBackoff = time.Minute
	switch result.class {
	case throttled:
		return result.wait, rand.N(p.jitter + 1)
	case transient:
		ceiling := p.firstWait
		for ; earlier > 0 && ceiling < maxBackoff; earlier-- {
			ceiling = min(2*ceiling, maxBackoff)
		}
		least = max(ceiling/2, result.wait)
		return least, max(ceiling/2+rand.N(ceiling/2+1)-least, 0)
	default:
		return 0, 0
	}
}

// loop is a call's state between attempts.
type loop struct {
	started  time.Time
	retries  [classCount]int
	last     outcome
	answered *APIError // the last one, of any attempt
	wait     time.Duration
	endWait  func()
	stand    http.Response // stands in for the reply, which retryablehttp would drain
}

// run has go-retryablehttp drive the attempts. The call is its transport and makes
// every decision, as none of the library's defaults suit this service.
func (c *call) run() error {
	c.started = time.Now()
	client := retryablehttp.Client{
		HTTPClient: &http.Client{Transport: c},
		RetryMax:   math.MaxInt,
		CheckRetry: func(context.Context, *http.Response, error) (bool, error) { return c.shouldRetry(), nil },
		Backoff:    func(_, _ time.Duration, _ int, _ *http.Response) time.Duration { return c.wait },
	}
	req := http.Request{Method: c.method, URL: &c.url, Header: http.Header{}} // a nil Header would cost a copy
	resp, err := client.Do(&retryablehttp.Request{Request: req.WithContext(c.ctx)})
	c.finishWait()
	if err != nil {
		return c.explain(after(fmt.Errorf("linkharbor: waiting to retry: %w", err), c.last.err))
	}
	_ = resp.Body.Close() // the stand-in has no body
	if c.last.err == nil {
		return nil
	}
	return c.explain(c.last.err)
}

// RoundTrip makes one attempt. Its outcome stays in the call.
func (c *call) RoundTrip(*http.Request) (*http.Response, error) {
	c.finishWait()
	if c.last = c.attempt(); c.last.apiErr != nil {
		c.answered = c.last.apiErr
	}
	c.stand = http.Response{StatusCode: http.StatusOK, Body: http.NoBody}
	return &c.stand, nil
}

func (c *call) shouldRetry() bool {
	last := c.last
	if last.sent && last.apiErr != nil && c.tokens != nil {
		c.tokens.noteLock(c.ctx, last.apiErr)
	}
	spent := !last.inherited && c.retries[last.class] >= c.retry.limits[last.class]
	switch {
	case last.class == unauthorized:
		if c.tokens == nil || !c.tokens.reject(c.token, c.retries[unauthorized] > 0 && spent) || spent {
			return false
		}
	case last.class == final, spent, c.ctx.Err() != nil:
		return false
	case last.mayHaveRun && !c.repeatable, last.class == throttled && c.pace.NoWait && last.sent:
		return false
	}
	if !c.planWait() {
		return false
	}
	if !last.inherited {
		c.retries[last.class]++
	}
	return true
}

// planWait reports whether the wait before the next attempt can be served in full.
func (c *call) planWait() bool {
	least, extra := c.retry.pause(c.last, c.retries[c.last.class])
	ordered, cause := c.last.wait, WaitBackoff
	if c.last.class == throttled {
		cause = WaitRateLimited
	}
	if !c.last.retryAt.IsZero() {
		least, extra, cause = max(time.Until(c.last.retryAt), 0), 0, WaitToken
		ordered = min(ordered, least)
	}
	if ordered > c.retry.maxWait {
		return false
	}
	if deadline, ok := c.ctx.Deadline(); ok {
		slack := time.Until(deadline) - least
		if slack <= 0 {
			return false
		}
		extra = min(extra, slack/2) // leave time for the attempt itself
	}
	if c.wait = least + extra; c.wait > 0 {
		c.endWait = c.hooks.wait(c.ctx, cause, c.wait)
	}
	return true
}

func (c *call) finishWait() {
	if end := c.endWait; end != nil {
		c.endWait = nil
		end()
	}
}

// explain adds to a call's last error what its earlier attempts knew.
func (c *call) explain(err error) error {
	if c.last.sent && c.last.class == unauthorized && c.tokens != nil {
		err = fmt.Errorf("%w; a new token does not help, so check the API key", err)
	}
	if c.answered != nil && !errors.As(err, new(*APIError)) {
		err = after(err, c.answered)
	}
	if ctxErr := c.ctx.Err(); ctxErr != nil && c.last.class != final && !errors.Is(err, ctxErr) {
		err = after(fmt.Errorf("linkharbor: %w", ctxErr), err)
	}
	if c.attempts > 1 && c.last.sent && c.last.apiErr == nil {
		err = fmt.Errorf("%w (%d attempts in all)", err, c.attempts)
	}
	if c.last.mayHaveRun && !c.repeatable {
		err = fmt.Errorf("%w, so not repeated: %w", ErrOutcomeUnknown, err)
	}
	return err
}
