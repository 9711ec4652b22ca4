package otelharbor

import (
	"context"
	"errors"
	"slices"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/trace"

	"github.com/linkharbor/linkharbor"
)

// recorder turns what a client's hooks are told into measurements and spans. It is safe
// for concurrent use, as hooks must be.
type recorder struct {
	metrics      instruments
	tracer       trace.Tracer
	commonLabels []attribute.KeyValue // from WithAttributes
	gauges       *gauges
}

// finishedSpan describes something that is already over.
type finishedSpan struct {
	name     string
	kind     trace.SpanKind
	start    time.Time
	duration time.Duration
	labels   []attribute.KeyValue

	// failed gives the span the status Error, with reason as its description.
	failed bool
	reason string
}

func (r *recorder) hooks() linkharbor.Hooks {
	return linkharbor.Hooks{
		Attempt:   r.recordAttempt,
		WaitStart: r.recordWaitStart,
		WaitEnd:   r.recordWaitEnd,
		Exchange:  r.recordExchange,
		Alert:     r.recordAlert,
	}
}

func (r *recorder) recordWaitStart(ctx context.Context, wait linkharbor.Wait) {
	r.metrics.waiting.Add(ctx, 1, r.withLabels(causeLabel(wait)))
}

func (r *recorder) recordWaitEnd(ctx context.Context, wait linkharbor.Wait) {
	r.gauges.noteActivity(wait.Err)

	cause := causeLabel(wait)
	r.metrics.waiting.Add(ctx, -1, r.withLabels(cause))
	r.metrics.waitDuration.Record(ctx, wait.Waited.Seconds(), r.withLabels(cause))

	planned := attribute.Float64("planned_seconds", wait.Planned.Seconds())
	span := finishedSpan{
		name:     "linkharbor wait",
		kind:     trace.SpanKindInternal,
		start:    wait.Start,
		duration: wait.Waited,
		labels:   []attribute.KeyValue{cause, planned},
	}
	if wait.Err != nil && !wasCancelled(ctx, wait.Err) {
		span.failed = true
		span.reason = wait.Err.Error()
	}
	r.recordSpan(ctx, span)
}

func (r *recorder) recordAlert(ctx context.Context, alert linkharbor.Alert) {
	outageBegan := alert.Kind == linkharbor.AlertOutage && alert.Active
	if outageBegan {
		r.metrics.outages.Add(ctx, 1, r.withLabels())
	}

	r.gauges.noteAlert(alert)
}

// wasCancelled reports whether err says only that the caller no longer wants the call whose context is
// ctx. By the conventions for HTTP clients, that is no error. A deadline that has passed is one.
func wasCancelled(ctx context.Context, err error) bool {
	return errors.Is(err, context.Canceled) && errors.Is(ctx.Err(), context.Canceled)
}

// recordSpan starts a span and ends it at once, with the times that finished gives.
func (r *recorder) recordSpan(ctx context.Context, finished finishedSpan) {
	_, span := r.tracer.Start(ctx, finished.name,
		trace.WithSpanKind(finished.kind),
		trace.WithTimestamp(finished.start),
		trace.WithAttributes(slices.Concat(r.commonLabels, finished.labels)...),
	)

	if finished.failed {
		span.SetStatus(codes.Error, finished.reason)
	}
	span.End(trace.WithTimestamp(finished.start.Add(finished.duration)))
}

// withLabels returns the option that gives a measurement the common labels and these.
func (r *recorder) withLabels(labels ...attribute.KeyValue) metric.MeasurementOption {
	return metric.WithAttributes(slices.Concat(r.commonLabels, labels)...)
}
