package proxy

import (
	"context"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/linkharbor/linkharbor"
)

var errNeverReached = fmt.Errorf("%w: no request has been answered yet", linkharbor.ErrUnavailable)

// upstream is what the proxy has for one API key. Each key has a client of its own, and so its own token
// and scopes. The clients share the budget by the quota headers, as separate programs do.
type upstream struct {
	// number is the key's place in the list, from 1. It names the key wherever others can read.
	number int

	// keyDigest stands for the key, and signs its callers' tokens.
	keyDigest []byte

	client   *linkharbor.Client
	programs programs

	// refusal holds the reason from when the service refuses the key until the key has worked. The
	// client's Health forgets it sooner, in the hope of a new key, but the proxy's keys never change.
	refusal atomic.Pointer[error]

	// lostExchangeAt is when a token exchange last went unanswered, or nil. To the client, one such failure
	// is no outage. But it is all that a proxy knows of the service until its first call.
	lostExchangeAt atomic.Pointer[time.Time]
}

// newUpstream returns the upstream for config.Keys[i].
func newUpstream(config Config, i int, minutes *minuteLog) (*upstream, error) {
	up := &upstream{number: i + 1, keyDigest: digestOf(config.Keys[i])}

	trouble := troubleLog{logger: config.Logger}
	if len(config.Keys) > 1 {
		trouble.logger = config.Logger.With(slog.Int("key", up.number))
	}

	client, err := config.newClient(config.Keys[i], linkharbor.Hooks{
		Attempt: func(ctx context.Context, attempt linkharbor.Attempt) {
			noteAttempt(ctx, attempt)
			minutes.noteAttempt(attempt)
		},
		WaitEnd: noteWait,
		Exchange: func(ctx context.Context, exchange linkharbor.Exchange) {
			up.noteExchange(exchange)
			minutes.noteExchange(exchange)
			trouble.exchange(ctx, exchange)
		},
		Alert: func(ctx context.Context, alert linkharbor.Alert) {
			up.noteAlert(alert)
			trouble.alert(ctx, alert)
		},
	})
	if err != nil {
		return nil, err
	}

	up.client = client
	return up, nil
}

func (up *upstream) noteExchange(exchange linkharbor.Exchange) {
	if exchange.StatusCode == 0 {
		now := time.Now()
		up.lostExchangeAt.Store(&now)
	}
}

func (up *upstream) noteAlert(alert linkharbor.Alert) {
	if alert.Kind != linkharbor.AlertKeyRefused {
		return
	}

	if alert.Active {
		up.refusal.Store(&alert.Err)
	} else {
		up.refusal.Store(nil)
	}
}

// health is the client's, with the two faults that the proxy remembers for longer: a service that has
// never answered, and a refusal of the key.
func (up *upstream) health() linkharbor.Health {
	health := up.client.Health()

	// This lapses, as an outage does. A load balancer sends no call to a proxy that is not well.
	const lostExchangeMemory = 3 * time.Minute

	lostAt := up.lostExchangeAt.Load()
	wasNeverReached := lostAt != nil && time.Since(*lostAt) < lostExchangeMemory && health.LastAnswer.IsZero()
	if wasNeverReached && health.Err == nil {
		health.Err = errNeverReached
	}
	if refusal := up.refusal.Load(); refusal != nil {
		health.Err = *refusal
	}
	return health
}

// CheckKeys gets the service's token for each key, so that a wrong one shows in the log, on the page and
// at /-/health before any program calls. It spends none of the budget, and takes 5 s at most. Call it
// once, before the proxy has had a call.
//
// Failed exchanges lock the whole address, so it leaves the rest unchecked once two keys are refused.
func (h *Handler) CheckKeys(ctx context.Context) {
	const (
		timeLimit   = 5 * time.Second
		maxRefusals = 2
	)

	ctx, cancel := context.WithTimeout(ctx, timeLimit)
	defer cancel()

	refusals := 0
	for _, up := range h.upstreams {
		up.fetchToken(ctx)

		if isAboutKey(up.health().Err) {
			refusals++
		}
		if refusals == maxRefusals {
			return
		}
	}
}

// fetchToken has the client get its token, at no cost to the budget. The client has no method for just
// that. So this begins a call, any call, and cancels it once it has its token and before it is sent.
func (up *upstream) fetchToken(ctx context.Context) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	// The hooks hear of a failed exchange, and no other error matters here.
	c := &call{onToken: cancel}
	_, _ = up.client.ListPages(c.observedIn(ctx))
}
