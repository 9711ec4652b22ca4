package bulk

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/linkharbor/linkharbor"
	"github.com/linkharbor/linkharbor/internal/outcome"
)

// errPanicked is the error of a function that panicked or called runtime.Goexit.
var errPanicked = errors.New("bulk: do did not return")

// errNeverLanded marks the error of a step that has used up its reruns, because its Lookup found nothing
// after each of them.
var errNeverLanded = errors.New("did not land")

// doubt is why a step, or the part of an item outside its steps, cannot simply be run
// again. The zero doubt says that it can.
//
// The journal stores it as JSON. It holds no error's text, because that can quote the
// content of a request or a reply.
type doubt struct {
	// Cause is empty if the outcome of every write is known.
	Cause cause `json:"cause,omitempty"`

	// Status is the HTTP status of the reply that left the outcome open, if there was one.
	Status int `json:"status,omitempty"`

	// Landed is how many writes that must not be repeated are known to have succeeded.
	Landed int `json:"landed,omitempty"`
}

// cause says why an outcome is unknown. Its values are part of the journal's format.
type cause string

const (
	causeCrash       cause = "crash"
	causePanic       cause = "panic"
	causeNoAnswer    cause = "no-answer"
	causeCutOff      cause = "cut-off"
	causeBadReply    cause = "bad-reply"
	causeUndecodable cause = "undecodable"
	causeAbandoned   cause = "abandoned"
	causeNotKept     cause = "not-kept"
	causeRepeatable  cause = "repeatable"
	causeSettled     cause = "settled"
	causeOther       cause = "other"
	causeUnrecorded  cause = "unrecorded"
)

func (d doubt) isZero() bool {
	return d == doubt{}
}

// isHarmless reports whether a new start would repeat only writes that are safe to repeat.
func (d doubt) isHarmless() bool {
	return d.Cause == causeRepeatable && d.Landed == 0
}

// forbidsRepeat reports whether a new start could double a write.
func (d doubt) forbidsRepeat() bool {
	return !d.isZero() && !d.isHarmless()
}

// isFromFailure reports whether the doubt comes from a write that failed, as with a 5xx or no reply, and not
// from a crash or a stop.
func (d doubt) isFromFailure() bool {
	return d.Cause == causeBadReply || d.Cause == causeNoAnswer || d.Cause == causeRepeatable
}

// mayStillBeRunning reports whether the service may still be at work on the write, because someone
// stopped waiting for it: the client, or a gateway.
func (d doubt) mayStillBeRunning() bool {
	switch d.Cause {
	case causeNoAnswer, causeCutOff, causeCrash, causeOther:
		return true
	case causeBadReply:
		// Gateways and the proxy give up with 504, or with codes of their own above it.
		return d.Status >= http.StatusGatewayTimeout || d.Status == http.StatusRequestTimeout
	default:
		return false
	}
}

// rulesOutRepeat reports whether running the step again could double a write even though a
// Lookup has found nothing.
func (d doubt) rulesOutRepeat() bool {
	return d.Landed > 0 || d.Cause == causeNotKept || d.Cause == causeAbandoned
}

// String puts the doubt into words.
func (d doubt) String() string {
	switch d.Cause {
	case "":
		return fmt.Sprintf("it did not finish, and %d of its writes had landed", d.Landed)
	case causeCrash:
		return "it was under way when the program died"
	case causePanic:
		return "it panicked"
	case causeNoAnswer:
		return "a write got no answer"
	case causeCutOff:
		return "a write was cut off when its context ended"
	case causeBadReply:
		return fmt.Sprintf("a write got a reply with status %d, which does not say whether it landed", d.Status)
	case causeUndecodable:
		return "a write landed, but its reply could not be decoded"
	case causeAbandoned:
		return "it returned while a write was under way"
	case causeNotKept:
		return "it succeeded, but its value could not be kept"
	case causeRepeatable:
		return "a write that is safe to repeat may have landed"
	case causeSettled:
		return "it has landed, as Settle says, but the item cannot go on without its result; give that step a bulk.Lookup"
	case causeUnrecorded:
		return "it began, and was not seen to end well"
	default:
		return "a write may have landed"
	}
}

// explainedBy returns d with the cause that err gives for an unknown outcome.
func (d doubt) explainedBy(err error) doubt {
	callOutcome, _ := outcome.Of(err)
	var answer *linkharbor.APIError

	d.Status = 0
	switch {
	case errors.Is(err, errPanicked):
		d.Cause = causePanic
	case !errors.Is(err, linkharbor.ErrOutcomeUnknown):
		// The function has returned an error of its own in place of the write's.
		d.Cause = causeOther
	case errors.Is(err, linkharbor.ErrDecode):
		d.Cause = causeUndecodable
	case callOutcome.Class == outcome.NoAnswer:
		d.Cause = causeNoAnswer
	case callOutcome.Class == outcome.Interrupted:
		d.Cause = causeCutOff
	case errors.As(err, &answer):
		d.Cause = causeBadReply
		d.Status = answer.StatusCode
	default:
		d.Cause = causeOther
	}
	return d
}

// unknownError is the error of an item or step that is in doubt. It matches
// linkharbor.ErrOutcomeUnknown.
type unknownError struct {
	text string
	err  error // the error behind it; nil if the doubt comes from the journal
}

func (e *unknownError) Error() string {
	text := "bulk: outcome unknown: " + e.text
	if e.err != nil {
		text += ": " + e.err.Error()
	}
	return text
}

func (e *unknownError) Is(target error) bool {
	return target == linkharbor.ErrOutcomeUnknown
}

// Unwrap hides ErrNotSent. That may be true of the last call, but a caller would take it to mean that the
// whole item is safe to run again.
func (e *unknownError) Unwrap() error {
	if e.err == nil {
		return nil
	}
	return without(linkharbor.ErrNotSent, e.err)
}

// withLastError returns the error to report for an Unknown item. why is the reason that it is Unknown, and
// last is the error that its function has just returned.
func withLastError(why, last error) error {
	if errors.Is(last, why) {
		return last
	}
	if errors.Is(why, last) {
		return why
	}
	return fmt.Errorf("%w; its last error: %w", why, without(linkharbor.ErrNotSent, last))
}

// stepsLostError is the error of an item that stopped after the given steps, in a job without a journal.
func stepsLostError(finished []string) error {
	return &unknownError{text: fmt.Sprintf("the item stopped after the steps %q, and the job has no Journal to keep them", finished)}
}

// without returns an error that is like err, except that it does not match sentinel.
func without(sentinel, err error) error {
	return &maskedError{err: err, hidden: sentinel}
}

// maskedError has no Unwrap, since errors.Is would find the hidden sentinel through it.
type maskedError struct {
	err    error
	hidden error
}

func (e *maskedError) Error() string {
	return e.err.Error()
}

func (e *maskedError) Is(target error) bool {
	return target != e.hidden && errors.Is(e.err, target)
}

func (e *maskedError) As(target any) bool {
	return errors.As(e.err, target)
}
