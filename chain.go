package linkharbor

import (
	"context"
	"net/http"
	"net/url"
	"time"

	"github.com/linkharbor/linkharbor/internal/latest"
	"github.com/linkharbor/linkharbor/internal/outage"
	"github.com/linkharbor/linkharbor/internal/pacer"
	"github.com/linkharbor/linkharbor/internal/retry"
	"github.com/linkharbor/linkharbor/internal/roundtrip"
	"github.com/linkharbor/linkharbor/internal/routes"
)

// chain makes calls.
type chain struct {
	first    stage
	pacer    *pacer.Pacer
	gate     *outage.Gate
	audience *audience
	policy   retry.Policy
	timeout  time.Duration // of an attempt, unless the call gives its own
}

// newChain states the order of the stages, from the wire upwards. last sends, and
// cheapRead, which may be nil, shows the daily quota.
func newChain(s *settings, tokens bearer, last stage, cheapRead *url.URL) *chain {
	c := &chain{pacer: pacer.New(s.pacer, s.clock), audience: newAudience(s.hooks, s.thresholds), policy: s.retry, timeout: s.timeout()}
	c.gate = outage.New(s.retry.Limits[retry.Transient], s.retry.MaxWait)
	var next stage = &admitStage{next: last, gate: c.gate, tokens: tokens, pacer: c.pacer, hooks: s.hooks}
	next = &decodeStage{next: next}
	next = &observeStage{next: next, audience: c.audience, pacer: c.pacer, gate: c.gate}
	if s.pacer.Daily.FreeOnly && cheapRead != nil {
		next = &recountStage{next: next, look: roundtrip.Request{Method: http.MethodGet, URL: *cheapRead, Timeout: c.timeout, Repeatable: true}}
	}
	next = &retryStage{next: next, policy: s.retry, hooks: s.hooks}
	c.first = &reuseStage{next: next}
	return c
}

// newIngestChain has two more stages at the wire, where they see each request as it leaves.
func newIngestChain(s *settings, order *latest.Order) *chain {
	sign := &signStage{next: newSendStage(s), key: []byte(s.signingKey)}
	return newChain(s, newFixedBearer(s.bearer), &supersedeStage{next: sign, order: order}, nil)
}

func (c *chain) run(ctx context.Context, req *request) result {
	req.atGate = outage.Call{Route: routes.Of(req.http.Method, req.http.URL.Path), Repeatable: req.http.Repeatable, Urgent: req.pace.Urgent, NoWait: req.pace.NoWait}
	res := c.first.do(ctx, req)
	if req.capture != nil && res.reply != nil {
		*req.capture = Response{StatusCode: res.reply.Status, Header: res.reply.Header, Attempts: res.attempts, Quota: res.snapshot()}
	}
	return res
}
