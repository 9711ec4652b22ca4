package call

import (
	"context"
	"errors"

	"github.com/linkharbor/linkharbor/internal/outcome"
	"github.com/linkharbor/linkharbor/internal/retry"
	"github.com/linkharbor/linkharbor/internal/wire"
)

// decodeStage reads a success into the caller's value. It is below the retry stage, so that JSON
// which was cut short can be asked for again.
type decodeStage struct {
	next   stage
	errors Errors
}

func (s *decodeStage) do(ctx context.Context, at *attempt) result {
	res := s.next.do(ctx, at)
	if res.err != nil || !res.Sent {
		return res
	}
	return decodeInto(at, res, s.errors)
}

// decodeInto gives a success to the decoder of the request. It returns res unchanged if the decoder accepts
// the reply, and else as a failure.
func decodeInto(at *attempt, res result, public Errors) result {
	if at.Decode == nil {
		return res
	}

	err := at.Decode.DecodeReply(res.reply)
	if err == nil {
		return res
	}

	// JSON that stops halfway was most likely cut off on its way, so another attempt may bring it all.
	endsEarly := wire.EndsEarly(res.reply.Body)
	if endsEarly {
		res.Kind = retry.Transient
	}

	// ErrDecode promises that the call succeeded. That is not known if a proxy answered with a
	// web page, or if the reply itself denies it.
	class := outcome.UnusableReply
	callSucceeded := !endsEarly && !res.reply.IsWebPage() && !errors.Is(err, ErrNotAccepted)
	if callSucceeded {
		class = outcome.Undecodable
		err = &decodeError{cause: err}
	}

	answer := newAnswer(sentRequest{request: &at.out, number: at.number}, res.reply, public)
	answer = answer.withResetAt(res.resetAt).withCause(err)

	res.failure = newFailure(class, answer.err)
	res.answer = answer
	res.MayHaveRun = true
	return res
}

// decodeError is the cause of an APIError whose call succeeded. It matches ErrDecode.
type decodeError struct {
	cause error
}

func (e *decodeError) Error() string {
	return "the call succeeded, and only decoding failed: " + e.cause.Error()
}

func (*decodeError) Is(target error) bool {
	return target == outcome.ErrDecode
}

func (e *decodeError) Unwrap() error {
	return e.cause
}
