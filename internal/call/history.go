package call

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/linkharbor/linkharbor/internal/outcome"
	"github.com/linkharbor/linkharbor/internal/roundtrip"
)

// history is what the attempts of one call add up to. Its conclude method makes the outcome of every call
// that has entered the chain, whichever way it came in.
//
// Take a call that gets a 401, then a 502, and whose deadline then ends its backoff. last is the
// deadline, with the reply of the 502. previous and answer are both the 502.
type history struct {
	// last is the latest attempt, with the latest reply that any attempt had.
	last result

	// previous is the failure before that one. Its err is nil if there was none.
	previous failure

	// answer is the latest failure that the server answered with. It may be nil.
	answer *Answer

	// sent counts the call's requests. mayHaveRun says that any of them may have been acted on.
	sent       int
	mayHaveRun bool
}

// add records the next attempt of req.
func (h *history) add(req *roundtrip.Request, res result) {
	if res.Sent {
		h.sent++
	} else {
		res.reply = h.last.reply
		res.resetAt = h.last.resetAt
	}

	h.previous = h.last.failure
	h.last = res
	h.mayHaveRun = h.mayHaveRun || res.MayHaveRun

	// The resource is gone, whether or not an earlier attempt removed it.
	if req.Method == http.MethodDelete && res.class == outcome.NotFound {
		h.mayHaveRun = false
	}

	// Forget an earlier refusal, such as a 429. This attempt may have been applied, and a caller who
	// found the refusal would send the write again.
	if res.MayHaveRun && isWrite(req) {
		h.forgetRefusals()
	}
	if res.answer != nil {
		h.answer = res.answer
	}
}

func (h *history) forgetRefusals() {
	if suggestsNoEffect(h.answer) {
		h.answer = nil
	}
	if suggestsNoEffect(h.previous.answer) {
		h.previous = failure{}
	}
}

// suggestsNoEffect reports whether a caller could take answer to mean that the call had no effect. That
// is so for anything but a 408 or a server's failure. answer may be nil.
func suggestsNoEffect(answer *Answer) bool {
	return answer != nil && answer.Class() != outcome.ServerError
}

// conclude returns the result of the whole call. Its error, if it has one, carries the call's outcome.
func (h *history) conclude(req *roundtrip.Request) result {
	res := h.last
	res.attempts = h.sent
	if res.err == nil {
		return res
	}

	callErr := &callError{
		error:   h.describe(),
		request: nameOf(req),
		outcome: outcome.Outcome{
			Class:      res.class,
			Level:      res.level,
			Sent:       h.sent > 0,
			MayHaveRun: h.mayHaveRun,
			HasLasted:  res.hasLasted,
			RetryAt:    res.retryAt,
		},
		effect: h.effect(req),
	}
	if h.wasWaitingToRetry() && h.previous.retryAt.After(res.retryAt) {
		callErr.outcome.RetryAt = h.previous.retryAt
	}
	if errors.Is(callErr.effect, outcome.ErrOutcomeUnknown) {
		callErr.error = fmt.Errorf("%w: %w", callErr.effect, callErr.error)
	}

	// A plain refusal stays the answer's error at the top, because programs may assert its type.
	res.err = callErr
	isPlainAnswer := h.answer != nil && callErr.error == h.answer.err //nolint:errorlint // Only the top is meant.
	if isPlainAnswer {
		res.err = h.answer.ErrorFor(callErr)
	}

	res.answer = h.answer
	return res
}

// wasWaitingToRetry reports whether the call's context ended while the previous failure was still
// the reason why it had not got through. A 401 is not such a reason, since a new token cures it.
func (h *history) wasWaitingToRetry() bool {
	endedUnsent := h.last.class == outcome.Interrupted && !h.last.Sent
	return endedUnsent && h.previous.err != nil && h.previous.class != outcome.Unauthorized
}

// describe returns the last failure, together with what is worth knowing of the earlier ones.
func (h *history) describe() error {
	err := h.last.err
	if h.wasWaitingToRetry() {
		err = fmt.Errorf("%w; before that: %w", err, h.previous.err)
	}

	if h.answer != nil && !tellsOf(err, h.answer) {
		err = fmt.Errorf("%w; before that: %w", err, earlierAnswer{h.answer})
	}

	// An APIError has the count of attempts in its own text.
	if h.sent > 1 && h.last.Sent && h.last.answer == nil {
		err = fmt.Errorf("%w (%d attempts in all)", err, h.sent)
	}
	return err
}

// tellsOf reports whether err holds an answer with the same status as this one.
func tellsOf(err error, answer *Answer) bool {
	told := answer.errors.AnswerIn(err)
	return told != nil && told.Status == answer.Status
}

// effect returns the sentinel that says whether the call took effect. It returns nil for a read that
// may have reached the server, and for a call that the server refused, whose answer says it all.
func (h *history) effect(req *roundtrip.Request) error {
	if h.mayHaveRun && isWrite(req) {
		return unknownOutcome(req.Repeatable)
	}

	wasKeptByProxy := h.last.answer != nil && h.last.answer.wasKeptByProxy
	wasRefused := h.last.Sent && h.last.reply.Status != 0 && !wasKeptByProxy
	if h.mayHaveRun || wasRefused {
		return nil
	}
	return outcome.ErrNotSent
}

// unknownOutcome returns the effect of a write that may have landed.
func unknownOutcome(repeatable bool) error {
	if repeatable {
		return outcome.ErrOutcomeUnknown
	}
	return outcome.ErrNotRepeated
}

// isWrite reports whether req may change something on the server.
func isWrite(req *roundtrip.Request) bool {
	return !req.Repeatable || !roundtrip.IsRead(req.Method)
}

// failedOnce returns the result of a call that ends with f before anything was sent.
func failedOnce(req *roundtrip.Request, f failure) result {
	var h history
	h.add(req, result{failure: f})
	return h.conclude(req)
}
