package call

import (
	"cmp"
	"context"
	"errors"
	"math"
	"net/http"
	"time"

	"github.com/hashicorp/go-retryablehttp"

	"github.com/linkharbor/linkharbor/internal/job"
	"github.com/linkharbor/linkharbor/internal/outcome"
	"github.com/linkharbor/linkharbor/internal/ratelimit/rule"
	"github.com/linkharbor/linkharbor/internal/retry"
)

// retryStage repeats the stages below it, and makes the result of the whole call. They report what
// happened. This stage alone counts the retries, and decides whether one follows (stage_retry_plan.go).
type retryStage struct {
	next       stage
	policy     retry.Policy
	waitErrors waitErrors
	waits      waitReporter
}

// follower is told how a call goes on, for the other calls that share its request.
type follower interface {
	// leaving is called when a request is about to be sent.
	leaving()

	// between is given the attempts so far, when another is to follow.
	between(history)

	// joiners returns how many calls have joined.
	joiners() int
}

// run carries out c. shared is nil unless other calls may join it.
//
// go-retryablehttp makes the attempts and serves the waits between them. Its own policy knows nothing
// of tokens, quotas, or writes that may have landed, so ours replaces it.
func (s *retryStage) run(ctx context.Context, c *Call, shared follower) result {
	first := firstAttempt(&c.Request)
	a := &attempts{stage: s, policy: &s.policy, call: c, shared: shared, next: &first, began: time.Now()}

	client := retryablehttp.Client{
		HTTPClient:   &http.Client{Transport: a, CheckRedirect: keepRedirect},
		CheckRetry:   a.checkRetry,
		Backoff:      a.backoff,
		RetryMax:     math.MaxInt, // Each kind of failure has a limit of its own.
		ErrorHandler: retryablehttp.PassthroughErrorHandler,
	}
	req := &http.Request{Method: c.HTTP.Method, URL: &c.HTTP.URL}

	// The library's error prints the query, and knows only the last attempt. The history has a better one.
	resp, _ := client.Do(&retryablehttp.Request{Request: req.WithContext(ctx)})
	if resp != nil {
		_ = resp.Body.Close() // It is in memory.
	}

	a.waiting.end(ctx, c.waitLimit)
	if a.isWaiting {
		a.history.add(&c.HTTP, interrupted("waiting to retry", ctx.Err()))
	}

	a.reportToJob()
	return a.history.conclude(&c.HTTP)
}

func keepRedirect(*http.Request, []*http.Request) error {
	return http.ErrUseLastResponse
}

// attempts is one call's state between its attempts. It is the library's transport, and has its
// CheckRetry and Backoff.
type attempts struct {
	stage  *retryStage
	policy *retry.Policy
	call   *Call
	shared follower // may be nil
	began  time.Time

	next    *attempt // what the stages below are given
	latest  result   // what they returned last
	history history
	retries retry.Counts

	// isWaiting says that another attempt is to follow, after wait. waiting is how the hooks see that.
	isWaiting bool
	wait      time.Duration
	waiting   reportedWait

	// rejectedAt is when the call last got a 401.
	rejectedAt time.Time

	// setupFailedAt is when the client's set-up was first found not to work.
	setupFailedAt time.Time
}

// errNoResponse is for an attempt that has succeeded with no request, as when another has delivered its state.
var errNoResponse = errors.New("no request was needed")

// RoundTrip has the stages below make an attempt. They have read the reply's body already.
func (a *attempts) RoundTrip(req *http.Request) (*http.Response, error) {
	ctx := req.Context()
	a.isWaiting = false
	a.waiting.end(ctx, a.call.waitLimit)

	a.describeNextAttempt()
	res := a.stage.next.do(ctx, a.next)
	a.latest = a.stage.waitErrors.explain(a.next, res)
	a.takeIn(&a.latest)

	wasAnswered := res.Sent && res.reply.Status != 0
	if !wasAnswered {
		return nil, cmp.Or(res.err, errNoResponse)
	}
	return &http.Response{StatusCode: res.reply.Status, Header: res.reply.Header, Body: http.NoBody, Request: req}, nil
}

// checkRetry says whether another attempt follows. It goes by the attempt's result, which also knows what
// a response cannot tell, such as whether a lost request has left.
func (a *attempts) checkRetry(ctx context.Context, _ *http.Response, _ error) (bool, error) {
	res := &a.latest
	if res.err == nil {
		return false, nil
	}

	if ctxErr := ctx.Err(); ctxErr != nil {
		a.noteInterruption(res, ctxErr)
		return false, ctxErr
	}

	a.wait, a.isWaiting = a.decide(res)
	if !a.isWaiting {
		a.noteWhenToComeBack()
		return false, nil
	}

	if a.shared != nil {
		a.shared.between(a.history)
	}
	if a.wait > 0 {
		a.waiting = a.stage.waits.begin(ctx, waitCause(res), a.wait)
	}
	return true, nil
}

// backoff returns the wait that checkRetry has planned. A call is repeated only if it has time for that.
func (a *attempts) backoff(_, _ time.Duration, _ int, _ *http.Response) time.Duration {
	return a.wait
}

// describeNextAttempt tells the stages below where the call stands.
func (a *attempts) describeNextAttempt() {
	next := a.next

	next.number = a.history.sent + 1
	next.pace.Retry = a.history.sent > 0
	next.pace.WasThrottled = a.retries[retry.Throttled] > 0
	next.pace.Yields = a.history.last.leavesWaitToGuess() // Another call can find out if the guess was right.
	next.replay = a.nextReplay()

	if a.shared != nil {
		next.breakerCall.Sharers = a.shared.joiners()
		next.onLeave = a.shared.leaving
	}
}

// nextReplay returns how far the call has got with its retries after a 401.
func (a *attempts) nextReplay() replay {
	const tokenFreshness = 5 * time.Second

	used := a.retries[retry.Unauthorized]
	limit := a.policy.Limits[retry.Unauthorized]
	next := replay{isReplay: used > 0, isLast: used >= limit}

	// If the last replay's token has aged before it leaves, one more replay follows. There is no second
	// such extra, or a slow client would never give up.
	hasHadExtra := used > limit
	if next.isReplay && next.isLast && !hasHadExtra {
		next.freshUntil = a.rejectedAt.Add(tokenFreshness)
	}
	return next
}

// takeIn brings the call's counts, its history and its job up to date with an attempt.
func (a *attempts) takeIn(res *result) {
	if res.Kind == retry.Unauthorized {
		a.rejectedAt = time.Now()
	}

	// The request has got past the check of its token. If a later one gets a 401, that is a new
	// case, and no sign of a bad key.
	if res.Sent && res.reply.Status != http.StatusUnauthorized {
		a.retries[retry.Unauthorized] = 0
	}

	// Waiting for budget cannot cure this 429, so a job is not to wait it out.
	if res.Sent && res.Kind == retry.Throttled && res.answer.Reading.Rate.Remaining > 0 {
		res.level = outcome.RequestLevel
	}

	if res.class == outcome.Misconfigured {
		a.setupFailedAt = cmp.Or(a.setupFailedAt, time.Now())
		res.hasLasted = time.Since(a.setupFailedAt) >= job.SetupWait
	}

	is5xxOrLostReply := res.MayHaveRun && res.Kind == retry.Transient
	if is5xxOrLostReply && a.call.item != nil {
		a.call.item.NoteFailure()
	}

	a.takeInProxyNote(res)
	a.history.add(&a.call.HTTP, *res)
}

// noteInterruption makes the end of the context the reason why the call ends, unless the attempt
// has ended it anyway.
func (a *attempts) noteInterruption(res *result, ctxErr error) {
	hasEndedAnyway := res.Kind == retry.Final || res.class == outcome.Interrupted || res.class == outcome.Unavailable
	if !hasEndedAnyway {
		a.history.add(&a.call.HTTP, interrupted("not repeated", ctxErr))
	}
}

// noteWhenToComeBack sets a time to retry at for a call that ends in a transient failure, if the server has
// named none. Without one, the failure would read as one that has to be mended.
func (a *attempts) noteWhenToComeBack() {
	const comeBackAfter = 5 * time.Second

	last := &a.history.last
	mayPass := last.Kind == retry.Transient || last.Kind == retry.Stale
	if mayPass && last.retryAt.IsZero() && !a.call.NoRetries {
		last.retryAt = time.Now().Add(comeBackAfter)
	}
}

// reportToJob tells a job that a call which was held up has been answered after all.
func (a *attempts) reportToJob() {
	last := &a.history.last
	isAboutRequest := last.answer != nil && last.level == outcome.RequestLevel
	gotThrough := last.err == nil || isAboutRequest

	if gotThrough && a.call.waitLimit.HasAskedJob() {
		a.call.item.GotThrough()
	}
}

// waitCause names the wait between a failed attempt and the next.
func waitCause(res *result) rule.Cause {
	switch {
	case res.exchangeFailure != nil:
		return CauseToken
	case res.proxy.waitedFor != "":
		return res.proxy.waitCause()
	case res.class == outcome.RateLimited:
		return rule.Hold
	case res.class == outcome.QuotaExhausted:
		return rule.DailyBrake
	default:
		return CauseBackoff
	}
}
