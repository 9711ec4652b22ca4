package linkharbor

import (
	"context"
	"net/http"
	"net/url"
	"time"

	"github.com/linkharbor/linkharbor/internal/activity"
	"github.com/linkharbor/linkharbor/internal/card"
	"github.com/linkharbor/linkharbor/internal/job"
	"github.com/linkharbor/linkharbor/internal/outage"
	"github.com/linkharbor/linkharbor/internal/pacer"
	"github.com/linkharbor/linkharbor/internal/patience"
	"github.com/linkharbor/linkharbor/internal/retry"
	"github.com/linkharbor/linkharbor/internal/roundtrip"
)

// chain carries out the calls of one client. A call goes down through these stages, and its
// result comes back up through them:
//
//	job        tells a bulk job of its items' writes
//	reuse      answers a GET that has MaxAge from an equal one
//	retry      repeats all the stages below it, once for each attempt, and makes the call's error
//	check      sends the GETs with which the client finds out what is wrong
//	observe    tells hooks and subscribers about the attempt
//	decode     reads a success into the caller's value
//	admit      waits at the outage gate, for a token and for the pacer
//	supersede  puts the newest state into an event (only for ingest)
//	sign       signs the body (only for ingest)
//	send       makes one HTTP round trip
//
// The retry stage is in retry.go, and each of the others in a file named like stage_send.go.
type chain struct {
	first stage

	// The stages use these, and so do the methods of Client that report on them.
	pacer    *pacer.Pacer
	gate     *outage.Gate
	audience *audience
	activity *activity.Tracker
	trips    *patience.Trips

	// These give each new request its defaults.
	policy         retry.Policy
	attemptTimeout time.Duration
}

// newChain links the stages, from the wire upwards. last is the stage that sends. pagesURL is that
// of the page list, which is the one read that is known to exist. It is nil for an ingest client.
func newChain(s *settings, tokens bearer, last stage, pagesURL *url.URL) *chain {
	var pageList *roundtrip.Request
	if pagesURL != nil {
		pageList = &roundtrip.Request{
			Method:     http.MethodGet,
			URL:        *pagesURL,
			Timeout:    s.attemptTimeout(),
			Repeatable: true,
		}
	}

	gate := outage.New(outage.Config{
		Retries:  s.retry.Limits[retry.Transient],
		PageList: pageList,
	})
	c := &chain{
		pacer:          pacer.New(s.pacer, s.clock),
		gate:           gate,
		audience:       newAudience(s.hooks, s.thresholds),
		activity:       s.activity,
		trips:          new(patience.Trips),
		policy:         s.retry,
		attemptTimeout: s.attemptTimeout(),
	}
	holdUps := holdUps{gate: gate, pacer: c.pacer, pageList: pageList}
	waits := s.waitReporter()

	next := last
	next = &admitStage{next: next, gate: gate, tokens: tokens, pacer: c.pacer, trips: c.trips, holdUps: holdUps, waits: waits}
	next = &decodeStage{next: next}
	next = &observeStage{next: next, audience: c.audience, pacer: c.pacer, gate: gate, activity: s.activity}
	next = &checkStage{next: next, gate: gate}
	next = &retryStage{next: next, policy: s.retry, holdUps: holdUps, waits: waits}
	next = &reuseStage{next: next, holdUps: holdUps}
	next = &jobStage{next: next}

	c.first = next
	return c
}

// newIngestChain returns a chain with the two stages that only ingest has. They are below the
// admit stage, so that they see each request after its waits for a token and for budget.
func newIngestChain(s *settings, order *card.Order) *chain {
	var next stage = newSendStage(s)
	next = &signStage{next: next, key: []byte(s.signingKey)}
	next = &supersedeStage{next: next, order: order}

	return newChain(s, newFixedBearer(s.bearer), next, nil)
}

// run carries out one call, and fills in the caller's Response if the call has Capture.
func (c *chain) run(ctx context.Context, req *request) result {
	req.item = job.ItemOf(ctx)
	req.locate()
	req.patience = c.patienceFor(ctx, req)

	res := c.first.do(ctx, req)

	if req.capture != nil && res.reply != nil {
		*req.capture = Response{
			StatusCode: res.reply.Status,
			Header:     res.reply.Header,
			Attempts:   res.attempts,
			Quota:      res.snapshot(),
		}
	}
	return res
}

// patienceFor says how long the call req may wait.
func (c *chain) patienceFor(ctx context.Context, req *request) *patience.Patience {
	limits := patience.Limits{
		MaxWait:  c.policy.MaxWait,
		NoWait:   req.noWait,
		Job:      req.item,
		Trips:    c.trips,
		Endpoint: req.route.Endpoint(),
	}

	if deadline, hasDeadline := ctx.Deadline(); hasDeadline {
		limits.Deadline = deadline
		limits.Began = time.Now()
		if req.item != nil {
			limits.Began = req.item.Memory().Began(deadline)
		}
	}
	return &patience.Patience{Limits: limits}
}
