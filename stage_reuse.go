package linkharbor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/linkharbor/linkharbor/internal/ending"
	"github.com/linkharbor/linkharbor/internal/job"
	"github.com/linkharbor/linkharbor/internal/patience"
	"github.com/linkharbor/linkharbor/internal/retry"
	"github.com/linkharbor/linkharbor/internal/reuse"
	"github.com/linkharbor/linkharbor/internal/roundtrip"
	"github.com/linkharbor/linkharbor/internal/timebox"
	"github.com/linkharbor/linkharbor/internal/wire"
)

// reuseStage answers a GET that has MaxAge from an equal one, which is either under way or recent.
// Any write makes it forget them all.
type reuseStage struct {
	next    stage
	holdUps holdUps
	cache   reuse.Cache[sharedResult, sharedProgress]
}

// sharedResult is the result of a GET that several calls use.
type sharedResult struct {
	result

	// authorization is what the request carried. It must be struck out of any error that quotes the reply.
	authorization string

	// patience is that of the call which began the GET.
	patience *patience.Patience
}

// mayBeForLackOfTime reports whether the GET has failed, and might not have with a later deadline.
func (r *sharedResult) mayBeForLackOfTime() bool {
	return r.err != nil && (r.Class != retry.Final || !r.Sent)
}

// sharedFlight is such a GET while it is under way.
type sharedFlight = reuse.Flight[sharedResult, sharedProgress]

func (s *reuseStage) do(ctx context.Context, req *request) result {
	if !roundtrip.IsRead(req.http.Method) {
		defer s.cache.Clear()
	}
	if !req.reuses || req.http.Method != http.MethodGet || job.IsLookup(ctx) {
		return s.next.do(ctx, req)
	}

	key := reuse.Key{
		Request:        req.http.Key(),
		Urgent:         req.pace.Urgent,
		NoWait:         req.noWait,
		InJob:          req.item != nil,
		AttemptTimeout: req.http.Timeout,
	}

	// The shared GET runs on a goroutine of its own, so it gets a copy of the request.
	shared := *req
	shared.decode = wholeness{isJSON: wantsJSON(req.decode)}
	shared.patience = req.patience.Shared()
	fetch := func(ctx context.Context, flight *sharedFlight) reuse.Result[sharedResult] {
		shared.joiners = flight.Joiners
		return s.fetch(ctx, shared, &flight.Progress)
	}

	for req.patience.Err(ctx) == nil {
		kept, flight := s.cache.Join(ctx, key, req.maxAge, fetch)
		if flight == nil {
			res := s.adopt(req, kept)
			res.attempts = 0
			return res
		}

		if !awaitInTime(ctx, req.patience, flight) {
			s.cache.Leave(key, flight, cmp.Or(context.Cause(ctx), context.DeadlineExceeded))
			return s.leave(ctx, req, flight)
		}

		// A call that has more time than the one which began the GET goes round again.
		fetched := flight.Result().Value
		hasMoreTime := fetched.mayBeForLackOfTime() && req.patience.Outlasts(fetched.patience)
		if !hasMoreTime {
			return s.adopt(req, fetched)
		}
	}
	return s.leave(ctx, req, nil)
}

// awaitInTime waits for flight as the call would for a request of its own. It reports false if the
// call's time runs out first.
func awaitInTime(ctx context.Context, limits *patience.Patience, flight *sharedFlight) bool {
	bounded, cancel := limits.Bound(ctx)
	defer cancel()

	select {
	case <-flight.Done():
		return true
	case <-bounded.Done():
	}

	// The rest of the call's time is for a request that has left.
	if _, isInFlight := flight.Progress.read(); !isInFlight {
		return false
	}

	select {
	case <-flight.Done():
		return true
	case <-ctx.Done():
		return false
	}
}

// fetch makes the GET that equal calls share.
func (s *reuseStage) fetch(ctx context.Context, req request, progress *sharedProgress) (fetched reuse.Result[sharedResult]) {
	fetched.Value.patience = req.patience

	// There is no caller on this goroutine for a panic to reach.
	defer timebox.Recover(func(err error) {
		broken := newFailure(ending.Invalid, fmt.Errorf("linkharbor: a shared GET: %w", err))
		fetched.Value.result = progress.concludeWith(&req.http, broken)
	})

	req.progress = progress
	res := s.next.do(ctx, &req)
	fetched.Value.result = res
	fetched.Value.authorization = req.http.Authorization

	if res.err == nil {
		fetched.Bytes = res.reply.Size()
	}
	return fetched
}

// adopt returns the result of a shared GET as that of the call req, decoded into its own value.
func (s *reuseStage) adopt(req *request, shared sharedResult) result {
	res := shared.result

	// runtime.Goexit leaves no result behind.
	if res.err == nil && res.reply == nil {
		err := errors.New("linkharbor: a hook ended the goroutine of a shared GET")
		return failedOnce(&req.http, newFailure(ending.Invalid, err))
	}

	// Each caller may change what it is given.
	givesReplyAway := res.err == nil || req.capture != nil
	if res.reply != nil && givesReplyAway {
		res.reply = res.reply.Clone()
	}
	if res.err != nil {
		return res
	}

	req.attempt.number = res.attempts
	req.http.Authorization = shared.authorization

	decoded := decodeInto(req, res)
	if decoded.err == nil {
		return decoded
	}

	// The next call is to ask again, and not fail on the same reply.
	s.cache.Forget(req.http.Key())

	h := history{sent: res.attempts - 1}
	h.add(&req.http, decoded)
	return h.conclude(&req.http)
}

// leave ends a call whose time is over, just as if the shared GET had been its own. flight is
// nil if the call had not joined one.
func (s *reuseStage) leave(ctx context.Context, req *request, flight *sharedFlight) result {
	var h history
	var isInFlight bool
	if flight != nil {
		h, isInFlight = flight.Progress.read()
	}

	if grace := roundtrip.GraceOf(ctx); isInFlight && grace > 0 {
		if shared, finished := awaitInGrace(flight, grace); finished {
			return s.adopt(req, shared)
		}
	}

	res := interrupted("waiting for a shared GET", cmp.Or(ctx.Err(), context.DeadlineExceeded))
	if isInFlight {
		res.Sent = true
		res.MayHaveRun = true
		res.reply = new(roundtrip.Reply)
	}

	h.add(&req.http, s.holdUps.explain(req, res))
	return s.adopt(req, sharedResult{result: h.conclude(&req.http)})
}

// awaitInGrace gives a shared GET some time to bring an answer. It reports false if none came.
func awaitInGrace(flight *sharedFlight, grace time.Duration) (sharedResult, bool) {
	select {
	case <-flight.Done():
		fetched := flight.Result().Value
		return fetched, !fetched.mayBeForLackOfTime()
	case <-time.After(grace):
		return sharedResult{}, false
	}
}

// wholeness stands in for the callers' decoders, so that JSON which was cut short is asked for again.
type wholeness struct {
	isJSON bool
}

func (w wholeness) decodeReply(r *roundtrip.Reply) error {
	if w.isJSON && wire.EndsEarly(r.Body) {
		return errors.New("its JSON ends early")
	}
	return nil
}
