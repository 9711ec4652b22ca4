package otelharbor

import (
	"context"
	"slices"
	"strconv"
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
	buckets      bucketLabels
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
	if wait.Err != nil {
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

	var active int64
	if alert.Active {
		active = 1
	}
	kind := attribute.String("kind", string(alert.Kind))
	r.metrics.alertActive.Record(ctx, active, r.withLabels(kind))
}

// recordQuota sets the gauges for the figures that a reply had. It leaves the others
// alone, so that no dashboard shows a zero for what is only unknown.
func (r *recorder) recordQuota(ctx context.Context, quota linkharbor.QuotaSnapshot) {
	if rate := quota.Rate; rate != nil {
		bucket := r.buckets.assignLabel(rate.Bucket)
		labels := r.withLabels(bucket)
		r.metrics.rateLimit.Record(ctx, int64(rate.Limit), labels)
		r.metrics.rateRemaining.Record(ctx, int64(rate.Remaining), labels)
	}

	labels := r.withLabels()

	if quota.Daily != nil {
		r.recordDailyQuota(ctx, *quota.Daily, labels)
	}

	if quota.Credits != nil {
		// This cannot fail, since the text of Credits is always a plain decimal.
		balance, _ := strconv.ParseFloat(quota.Credits.String(), 64)
		r.metrics.credits.Record(ctx, balance, labels)
	}

	if ips := quota.KeyIPs; ips != nil {
		r.metrics.ipsUsed.Record(ctx, int64(ips.Used), labels)
		r.metrics.ipsLimit.Record(ctx, int64(ips.Limit), labels)
	}
}

func (r *recorder) recordDailyQuota(ctx context.Context, daily linkharbor.DailyQuota, labels metric.MeasurementOption) {
	r.metrics.dailyLimit.Record(ctx, int64(daily.Limit), labels)
	r.metrics.dailyUsed.Record(ctx, int64(daily.Used), labels)
	r.metrics.dailyFreeRemaining.Record(ctx, int64(daily.FreeRemaining), labels)
	r.metrics.dailyRoom.Record(ctx, int64(dailyRoom(daily)), labels)

	if daily.NetworkUsed != nil {
		r.metrics.dailyNetworkUsed.Record(ctx, int64(*daily.NetworkUsed), labels)
	}
	if !daily.ResetAt.IsZero() {
		r.metrics.dailyResetTime.Record(ctx, daily.ResetAt.Unix(), labels)
	}
}

// dailyRoom returns how much of the free quota is really left. FreeRemaining allows only
// for this key's use, but the whole surrounding network draws on the same quota.
func dailyRoom(daily linkharbor.DailyQuota) int {
	if daily.NetworkUsed == nil {
		return daily.FreeRemaining
	}

	leftToNetwork := daily.Limit - *daily.NetworkUsed
	return max(min(daily.FreeRemaining, leftToNetwork), 0)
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
