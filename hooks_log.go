package linkharbor

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"time"
)

// WithLogger has the client log what [Hooks] are told, and the failures of its [TokenStore].
// By default a client logs nothing. l must not be nil. The levels are:
//
//   - Warn for a 429, a 5xx, a network failure, a reply that cannot be used, a failed token
//     exchange, a failure of the token store, and an alert that begins, other than [AlertMinuteLow].
//   - Info for any other 3xx or 4xx, any other alert, and the start of a wait that is planned
//     to last a second or more, unless it is for a probe.
//   - Debug for everything else, and for an attempt that fails after its call's context has ended.
func WithLogger(l *slog.Logger) Option {
	return Option{apply: func(s *settings) error {
		if l == nil {
			return errors.New("linkharbor: WithLogger needs a logger")
		}

		s.chain.Logger = l
		s.chain.Hooks = append(s.chain.Hooks, hookLogger{logger: l}.hooks().internal())
		return nil
	}}
}

// hookLogger has one method for each hook, which logs what that hook is told.
type hookLogger struct {
	logger *slog.Logger
}

func (l hookLogger) hooks() Hooks {
	return Hooks{
		Attempt:   l.attempt,
		WaitStart: l.waitStart,
		WaitEnd:   l.waitEnd,
		Exchange:  l.exchange,
		Alert:     l.alert,
	}
}

func (l hookLogger) attempt(ctx context.Context, a Attempt) {
	l.logger.LogAttrs(ctx, attemptLevel(ctx, a), "linkharbor: attempt",
		slog.String("method", a.Method),
		slog.String("url", a.URL),
		slog.Int("attempt", a.Number),
		slog.Int("status", a.StatusCode),
		slog.Duration("took", a.Duration),
		slog.Any("quota", a.Quota),
		checkAttr(a.Check),
		errorAttr(a.Err),
	)
}

// checkAttr marks a GET that the client sent by itself, such as a health check. For the user's own requests
// it is the empty attribute, which handlers leave out.
func checkAttr(isCheck bool) slog.Attr {
	if !isCheck {
		return slog.Attr{}
	}
	return slog.Bool("check", true)
}

func attemptLevel(ctx context.Context, a Attempt) slog.Level {
	// An attempt that the caller gave up on is no sign of trouble.
	if a.Err == nil || ctx.Err() != nil {
		return slog.LevelDebug
	}

	// An answer such as a 404 is about this one request, and the caller may well expect it.
	is3xxOr4xx := a.StatusCode >= 300 && a.StatusCode < 500
	if is3xxOr4xx && a.StatusCode != http.StatusTooManyRequests {
		return slog.LevelInfo
	}

	return slog.LevelWarn
}

func (l hookLogger) waitStart(ctx context.Context, w Wait) {
	// A wait for a probe ends when the reply comes, which is usually long before the planned time.
	isLong := w.Planned >= time.Second && w.Cause != WaitProbe

	level := slog.LevelDebug
	if isLong {
		level = slog.LevelInfo
	}

	l.logger.LogAttrs(ctx, level, "linkharbor: waiting",
		slog.String("cause", string(w.Cause)),
		slog.Duration("planned", w.Planned),
	)
}

func (l hookLogger) waitEnd(ctx context.Context, w Wait) {
	l.logger.LogAttrs(ctx, slog.LevelDebug, "linkharbor: waited",
		slog.String("cause", string(w.Cause)),
		slog.Duration("took", w.Waited),
		errorAttr(w.Err),
	)
}

func (l hookLogger) exchange(ctx context.Context, e Exchange) {
	level := slog.LevelDebug
	if e.Err != nil {
		level = slog.LevelWarn
	}

	l.logger.LogAttrs(ctx, level, "linkharbor: token exchange",
		slog.Bool("background", e.Background),
		slog.Duration("took", e.Duration),
		errorAttr(e.Err),
	)
}

func (l hookLogger) alert(ctx context.Context, a Alert) {
	level := slog.LevelInfo
	message := "linkharbor: alert cleared"
	if a.Active {
		message = "linkharbor: alert"
	}

	// A healthy job runs the minute low every minute.
	if a.Active && a.Kind != AlertMinuteLow {
		level = slog.LevelWarn
	}

	l.logger.LogAttrs(ctx, level, message,
		slog.String("kind", string(a.Kind)),
		slog.Any("quota", a.Quota),
		errorAttr(a.Err),
	)
}

// errorAttr returns the attribute for err. For nil that is the empty one, which handlers leave out.
func errorAttr(err error) slog.Attr {
	if err == nil {
		return slog.Attr{}
	}
	return slog.String("error", err.Error())
}
