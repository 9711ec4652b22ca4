package linkharbor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/linkharbor/linkharbor/internal/pacer"
	"github.com/linkharbor/linkharbor/internal/wire"
)

const maxURIBytes = 16 << 10

// call is one call's state, across its attempts. retry.go runs them.
type call struct {
	*pipeline
	request
	ctx     context.Context
	pace    pacer.Request
	decode  decoder // nil takes any success
	capture *Response

	attempts int
	reply    reply
	token    *token
	loop
}

func (p *pipeline) newCall(ctx context.Context, method string, target url.URL, opts []CallOption) (*call, error) {
	method = strings.ToUpper(strings.TrimSpace(method))
	if !wire.IsToken(method) {
		return nil, errors.New("linkharbor: the method must be a word such as GET or POST")
	}
	c := &call{pipeline: p, request: request{method: method, url: target, timeout: p.defaultTimeout}, ctx: ctx}
	c.pace = pacer.Request{Route: pacer.RouteOf(method, target.Path), Cost: 1}
	c.repeatable = p.retry.repeats(method)
	for _, opt := range opts {
		if opt.apply == nil {
			return nil, errors.New("linkharbor: a zero CallOption was given")
		}
		if err := opt.apply(c); err != nil {
			return nil, err
		}
	}
	if size := len(c.url.RequestURI()); size > maxURIBytes {
		return nil, fmt.Errorf("%w: path and query are %d bytes, and the limit is %d", ErrTooLarge, size, maxURIBytes)
	}
	return c, nil
}

// attempt runs the stages once.
func (c *call) attempt() outcome {
	if err := c.ctx.Err(); err != nil {
		return outcome{err: fmt.Errorf("linkharbor: %w", err)}
	}
	// An exchange comes first, so that it holds no place in the pacer.
	if failure := c.takeToken(); failure.err != nil {
		return failure
	}
	c.pace.Retry, c.pace.WasThrottled = c.attempts > 0, c.retries[throttled] > 0
	ticket, err := c.pacer.Acquire(c.ctx, c.pace)
	if err != nil {
		if refusal := new(pacer.Refusal); errors.As(err, &refusal) {
			return outcome{err: refusalError(refusal)}
		}
		return outcome{err: fmt.Errorf("linkharbor: waiting for budget: %w", err)}
	}
	result, resetAt := c.spend(ticket)
	if !result.sent {
		return result
	}
	if result.err == nil {
		result = c.decodeReply(resetAt)
	}
	c.publish(result, resetAt)
	return result
}

// spend uses a ticket, and gives it back even if the transport panics.
func (c *call) spend(ticket pacer.Ticket) (result outcome, resetAt time.Time) {
	defer func() {
		resetAt = c.pacer.Finish(ticket, c.tellPacer(result))
		if result.sent && result.apiErr != nil {
			result.apiErr.Quota = newSnapshot(c.reply.figures, c.reply.received, resetAt)
		}
	}()
	// The token may have ended during the wait.
	if failure := c.takeToken(); failure.err != nil {
		return failure, resetAt
	}
	c.attempts++
	if fate, err := c.send(c.ctx, &c.request, c.token.header, &c.reply); err != nil {
		result = judgeNetwork(fmt.Errorf("linkharbor: %s %s: %w", c.method, c.url.EscapedPath(), err), fate)
	} else if !c.reply.succeeded() {
		result = c.retry.judgeStatus(c.apiError())
	}
	result.sent = true
	return result, resetAt
}

func (c *call) takeToken() (failure outcome) {
	if c.token = c.bearer; c.tokens != nil {
		c.token, failure = c.tokens.get(c.ctx, c.started)
	}
	return failure
}

func (c *call) apiError() *APIError {
	plainQuery, _ := url.QueryUnescape(c.url.RawQuery) // empty if malformed
	e := c.reply.apiError(c.pacer.ServerDate(), c.token.value(), c.url.RawQuery, plainQuery)
	e.Attempts = c.attempts
	return e
}

func (c *call) tellPacer(result outcome) pacer.Reply {
	if !result.sent {
		return pacer.Reply{Result: pacer.Uncounted}
	}
	r := &c.reply
	told := pacer.Reply{Sent: r.sent, Received: r.received, Date: r.date, Cached: wire.FromCache(r.header), Figures: r.figures}
	switch e := result.apiErr; {
	case r.succeeded():
		told.Result = pacer.Served
	case e != nil && e.Is(ErrQuotaExhausted):
		told.Result, told.Wait, told.Err = pacer.Exhausted, e.RetryAfter, c.sharedCopy(e, e.RetryAfter)
	case result.class == throttled:
		told.Result, told.Wait, told.Err = pacer.Throttled, result.wait, c.sharedCopy(e, result.wait)
	case e != nil && isFree(e), e == nil && !result.mayHaveRun:
		told.Result = pacer.Uncounted
	}
	return told
}

// sharedCopy is e as other calls get to see it, while this one still writes to e.
func (c *call) sharedCopy(e *APIError, wait time.Duration) *APIError {
	shared := *e
	shared.Quota = newSnapshot(c.reply.figures, c.reply.received, c.reply.received.Add(wait))
	return &shared
}

// isFree lists the failures that the service does not count.
func isFree(e *APIError) bool {
	return e.StatusCode == http.StatusBadRequest || e.StatusCode == http.StatusUnauthorized ||
		e.Code == "insufficient_scope" || e.Code == "validation_failed"
}

// publish tells everyone who listens about an attempt, with no lock or slot held.
func (c *call) publish(result outcome, resetAt time.Time) {
	r, subs := &c.reply, c.quotaSubs.All()
	if len(subs) > 0 || len(c.hooks) > 0 || c.capture != nil {
		snapshot := func() QuotaSnapshot { return newSnapshot(r.figures, r.received, resetAt) }
		if c.capture != nil {
			*c.capture = Response{StatusCode: r.status, Header: r.header, Attempts: c.attempts, Quota: snapshot()}
		}
		for _, h := range c.hooks {
			if h.Attempt != nil {
				h.Attempt(c.ctx, Attempt{
					Method: c.method, URL: c.url.Scheme + "://" + c.url.Host + c.url.EscapedPath(), Number: c.attempts,
					Start: r.sent, Duration: cmp.Or(r.received, time.Now()).Sub(r.sent),
					StatusCode: r.status, Err: result.err, Quota: snapshot(),
				})
			}
		}
		for _, sub := range subs {
			if s := snapshot(); s.known() && !sub.Stopped.Load() {
				sub.Value(s)
			}
		}
	}
	c.checkAlerts(c.ctx, r.figures)
}

// decodeReply hands a success to the caller.
func (c *call) decodeReply(resetAt time.Time) outcome {
	if c.decode == nil {
		return outcome{}
	}
	err := c.decode.decodeReply(c.reply.contentType(), c.reply.body)
	if err == nil {
		return outcome{}
	}
	e := c.apiError()
	e.cause, e.Quota = err, newSnapshot(c.reply.figures, c.reply.received, resetAt)
	result := outcome{err: e, apiErr: e, sent: true, mayHaveRun: true}
	if wire.EndsEarly(c.reply.body) {
		result.class = transient
	}
	return result
}
