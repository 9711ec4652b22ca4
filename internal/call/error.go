package call

import (
	"errors"
	"strings"

	"github.com/linkharbor/linkharbor/internal/outcome"
	"github.com/linkharbor/linkharbor/internal/roundtrip"
	"github.com/linkharbor/linkharbor/internal/wire"
)

// errorPrefix begins the text of each error of the SDK.
const errorPrefix = "linkharbor: "

// Name returns what errors call a request, such as "GET /v1/pages". The arguments may be just as the
// user gave them. It leaves out a query, and does not quote a whole URL.
func Name(method, path string) string {
	const maxLength = 200

	name := strings.ToUpper(strings.TrimSpace(withoutSecrets(method))) + " " + strings.TrimSpace(withoutSecrets(path))
	return wire.Printable(name, maxLength)
}

func withoutSecrets(target string) string {
	target, _, _ = strings.Cut(target, "?")
	target, _, _ = strings.Cut(target, "#")

	// A password may hold any character, so no part of a whole URL is sure to be free of it.
	isWholeURL := strings.Contains(target, "://") || strings.HasPrefix(target, "//")
	if isWholeURL {
		return "(a whole URL)"
	}
	return target
}

func nameOf(req *roundtrip.Request) string {
	return Name(req.Method, req.URL.EscapedPath())
}

// NotSent returns the error of a call that is refused for its arguments, which err explains.
func NotSent(method, path string, err error) error {
	return &callError{
		error:   err,
		request: Name(method, path),
		outcome: outcome.Outcome{Class: outcome.Invalid, Level: outcome.RequestLevel},
		effect:  outcome.ErrNotSent,
	}
}

// callError is the error of a call that failed. Which sentinels it matches follows from its outcome.
type callError struct {
	// error has the text, and leads to what ended the call.
	error

	// request names the call. It is empty in an error that belongs to no call.
	request string

	outcome outcome.Outcome

	// effect is nil, ErrNotSent, ErrOutcomeUnknown or ErrNotRepeated.
	effect error
}

// Error names the SDK and the call once, at the start. The errors that e wraps may each name them too,
// since hooks and Health show those by themselves.
func (e *callError) Error() string {
	text := e.error.Error()
	if e.request == "" {
		return text
	}

	start := errorPrefix + e.request + ": "
	text = strings.ReplaceAll(text, start, "")
	text = strings.ReplaceAll(text, errorPrefix, "")
	return start + text
}

// Outcome makes e an outcome.Carrier.
func (e *callError) Outcome() outcome.Outcome {
	return e.outcome
}

func (e *callError) Is(target error) bool {
	isOwnSentinel := target != nil && target == e.outcome.Class.Sentinel()
	return isOwnSentinel || errors.Is(e.effect, target)
}

func (e *callError) Unwrap() error {
	return e.error
}

// earlierAnswer is an answer that is not why its call ended, such as a 401 that a new token has
// cured. errors.As finds the answer, but errors.Is does not match its sentinel.
type earlierAnswer struct {
	answer *Answer
}

func (e earlierAnswer) Error() string {
	return e.answer.err.Error()
}

func (e earlierAnswer) As(target any) bool {
	return errors.As(e.answer.err, target)
}
