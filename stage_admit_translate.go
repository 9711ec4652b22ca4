package linkharbor

import (
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/linkharbor/linkharbor/internal/errs"
	"github.com/linkharbor/linkharbor/internal/outage"
	"github.com/linkharbor/linkharbor/internal/pacer"
	"github.com/linkharbor/linkharbor/internal/pacer/rule"
	"github.com/linkharbor/linkharbor/internal/retry"
	"github.com/linkharbor/linkharbor/internal/wire"
)

// isAnswer reports a reply that shows the service to be up.
func isAnswer(res *result) bool {
	return res.err == nil || res.apiErr != nil && res.apiErr.StatusCode < 500
}

func isOutage(res *result) bool { return res.Class == retry.Transient && !isAnswer(res) }

func toldToGate(res *result) outage.Evidence {
	// Other calls see only text of a network error, or a timeout would pass for their own.
	f := outage.Evidence{Err: errors.New(res.err.Error()), Shared: res.NotBefore}
	if e := res.apiErr; e != nil {
		shared := *e
		if f.Err = &shared; e.StatusCode == http.StatusServiceUnavailable && e.RetryAfter > 0 {
			f.Wait = time.Until(e.receivedAt.Add(e.RetryAfter))
		}
	}
	return f
}

func gateError(err error) error {
	if down := new(outage.Unavailable); errors.As(err, &down) {
		return unavailableError(down, nil)
	}
	return fmt.Errorf("linkharbor: waiting for the service to come back: %w", err)
}

// unavailableError says that an outage ended a call. cause may be nil.
func unavailableError(down *outage.Unavailable, cause error) error {
	err := ErrUnavailable
	if cause != nil {
		err = fmt.Errorf("%w: %w", err, cause)
	}
	return errs.Lasting(fmt.Errorf("%w; the last failure: %w", err, down.Last), down.Until)
}

func toldToPacer(res *result) rule.Reply {
	r := res.reply
	if r == nil && res.err != nil {
		return rule.Reply{Result: rule.Uncounted}
	}
	if r == nil { // a panic
		return rule.Reply{Result: rule.Failed}
	}
	told := rule.Reply{Sent: r.Sent, Received: r.Received, Date: r.Date}
	told.Settled = r.Status != 0 && r.Status != http.StatusGatewayTimeout
	if !r.Cached {
		told.Figures = r.Figures
	}
	switch e := res.apiErr; {
	case r.Succeeded() && !r.Cached:
		told.Result = rule.Served
	case e != nil && e.Is(ErrQuotaExhausted):
		told.Result, told.Wait, told.Err = rule.Exhausted, res.Wait, sharedCopy(res)
	case res.Class == retry.Throttled:
		told.Result, told.Wait, told.Err = rule.Throttled, res.Wait, sharedCopy(res)
	case e != nil && wire.IsFree(e.StatusCode, e.Code), r.Status == 0 && !res.MayHaveRun:
		told.Result = rule.Uncounted
	}
	return told
}

// sharedCopy is an answer as other calls get to see it, while this one still writes to it.
func sharedCopy(res *result) *APIError {
	shared := *res.apiErr
	shared.Quota = newSnapshot(res.reply.Figures, res.reply.Received, res.reply.Received.Add(res.Wait))
	return &shared
}

// errInDoubt marks a refusal that fresh figures might lift.
var errInDoubt = errors.New("the daily figures are in doubt")

func budgetError(err error, sentBefore bool) error {
	var r *pacer.Refusal
	if !errors.As(err, &r) {
		return fmt.Errorf("linkharbor: waiting for budget: %w", err)
	}
	fate := "not sent"
	if sentBefore {
		fate = "not repeated"
	}
	switch {
	case r.Expired != nil:
		err = fmt.Errorf("linkharbor: waiting for budget: %w", r.Expired)
	case r.Cause == rule.DailySpent, r.Cause == rule.FreeSpent, r.Cause == rule.NoFigures:
		err = errs.After(fmt.Errorf("%w: %s, as %s", ErrQuotaExhausted, fate, r.Cause), r.Err)
	case r.Cause == rule.InDoubt:
		err = errs.Mark(fmt.Errorf("%w: %s, as %s", ErrQuotaExhausted, fate, r.Cause), errInDoubt)
	default:
		err = errs.After(fmt.Errorf("%w: %s, as there is no budget for %v (%s)", ErrRateLimited, fate, time.Until(r.Until).Round(time.Millisecond), r.Cause), r.Err)
	}
	return errs.Lasting(err, r.Until)
}
