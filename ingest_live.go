package linkharbor

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/linkharbor/linkharbor/internal/card"
	"github.com/linkharbor/linkharbor/internal/outcome"
	"github.com/linkharbor/linkharbor/internal/timebox"
)

// ErrLiveClosed is the error of [LiveCard.Set] once Close has been called.
var ErrLiveClosed = errors.New("linkharbor: the live card is closed")

// LiveCard keeps the card on a page up to date, in the background. Make one with [IngestClient.Live],
// call Set whenever the state may have changed, and call Close before the program ends. It is safe
// for concurrent use.
//
// It sends when the state has changed, at most once a second, and always the newest state. With no
// change it sends a heartbeat; see [LiveHeartbeat].
//
// After a failure it tries again for as long as it takes, at most 30 s apart, whatever the client's
// options for retries are. It waits longer only if the server says so, or keeps refusing the secret or
// the state. It then asks again every 5 minutes, and [IngestClient.Health] has the error.
//
// The state that it keeps alive is the one that its client was given last, whether by this LiveCard,
// by another one or by [IngestClient.Send]. It also delivers the state of a Send that failed.
type LiveCard struct {
	order    *card.Order
	sender   *card.Sender
	failures *card.Reporter

	// optionErr is the error of an invalid option. Set and Close return it.
	optionErr error

	mu      sync.Mutex
	loop    *card.Loop // nil before the first Set
	closing *closing   // nil before the first Close
}

// closing is the first call of Close, as later ones see it.
type closing struct {
	done chan struct{} // closed when err is set
	err  error
}

// Live returns a [LiveCard] that sends through c. It sends nothing, and starts no goroutine, before
// its first Set. If an option is invalid, Set and Close return an error that says so.
func (c *IngestClient) Live(opts ...LiveOption) *LiveCard {
	s, err := newLiveSettings(opts)
	if err != nil {
		return &LiveCard{optionErr: err}
	}

	return &LiveCard{
		order:    c.order,
		sender:   card.NewSender(c.order, s.heartbeat, c.sendLive),
		failures: card.NewReporter(s.onFailure, c.config.Logger),
	}
}

// Set makes state the card that the page is to show. It never waits, and it copies state, so the caller
// may change it afterwards. A card that is equal to the newest state causes no request.
//
// A card that is nil or breaks a rule of [Card] is refused with [ErrValidation], and the state stays as
// it was. After Close, the error is [ErrLiveClosed]. To hear of failures to deliver, see [LiveOnFailure].
func (l *LiveCard) Set(state Card) error {
	if l.optionErr != nil {
		return l.optionErr
	}
	if isNil(state) {
		return fmt.Errorf("%w: Set needs a card", ErrValidation)
	}

	encoded, err := encodeCard(state)
	if err != nil {
		return err
	}

	l.mu.Lock()
	defer l.mu.Unlock()

	if l.closing != nil {
		return ErrLiveClosed
	}

	l.order.GiveBySet(encoded)
	if l.loop == nil {
		l.loop = card.StartLoop(l.sender, l.failures)
	}
	return nil
}

// Close delivers the newest state, unless the page has it already, and stops. If Set was never called,
// it sends nothing. It does not close the client.
//
// Close keeps trying until ctx ends, so give it a deadline, and not a context that a signal has already
// ended. If ctx ends first, or the server refuses the secret or the state, the error says that the last
// state was not delivered. It matches the last failure, and the error of ctx if that has ended.
//
// Either way no goroutine is left, unless a function of yours has not returned; see [LiveOnFailure].
// A second Close sends nothing, and returns what the first one does.
func (l *LiveCard) Close(ctx context.Context) error {
	if l.optionErr != nil {
		return l.optionErr
	}

	l.mu.Lock()
	isFirst := l.closing == nil
	if isFirst {
		l.closing = &closing{done: make(chan struct{})}
	}
	l.mu.Unlock()

	// Nothing writes to l.loop or l.closing from here on.
	if !isFirst {
		return l.closing.await(ctx)
	}

	l.failures.Stop()
	if l.loop != nil {
		l.loop.End(ctx)
		l.closing.err = l.sender.DeliverLast(ctx)
	}

	// The result comes first, because the failure function may be waiting for it in a Close of its own.
	close(l.closing.done)
	l.failures.Await(ctx)
	return l.closing.err
}

// await returns the result of the first Close, or an error if ctx ends before there is one.
func (c *closing) await(ctx context.Context) error {
	select {
	case <-c.done:
		return c.err
	case <-ctx.Done():
	}

	// If both were ready, select may have chosen either.
	select {
	case <-c.done:
		return c.err
	default:
		return fmt.Errorf("linkharbor: waiting for an earlier Close: %w", ctx.Err())
	}
}

// sendLive makes one call for a LiveCard, and says how it ended.
func (c *IngestClient) sendLive(ctx context.Context, event *card.Event) card.Outcome {
	err := c.deliverLive(ctx, event)
	retryAt, _ := RetryAt(err)

	// No caller sees this error. If it is a refusal, no outage shows in Health either, so it is recorded for
	// Health to report that the card is behind.
	callOutcome, hasFailed := outcome.Of(err)
	isAboutCard := callOutcome.Level == outcome.RequestLevel || callOutcome.Class == outcome.Unauthorized
	isRefusal := hasFailed && isAboutCard && errors.As(err, new(*APIError))
	if isRefusal {
		c.order.NoteRefusal(err)
	}

	isBadSecret := errors.Is(err, ErrUnauthorized) || errors.Is(err, ErrKeyLocked)
	isNotAllowed := errors.Is(err, ErrInsufficientScope) || errors.Is(err, ErrFeatureNotAvailable)
	return card.Outcome{
		Err:           err,
		RetryAt:       retryAt,
		RefusesSender: isBadSecret || isNotAllowed,
		RefusesState:  errors.Is(err, ErrValidation) || errors.Is(err, ErrTooLarge),
	}
}

// deliverLive sends event. The card spaces its own calls, so that the client's options cannot make them too
// rare or too many. That is why the call is not repeated, and does not wait for an outage to end.
func (c *IngestClient) deliverLive(ctx context.Context, event *card.Event) (err error) {
	// Hooks and the transport are the user's, and on the loop's goroutine nobody else could recover.
	defer timebox.Recover(func(panicErr error) {
		err = fmt.Errorf("linkharbor: sending the live card: %w", panicErr)
	})

	timeout := min(c.config.AttemptTimeout, card.MaxPause)
	req, err := c.newRequest([]CallOption{Urgent(), AttemptTimeout(timeout)})
	if err != nil {
		return err
	}
	req.State = event
	req.HasRandomID = true
	req.NoRetries = true

	_, err = c.deliver(ctx, req)
	return err
}
