package proxy

import (
	"context"
	"log/slog"

	"github.com/linkharbor/linkharbor"
)

// troubleLog has the client's hooks for what the proxy's operator should hear of at once.
type troubleLog struct {
	logger *slog.Logger
}

func (l troubleLog) alert(ctx context.Context, alert linkharbor.Alert) {
	attrs := []slog.Attr{slog.String("kind", string(alert.Kind))}
	if alert.Err != nil {
		attrs = append(attrs, slog.String("error", causeOf(alert.Err)))
	}

	switch {
	case !alert.Active:
		l.logger.LogAttrs(ctx, slog.LevelInfo, "alert cleared", attrs...)
	case alert.Kind == linkharbor.AlertMinuteLow:
		// A healthy job raises this one every minute.
		l.logger.LogAttrs(ctx, slog.LevelInfo, "alert", attrs...)
	default:
		l.logger.LogAttrs(ctx, slog.LevelWarn, "alert", attrs...)
	}
}

func (l troubleLog) exchange(ctx context.Context, exchange linkharbor.Exchange) {
	if exchange.Err != nil {
		l.logger.LogAttrs(ctx, slog.LevelWarn, "token exchange failed", slog.String("error", causeOf(exchange.Err)))
	}
}
