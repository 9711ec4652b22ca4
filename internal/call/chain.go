package call

import (
	"context"
	"net/http"
	"time"

	"github.com/linkharbor/linkharbor/internal/breaker"
	"github.com/linkharbor/linkharbor/internal/job"
	"github.com/linkharbor/linkharbor/internal/ratelimit"
	"github.com/linkharbor/linkharbor/internal/retry"
	"github.com/linkharbor/linkharbor/internal/roundtrip"
	"github.com/linkharbor/linkharbor/internal/routes"
	"github.com/linkharbor/linkharbor/internal/waitlimit"
)

// Chain carries out the calls of one client. It is safe for concurrent use.
type Chain struct {
	first callStage

	// The stages use these, and so do the methods that report on them.
	limiter     *ratelimit.Limiter
	breakers    *breaker.Set
	subscribers *subscribers
	activity    *activity

	// These go into each call's wait limit.
	latencies *waitlimit.Latencies
	maxWait   time.Duration
}

// NewChain returns the chain of a client of the API.
func NewChain(config Config, api API) *Chain {
	// Calls and token exchanges go through the same send stage, and so use the same connections.
	send := newSendStage(&config)
	send.activity.setup.keyMayChange = api.KeyMayChange

	var tokens bearer = newFixedBearer(api.Bearer)
	if api.Credentials != nil {
		tokens = newKeyBearer(&config, &api, send)
	}

	pageList := &roundtrip.Request{
		Method:     http.MethodGet,
		URL:        api.PagesURL,
		Timeout:    config.AttemptTimeout,
		Repeatable: true,
	}
	return link(&config, send, send, tokens, pageList)
}

// NewIngestChain returns a chain with the two stages that only ingest has. They are below the
// admit stage, so that they see each request after its waits for a token and for budget.
func NewIngestChain(config Config, ingest Ingest) *Chain {
	send := newSendStage(&config)

	var next stage = send
	next = &signStage{next: next, key: []byte(ingest.SigningKey)}
	next = &supersedeStage{next: next, order: ingest.Order, readReply: ingest.ReadReply}

	return link(&config, send, next, newFixedBearer(ingest.Secret), nil)
}

// link puts the stages that all clients have on top of next, which ends in send. pageList is nil if the
// client has no GET to use as a health check.
func link(config *Config, send *sendStage, next stage, tokens bearer, pageList *roundtrip.Request) *Chain {
	c := &Chain{
		limiter:     ratelimit.New(config.RateLimit, send.sender.Clock),
		breakers:    breaker.New(pageList),
		subscribers: newSubscribers(config.Hooks, config.Thresholds),
		activity:    send.activity,
		latencies:   new(waitlimit.Latencies),
		maxWait:     config.Retry.MaxWait,
	}
	waitErrors := waitErrors{breakers: c.breakers, limiter: c.limiter, pageList: pageList}
	waits := waitReporter{hooks: config.Hooks, activity: c.activity}

	_, hasFixedKey := tokens.(*fixedBearer)

	next = &admitStage{
		next:          next,
		breakers:      c.breakers,
		waitsInOutage: config.Retry.Limits[retry.Transient] > 0,
		tokens:        tokens,
		limiter:       c.limiter,
		latencies:     c.latencies,
		waitErrors:    waitErrors,
		waits:         waits,
	}
	next = &decodeStage{next: next, errors: config.Errors}
	next = &observeStage{
		next:        next,
		subscribers: c.subscribers,
		limiter:     c.limiter,
		breakers:    c.breakers,
		activity:    c.activity,
		hasFixedKey: hasFixedKey,
	}
	next = &checkStage{next: next}

	retries := &retryStage{next: next, policy: config.Retry, waitErrors: waitErrors, waits: waits}
	c.first = &jobStage{next: &cacheStage{next: retries, waitErrors: waitErrors, errors: config.Errors}}
	return c
}

// Result is what came of a call.
type Result struct {
	// Err is nil for a success. Otherwise it carries the call's outcome.Outcome.
	Err error

	// Reply is that of the last request, or nil if none was sent. Its Status is 0 if no answer came. Reading
	// holds its quota headers.
	Reply   *roundtrip.Reply
	Reading Reading

	// Attempts is how many requests the call has sent.
	Attempts int

	// WasNeedless says that an event has succeeded unsent, since another request delivered its state.
	WasNeedless bool

	// Answer is nil, unless the call has failed with an answer that can be handed on as a response.
	Answer *Answer
}

// Run carries out one call. c must be complete, and is not to be used again.
func (chain *Chain) Run(ctx context.Context, c *Call) Result {
	c.route = routes.Of(c.HTTP.Method, c.HTTP.URL.Path)
	c.item = job.ItemOf(ctx)
	c.waitLimit = chain.waitLimitFor(ctx, &c.Request)

	res := chain.first.do(ctx, c)

	callResult := Result{Err: res.err, Reply: res.reply, Attempts: res.attempts, WasNeedless: res.err == nil && !res.Sent}
	if res.reply != nil {
		callResult.Reading = res.reading()
	}
	if res.endsInAnswer() {
		callResult.Answer = res.answer
	}
	return callResult
}

// waitLimitFor says how long the call req may wait.
func (chain *Chain) waitLimitFor(ctx context.Context, req *Request) *waitlimit.Policy {
	config := waitlimit.Config{
		MaxWait:   chain.maxWait,
		NoWait:    req.NoWait,
		Job:       req.item,
		Latencies: chain.latencies,
		Endpoint:  req.route.Endpoint(),
	}

	if deadline, hasDeadline := ctx.Deadline(); hasDeadline {
		config.Deadline = deadline
		config.Began = time.Now()
		if req.item != nil {
			config.Began = req.item.Deadlines().Began(deadline)
		}
	}
	return &waitlimit.Policy{Config: config}
}
