package linkharbor

import (
	"context"
	"fmt"

	"github.com/linkharbor/linkharbor/internal/roundtrip"
)

// recountStage reads the daily quota afresh when the client's own count of it is in doubt.
//
// With WithFreeQuotaOnly, a request whose reply was lost counts as charged. The pacer may then
// refuse a batch for which there is in fact room. This stage spends one unit on a GET whose reply
// shows the true figures, and then tries the batch again.
type recountStage struct {
	next     stage
	pageList roundtrip.Request // that GET
}

func (s *recountStage) do(ctx context.Context, req *request) result {
	res := s.next.do(ctx, req)
	if !res.isInDoubt {
		return res
	}

	// The read has its own route at the outage gate, but its waits there count as the call's own.
	read := newCheck(s.pageList, req)
	read.atGate.ContinueWaitOf(&req.atGate)
	readResult := s.next.do(ctx, read)
	req.atGate.ContinueWaitOf(&read.atGate)

	// An error reply does as well as a success, if it has the figures.
	showsQuota := readResult.Sent && readResult.reply.Figures.Daily.Room().Known
	if readResult.err == nil || showsQuota {
		return s.next.do(ctx, req)
	}

	// The call may be repeated as the read's failure allows.
	res = withoutOwnRequest(readResult)
	res.err = fmt.Errorf("linkharbor: reading the daily quota: %w", readResult.err)
	return res
}
