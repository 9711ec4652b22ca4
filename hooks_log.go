package linkharbor

import (
	"context"
	"log/slog"
	"net/http"
	"time"
)

// WithLogger logs what [Hooks] report. Routine events are Debug; other failed
// attempts, waits of a second or more and cleared alerts are Info; 429s, 5xx,
// network failures, failed exchanges and raised alerts are Warn. Without it the
// client is silent.
func WithLogger(l *slog.Logger) Option {
	return option(l != nil, "WithLogger needs a logger", func(s *settings) {
		s.logger = l
		log := eventLog{l}
		s.hooks = append(s.hooks, Hooks{Attempt: log.attempt, WaitStart: log.waitStart, WaitEnd: log.waitEnd, Exchange: log.exchange, Alert: log.alert})
	})
}

type eventLog struct{ logger *slog.Logger }

func (l eventLog) attempt(ctx context.Context, a Attempt) {
	level := slog.LevelWarn
	switch {
	case a.Err == nil || ctx.Err() != nil:
		level = slog.LevelDebug
	case a.StatusCode >= 300 && a.StatusCode < 500 && a.StatusCode != http.StatusTooManyRequests:
		level = slog.LevelInfo
	}
	l.logger.LogAttrs(ctx, level, "linkharbor: attempt", slog.String("method", a.Method), slog.String("url", a.URL),
		slog.Int("attempt", a.Number), slog.Int("status", a.StatusCode), slog.Duration("took", a.Duration),
		slog.Any("quota", a.Quota), errorAttr(a.Err))
}

func (l eventLog) waitStart(ctx context.Context, w Wait) {
	level := slog.LevelDebug
	if w.Planned >= time.Second && w.Cause != WaitProbe {
		level = slog.LevelInfo
	}
	l.logger.LogAttrs(ctx, level, "linkharbor: waiting", slog.String("cause", string(w.Cause)), slog.Duration("planned", w.Planned))
}

func (l eventLog) waitEnd(ctx context.Context, w Wait) {
	l.logger.LogAttrs(ctx, slog.LevelDebug, "linkharbor: waited", slog.String("cause", string(w.Cause)), slog.Duration("took", w.Waited), errorAttr(w.Err))
}

func (l eventLog) exchange(ctx context.Context, e Exchange) {
	level := slog.LevelDebug
	if e.Err != nil {
		level = slog.LevelWarn
	}
	l.logger.LogAttrs(ctx, level, "linkharbor: token exchange", slog.Bool("background", e.Background), slog.Duration("took", e.Duration), errorAttr(e.Err))
}

func (l eventLog) alert(ctx context.Context, a Alert) {
	level, message := slog.LevelInfo, "linkharbor: alert cleared"
	if a.Active {
		level, message = slog.LevelWarn, "linkharbor: alert"
	}
	l.logger.LogAttrs(ctx, level, message, slog.String("kind", string(a.Kind)), slog.Any("quota", a.Quota), errorAttr(a.Err))
}

// errorAttr is empty for no error, and handlers leave it out.
func errorAttr(err error) slog.Attr {
	if err == nil {
		return slog.Attr{}
	}
	return slog.String("error", err.Error())
}
