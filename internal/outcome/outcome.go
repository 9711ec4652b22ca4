// Package outcome says how a call ended, as one explicit value.
//
// Package call makes an [Outcome] for every call that fails, whichever way the call came in. The public
// errors and RetryAt follow from it. Package bulk and the command read it with [Of], so that they need not
// guess from what else an error happens to match.
package outcome

import (
	"errors"
	"time"
)

// Outcome is how a call that failed ended.
type Outcome struct {
	Class Class
	Level Level

	// Sent says that at least one of the call's own requests was handed to the transport. Token exchanges and
	// the client's own GETs, such as health checks, do not count.
	Sent bool

	// MayHaveRun says that the server may have acted on one of those requests. If it is false, the
	// call has certainly had no effect. The one exception is a DELETE that ends in the service's 404,
	// which leaves nothing in doubt.
	MayHaveRun bool

	// HasLasted says that a job has waited in vain for the client's key or settings to work again.
	HasLasted bool

	// RetryAt is when to come back. It is zero if that is not known. It is set even for a write that
	// must not be repeated, because it also says when other calls are worth making.
	RetryAt time.Time
}

// Class says why a call ended. Each call that fails has exactly one.
type Class int

const (
	// Invalid is a call that the client refused by itself, mostly because of its arguments.
	Invalid Class = iota + 1

	// Interrupted is a call whose context ended.
	Interrupted

	// NoAnswer is a network failure, or an attempt that timed out.
	NoAnswer

	// ServerError is a 408, or a 5xx other than 501.
	ServerError

	// Rejected is any other answer that is not a success and has no class of its own, such as a 409 or a
	// redirect.
	Rejected

	// NotFound is a 404 of the service itself.
	NotFound

	// Validation is a request that the server found invalid.
	Validation

	// TooLarge is a request that the server found too large.
	TooLarge

	// Undecodable is a success whose reply does not fit the caller's value. A write has landed.
	Undecodable

	// UnusableReply is a 2xx that does not show that the call succeeded, such as a proxy's web page.
	UnusableReply

	// RateLimited is a 429, or no budget within the time that the call could wait.
	RateLimited

	// QuotaExhausted is a daily quota that is spent.
	QuotaExhausted

	// Unavailable is an outage, or an endpoint that is down, for longer than the call could wait.
	Unavailable

	// Unauthorized is a key or secret that the service refuses.
	Unauthorized

	// KeyLocked is a key and address that the service has locked out.
	KeyLocked

	// InsufficientScope is a key that lacks a permission.
	InsufficientScope

	// FeatureNotAvailable is a workspace that lacks a feature.
	FeatureNotAvailable

	// Misconfigured is a client that cannot reach the service as it is set up. Its credentials
	// cannot be read, its host has never resolved, the certificate is not trusted, a proxy refuses,
	// or the token exchange answers with something that is no token.
	Misconfigured
)

// Level says how far the cause of a failure reaches, and so which other calls would fare no better.
type Level int

const (
	// RequestLevel means this call alone: its content, or a context that ended while nothing else was
	// wrong. Other calls are not affected.
	RequestLevel Level = iota

	// EndpointLevel means all calls to the same endpoint. The rest of the service works.
	EndpointLevel

	// ServiceLevel means all calls, until the service is back. It is also the level of a 5xx or a network
	// failure for as long as no health check has shown that the service works.
	ServiceLevel

	// BudgetLevel means all calls, until there is budget again.
	BudgetLevel

	// SetupLevel means all calls, until someone mends the client's key or settings.
	SetupLevel
)

// UsualLevel returns the level of a failure of class c, unless more is known.
func (c Class) UsualLevel() Level {
	switch c {
	case NoAnswer, ServerError, Unavailable:
		return ServiceLevel
	case RateLimited, QuotaExhausted:
		return BudgetLevel
	case Unauthorized, KeyLocked, Misconfigured:
		return SetupLevel
	default:
		return RequestLevel
	}
}

// Carrier is an error that knows the Outcome of its call.
type Carrier interface {
	error
	Outcome() Outcome
}

// Of returns the Outcome of the call that failed with err, which may have been wrapped. It reports false for
// an error that did not come from a call, such as one that a user made.
func Of(err error) (Outcome, bool) {
	var carrier Carrier
	if !errors.As(err, &carrier) {
		return Outcome{}, false
	}
	return carrier.Outcome(), true
}
