package proxy

// This file puts the client's errors into words: for the log, for a caller, and for anyone without a token.

import (
	"context"
	"errors"
	"strings"

	"github.com/linkharbor/linkharbor"
	"github.com/linkharbor/linkharbor/internal/outcome"
)

// causeOf returns the text of an error. It may hold a path, but no secret and no query.
func causeOf(err error) string {
	text := strings.ReplaceAll(err.Error(), "linkharbor: ", "")

	// The deadline is the proxy's own, and would puzzle a caller who has set none.
	return strings.ReplaceAll(text, context.DeadlineExceeded.Error(), "time ran out")
}

// reasonOf tells a caller why its call has failed. The error of an outage is a chain of all that the call
// has waited for, so only the failure behind it is told.
func reasonOf(err error) string {
	if !errors.Is(err, linkharbor.ErrUnavailable) {
		return causeOf(err)
	}

	reason := "the service is unavailable"
	if isAboutEndpoint(err) {
		reason = "the service answers, but this endpoint keeps failing"
	}

	// The client keeps that failure only as text.
	const lastFailure = "; the last failure: "
	if _, failure, found := strings.Cut(causeOf(err), lastFailure); found {
		failure, _, _ = strings.Cut(failure, "; before that: ")
		reason += lastFailure + failure
	}
	return reason
}

// publicWords says what a health error means, for the page and /-/health. Those need no token, so the
// words are fixed: the error's own text may hold a caller's path. keys is how many keys err is about.
func publicWords(err error, keys int) string {
	switch {
	case errors.Is(err, errStopping):
		return "The proxy is stopping"
	case errors.Is(err, errNeverReached):
		return "The service could not be reached"
	case errors.Is(err, linkharbor.ErrKeyLocked):
		return "The service has locked this address out, after failed token exchanges"
	case errors.Is(err, linkharbor.ErrUnauthorized) && keys > 1:
		return "The service refuses all of the proxy's keys"
	case errors.Is(err, linkharbor.ErrUnauthorized):
		return "The service refuses the proxy's key"
	case isAboutEndpoint(err):
		return "The service answers, but one endpoint keeps failing"
	case errors.Is(err, linkharbor.ErrUnavailable):
		return "The service is failing"
	default:
		return "The proxy cannot reach the service as it is set up"
	}
}

// isAboutEndpoint reports whether err says that one endpoint fails while the service works.
func isAboutEndpoint(err error) bool {
	result, _ := outcome.Of(err)
	return result.Level == outcome.EndpointLevel
}
