package call

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/linkharbor/linkharbor/internal/job"
	"github.com/linkharbor/linkharbor/internal/outcome"
	"github.com/linkharbor/linkharbor/internal/replycache"
	"github.com/linkharbor/linkharbor/internal/retry"
	"github.com/linkharbor/linkharbor/internal/roundtrip"
	"github.com/linkharbor/linkharbor/internal/timebox"
	"github.com/linkharbor/linkharbor/internal/waitlimit"
	"github.com/linkharbor/linkharbor/internal/wire"
)

// cacheStage answers a GET that has MaxAge from an equal one, which is either under way or recent.
// Any write makes it forget them all.
type cacheStage struct {
	next       *retryStage
	errors     Errors
	waitErrors waitErrors
	cache      replycache.Cache[sharedResult, sharedProgress]
}

// sharedResult is the result of a GET that several calls use.
type sharedResult struct {
	result

	// waitLimit is that of the call which began the GET.
	waitLimit *waitlimit.Policy
}

// mayBeForLackOfTime reports whether the GET has failed, and might not have with a later deadline.
func (r *sharedResult) mayBeForLackOfTime() bool {
	return r.err != nil && (r.Kind != retry.Final || !r.Sent)
}

// sharedFlight is a shared GET while it is under way.
type sharedFlight = replycache.Flight[sharedResult, sharedProgress]

// flightFollower is how the retry stage reports the progress of a shared GET, and learns who has joined it.
type flightFollower struct {
	*sharedProgress
	flight *sharedFlight
}

func (f flightFollower) joiners() int {
	return f.flight.Joiners()
}

func (s *cacheStage) do(ctx context.Context, c *Call) result {
	if !roundtrip.IsRead(c.HTTP.Method) {
		defer s.cache.Clear()
	}
	if !c.Reuse.IsAllowed || c.HTTP.Method != http.MethodGet || job.IsLookup(ctx) {
		return s.next.run(ctx, c, nil)
	}

	key := replycache.Key{
		Request:        c.HTTP.Key(),
		Urgent:         c.Urgent,
		NoWait:         c.NoWait,
		InJob:          c.item != nil,
		AttemptTimeout: c.HTTP.Timeout,
	}

	// The shared GET runs on a goroutine of its own, so it gets a copy of the request.
	shared := *c
	shared.Decode = truncationCheck{isJSON: wantsJSON(c.Decode)}
	shared.waitLimit = c.waitLimit.Shared()
	fetch := func(ctx context.Context, flight *sharedFlight) replycache.Result[sharedResult] {
		return s.fetch(ctx, shared, flight)
	}

	for c.waitLimit.Err(ctx) == nil {
		kept, flight := s.cache.Join(ctx, key, c.Reuse.MaxAge, fetch)
		if flight == nil {
			res := s.adopt(c, kept)
			res.attempts = 0
			return res
		}

		if !awaitInTime(ctx, c.waitLimit, flight) {
			s.cache.Leave(key, flight, cmp.Or(context.Cause(ctx), context.DeadlineExceeded))
			return s.leave(ctx, c, flight)
		}

		// A call that has more time than the one which began the GET goes round again.
		fetched := flight.Result().Value
		hasMoreTime := fetched.mayBeForLackOfTime() && c.waitLimit.Outlasts(fetched.waitLimit)
		if !hasMoreTime {
			return s.adopt(c, fetched)
		}
	}
	return s.leave(ctx, c, nil)
}

// awaitInTime waits for flight as the call would for a request of its own. It reports false if the
// call's time runs out first.
func awaitInTime(ctx context.Context, waitLimit *waitlimit.Policy, flight *sharedFlight) bool {
	bounded, cancel := waitLimit.Bound(ctx)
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
func (s *cacheStage) fetch(ctx context.Context, c Call, flight *sharedFlight) (fetched replycache.Result[sharedResult]) {
	fetched.Value.waitLimit = c.waitLimit

	// There is no caller on this goroutine for a panic to reach.
	defer timebox.Recover(func(err error) {
		broken := newFailure(outcome.Invalid, fmt.Errorf("linkharbor: a shared GET: %w", err))
		fetched.Value.result = flight.Progress.concludeWith(&c.HTTP, broken)
	})

	res := s.next.run(ctx, &c, flightFollower{sharedProgress: &flight.Progress, flight: flight})
	fetched.Value.result = res

	if res.err == nil {
		fetched.Bytes = res.reply.Size()
	}
	return fetched
}

// adopt returns the result of a shared GET as that of the call c, decoded into its own value.
func (s *cacheStage) adopt(c *Call, shared sharedResult) result {
	res := shared.result

	// runtime.Goexit leaves no result behind.
	if res.err == nil && res.reply == nil {
		err := errors.New("linkharbor: a hook ended the goroutine of a shared GET")
		return failedOnce(&c.HTTP, newFailure(outcome.Invalid, err))
	}

	// Each caller may change what it is given.
	if res.reply != nil {
		res.reply = res.reply.Clone()
	}
	if res.err != nil {
		return res
	}

	own := firstAttempt(&c.Request)
	own.number = res.attempts
	own.out.Authorization = res.authorization

	decoded := decodeInto(&own, res, s.errors)
	if decoded.err == nil {
		return decoded
	}

	// The next call is to ask again, and not fail on the same reply.
	s.cache.Forget(c.HTTP.Key())

	h := history{sent: res.attempts - 1}
	h.add(&c.HTTP, decoded)
	return h.conclude(&c.HTTP)
}

// leave ends a call whose time is over, just as if the shared GET had been its own. flight is
// nil if the call had not joined one.
func (s *cacheStage) leave(ctx context.Context, c *Call, flight *sharedFlight) result {
	var h history
	var isInFlight bool
	if flight != nil {
		h, isInFlight = flight.Progress.read()
	}

	if grace := roundtrip.GraceOf(ctx); isInFlight && grace > 0 {
		if shared, finished := awaitInGrace(flight, grace); finished {
			return s.adopt(c, shared)
		}
	}

	res := interrupted("waiting for a shared GET", cmp.Or(ctx.Err(), context.DeadlineExceeded))
	if isInFlight {
		res.Sent = true
		res.MayHaveRun = true
		res.reply = new(roundtrip.Reply)
	}

	own := firstAttempt(&c.Request)
	h.add(&c.HTTP, s.waitErrors.explain(&own, res))
	return s.adopt(c, sharedResult{result: h.conclude(&c.HTTP)})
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

// truncationCheck stands in for the callers' decoders, so that JSON which was cut short is asked for again.
type truncationCheck struct {
	isJSON bool
}

func (t truncationCheck) DecodeReply(r *roundtrip.Reply) error {
	if t.isJSON && wire.EndsEarly(r.Body) {
		return errors.New("its JSON ends early")
	}
	return nil
}
