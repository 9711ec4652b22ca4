package linkharbor

import (
	"errors"

	"github.com/linkharbor/linkharbor/internal/ending"
)

// notSent returns the error of a call that is refused for its arguments, which err explains.
func notSent(err error) error {
	return &callError{
		error:  err,
		ending: ending.Ending{Reason: ending.Invalid, Fault: ending.Request},
		effect: ErrNotSent,
	}
}

// callError is the error of a call that failed. Which sentinels it matches follows from its ending.
type callError struct {
	// error has the text, and leads to what ended the call.
	error

	ending ending.Ending

	// effect is nil, ErrNotSent, ErrOutcomeUnknown or errNotRepeated.
	effect error
}

// Ending makes e an ending.Carrier.
func (e *callError) Ending() ending.Ending {
	return e.ending
}

func (e *callError) Is(target error) bool {
	isItsReason := target != nil && target == sentinelOf(e.ending.Reason)
	return isItsReason || errors.Is(e.effect, target)
}

func (e *callError) Unwrap() error {
	return e.error
}

// public returns e in the form in which users get it. A plain refusal stays an *APIError at the top,
// because programs may assert that type.
func (e *callError) public() error {
	answer, isPlainAnswer := e.error.(*APIError) //nolint:errorlint // Only the top is meant.
	if !isPlainAnswer {
		return e
	}
	return answer.withCall(e)
}

// earlierAnswer is an answer that is not why its call ended, such as a 401 that a new token has
// cured. errors.As finds the answer, but errors.Is does not match its sentinel.
type earlierAnswer struct {
	answer *APIError
}

func (e earlierAnswer) Error() string {
	return e.answer.Error()
}

func (e earlierAnswer) As(target any) bool {
	return errors.As(e.answer, target)
}
