package linkharbor

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"math/rand/v2"
	"net"
	"net/http"
	"time"
)

// class says which retry rule an outcome falls under. Each has its own counter.
type class int

const (
	final class = iota
	throttled
	unauthorized
	transient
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
		limits:      [classCount]int{throttled: 3, unauthorized: 1, transient: 5},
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

func judgeNetwork(err error, neverConnected bool) outcome {
	var (
		opErr  *net.OpError
		dnsErr *net.DNSError
	)
	switch {
	case isCertificateError(err), errors.Is(err, http.ErrSchemeMismatch):
		return outcome{err: err}
	case errors.Is(err, errReplyTooLarge):
		return outcome{err: err, mayHaveRun: true}
	case neverConnected, errors.As(err, &dnsErr), errors.As(err, &opErr) && opErr.Op == "dial":
		return outcome{err: err, class: transient}
	}
	return outcome{err: err, class: transient, mayHaveRun: true}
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
