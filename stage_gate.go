package linkharbor

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/linkharbor/linkharbor/internal/ending"
	"github.com/linkharbor/linkharbor/internal/outage"
	"github.com/linkharbor/linkharbor/internal/retry"
)

// gateStage holds an attempt at the outage gate while its route is closed. When the gate gives the
// call a turn to check, the stage sends that check through the stages below, as an ordinary GET.
//
// It is above the admit stage, so that in an outage only checks and trials ask for a token and budget.
// The admit stage tells the gate what came of each request.
type gateStage struct {
	next    stage
	gate    *outage.Gate
	holdUps holdUps
	waits   waitReporter
}

func (s *gateStage) do(ctx context.Context, req *request) result {
	if req.joiners != nil {
		req.atGate.Joiners = req.joiners()
	}

	res := s.sendWithPass(ctx, req)
	return s.holdUps.explain(ctx, req, res)
}

// sendWithPass sends req once the gate lets it, and any checks that the gate asks for before that.
func (s *gateStage) sendWithPass(ctx context.Context, req *request) result {
	for {
		pass, err := s.enter(ctx, req)
		if err != nil {
			return s.refusedAtGate(err, req)
		}

		if pass.Check != nil {
			check := newCheck(*pass.Check, req)
			check.pass = pass

			res := s.next.do(ctx, check)
			if stopsCall(&res) {
				return withoutOwnRequest(res)
			}
			continue
		}

		// The failures so far belong to the outage, and not to this request.
		if pass.AfterOutage {
			req.attempt.restoreRetries()
		}

		req.pass = pass
		res := s.next.do(ctx, req)
		if !errors.Is(res.err, errTurnedBack) {
			return res
		}

		// It has queued once already, so it keeps its place ahead of newer calls.
		req.pace.Retry = true
	}
}

// enter waits for a pass, and reports the wait if there is one.
func (s *gateStage) enter(ctx context.Context, req *request) (outage.Pass, error) {
	var waiting pause
	pass, err := s.gate.Enter(ctx, &req.atGate, func(planned time.Duration) {
		waiting = s.waits.begin(ctx, WaitOutage, planned)
	})

	waiting.end(ctx)
	return pass, err
}

// refusedAtGate returns the result of an attempt for which the gate gave err in place of a pass.
func (s *gateStage) refusedAtGate(err error, req *request) result {
	var down *outage.Unavailable
	if !errors.As(err, &down) {
		return interrupted(req.attempt.unsentFate(), err)
	}

	// The first check may only be waiting for budget, while the service is well.
	if down.Unconfirmed {
		if v, isShort := s.holdUps.pacer.Shortage(req.route, req.pace); isShort {
			return result{failure: shortageFailure(v, req)}
		}
	}
	return result{failure: outageFailure(down, nil)}
}

// stopsCall reports whether a check has failed in a way that says nothing about an outage, and that
// the call's own request would meet too. Examples are a refused key, and no budget before the deadline.
func stopsCall(check *result) bool {
	if errors.Is(check.err, errTurnedBack) {
		return false
	}

	wasRefusedLocally := !check.Sent && check.Class == retry.Final
	return wasRefusedLocally || check.reason == ending.Misconfigured
}

// withoutOwnRequest turns the failure of a check into that of the call's attempt. The call's own
// request has not left, whatever became of the read.
func withoutOwnRequest(read result) result {
	if read.Sent {
		read.err = fmt.Errorf("linkharbor: a GET of the client's own failed: %w", read.err)
		read.apiErr = nil
	}

	read.Sent = false
	read.MayHaveRun = false
	read.reply = nil
	return read
}
