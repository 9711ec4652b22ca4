package call

import (
	"context"
	"errors"
	"time"

	"github.com/linkharbor/linkharbor/internal/alert"
	"github.com/linkharbor/linkharbor/internal/ending"
	"github.com/linkharbor/linkharbor/internal/outage"
	"github.com/linkharbor/linkharbor/internal/pacer"
	"github.com/linkharbor/linkharbor/internal/retry"
	"github.com/linkharbor/linkharbor/internal/wire"
)

// observeStage tells hooks and subscribers about each attempt. It is above the admit stage, so that
// the call has given back its permit by the time their functions run. A slow one then holds up no
// other call.
type observeStage struct {
	next     stage
	audience *audience
	pacer    *pacer.Pacer
	gate     *outage.Gate
	activity *activity

	// hasFixedKey says that requests carry the key itself, and not a token that it was exchanged for.
	hasFixedKey bool
}

func (s *observeStage) do(ctx context.Context, at *attempt) result {
	res := s.next.do(ctx, at)

	s.noteSetup(&res)

	var figures wire.Figures
	if res.Sent {
		figures = res.reply.Figures
		s.runAttemptHooks(ctx, at, &res)
		s.tellQuotaSubscribers(&res)
	}

	// Alerts are judged even if nothing was sent, because a failed token exchange can begin an outage.
	s.updateAlerts(ctx, figures)
	return res
}

// lockMemory is how long Health still tells of a locked key after it may be tried again.
const lockMemory = 30 * time.Second

// noteSetup keeps Health up to date on whether the client's key and settings work.
func (s *observeStage) noteSetup(res *result) {
	// A 401 that is not final is routine: a new token will cure it.
	isFinal401 := res.reason == ending.Unauthorized && res.Class == retry.Final

	// If the key has got a token, the 401 may be about this one route.
	isKeyRefused := isFinal401 && (s.hasFixedKey || !res.Sent)
	isKeyAccepted := res.Sent && showsServiceUp(res) && res.reason != ending.Unauthorized

	switch {
	case isKeyRefused:
		// Time does not mend a key.
		s.activity.SetSetupError(res.withoutCall(), time.Time{})
	case res.reason == ending.KeyLocked && !res.retryAt.IsZero():
		s.activity.SetSetupError(res.withoutCall(), res.retryAt.Add(lockMemory))
	case isFinal401, res.reason == ending.KeyLocked, res.reason == ending.Misconfigured:
		s.activity.SetSetupError(res.withoutCall(), time.Now().Add(outage.Memory))
	case isKeyAccepted:
		s.activity.ClearSetupError(res.reply.Sent)
	}
}

func (s *observeStage) runAttemptHooks(ctx context.Context, at *attempt, res *result) {
	for _, h := range s.audience.hooks {
		if h.Attempt != nil {
			h.Attempt(ctx, describeAttempt(at, res))
		}
	}
}

// describeAttempt returns what the hooks are told of a request that was sent.
func describeAttempt(at *attempt, res *result) AttemptNote {
	// The query is left out, because it may hold secrets.
	target := &at.out.URL
	urlWithoutQuery := target.Scheme + "://" + target.Host + target.EscapedPath()

	end := res.reply.Received
	if end.IsZero() {
		end = time.Now() // No reply came.
	}

	return AttemptNote{
		Method:   at.out.Method,
		URL:      urlWithoutQuery,
		Check:    at.check != nil,
		Number:   at.number,
		Start:    res.reply.Sent,
		Duration: end.Sub(res.reply.Sent),
		Status:   res.reply.Status,
		Err:      res.err,
		Figures:  res.figures(),
	}
}

func (s *observeStage) tellQuotaSubscribers(res *result) {
	for _, sub := range s.audience.quota.all() {
		if !sub.stopped.Load() {
			sub.value(res.figures())
		}
	}
}

// updateAlerts tells each subscriber of the conditions that have begun or cleared since it last
// heard. onReply holds the figures on the attempt's reply.
func (s *observeStage) updateAlerts(ctx context.Context, onReply wire.Figures) {
	for _, sub := range s.audience.alerts.all() {
		sub.value.Check(ctx, onReply, s.alertState, s.audience.thresholds, sub.stopped.Load)
	}
}

// alertState returns what the client knows at this moment, for alerts to be judged by.
func (s *observeStage) alertState() alert.State {
	state := alert.State{Known: s.pacer.Known()}
	if down := s.gate.Trouble(); down != nil {
		state.OutageErr = down.Last
	}

	setupErr := s.activity.snapshot().SetupErr
	if errors.Is(setupErr, ending.ErrUnauthorized) || errors.Is(setupErr, ending.ErrKeyLocked) {
		state.KeyErr = setupErr
	}
	return state
}
