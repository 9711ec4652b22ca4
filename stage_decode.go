package linkharbor

import (
	"context"
	"errors"

	"github.com/linkharbor/linkharbor/internal/ending"
	"github.com/linkharbor/linkharbor/internal/retry"
	"github.com/linkharbor/linkharbor/internal/wire"
)

// decodeStage reads a success into the caller's value. It is below the retry stage, so that JSON
// which was cut short can be asked for again.
type decodeStage struct {
	next stage
}

func (s *decodeStage) do(ctx context.Context, req *request) result {
	res := s.next.do(ctx, req)
	if res.err != nil || !res.Sent {
		return res
	}
	return decodeInto(req, res)
}

// decodeInto gives a success to the decoder of req. It returns res unchanged if the decoder accepts
// the reply, and else as a failure.
func decodeInto(req *request, res result) result {
	if req.decode == nil {
		return res
	}

	err := req.decode.decodeReply(res.reply)
	if err == nil {
		return res
	}

	apiErr := req.errorFor(res.reply, res.resetAt)
	apiErr.cause = err
	res.failure = newFailure(ending.UnusableReply, apiErr)
	res.apiErr = apiErr
	res.MayHaveRun = true

	// JSON that stops halfway was most likely cut off on its way, so another attempt may bring it all.
	if wire.EndsEarly(res.reply.Body) {
		res.Class = retry.Transient
		return res
	}

	// ErrDecode promises that the call succeeded. That is not known if a proxy answered with a
	// web page, or if the reply itself denies it.
	callSucceeded := !res.reply.IsWebPage() && !errors.Is(err, errNotAccepted)
	if callSucceeded {
		apiErr.cause = &decodeError{cause: err}
		res.reason = ending.Undecodable
	}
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
	return target == ErrDecode
}

func (e *decodeError) Unwrap() error {
	return e.cause
}
