package linkharbor

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"github.com/linkharbor/linkharbor/internal/roundtrip"
)

// recountStage reads the daily quota afresh when the client's own count of it is in doubt.
//
// With WithFreeQuotaOnly, a request whose reply was lost counts as charged. The pacer may then
// refuse a batch for which there is in fact room. This stage spends one unit on a GET whose reply
// shows the true figures, and then tries the batch again.
type recountStage struct {
	next      stage
	cheapRead url.URL       // where that GET goes
	timeout   time.Duration // its time limit
}

func (s *recountStage) do(ctx context.Context, req *request) result {
	res := s.next.do(ctx, req)
	if !errors.Is(res.err, errInDoubt) {
		return res
	}

	read := s.newRead(req)
	readResult := s.next.do(ctx, read)

	// The time that the read spent at the outage gate counts as the call's own.
	req.atGate = read.atGate

	// An error reply does as well as a success, if it has the figures.
	showsQuota := readResult.Sent && readResult.reply.Figures.Daily.Room().Known
	if readResult.err == nil || showsQuota {
		return s.next.do(ctx, req)
	}

	// The call may be repeated as the read's failure allows. But the call's own request has
	// not left, whatever became of the read.
	outcome := readResult.Outcome
	outcome.Sent = false
	outcome.MayHaveRun = false
	return result{
		Outcome: outcome,
		err:     fmt.Errorf("linkharbor: reading the daily quota: %w", readResult.err),
	}
}

// newRead returns the GET that reads the quota for req. It waits in the same way as req does.
func (s *recountStage) newRead(req *request) *request {
	read := &request{
		http: roundtrip.Request{
			Method:     http.MethodGet,
			URL:        s.cheapRead,
			Timeout:    s.timeout,
			Repeatable: true,
		},
		atGate:  req.atGate,
		pace:    req.pace,
		attempt: req.attempt,
	}
	read.pace.Cost = 1
	read.attempt.number = 1
	return read
}
