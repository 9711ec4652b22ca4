// Package otelharbor turns a linkharbor client's hooks into OpenTelemetry metrics
// and spans.
//
//	client, err := linkharbor.NewClient(otelharbor.Instrument())
//
// Attempts follow the HTTP client conventions. No metric has a path, an id or a
// message as a label. docs/quota.md lists the names.
package otelharbor

import (
	"context"
	"slices"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/metric"
	semconv "go.opentelemetry.io/otel/semconv/v1.37.0"
	"go.opentelemetry.io/otel/trace"

	"github.com/linkharbor/linkharbor"
)

const scope = "github.com/linkharbor/linkharbor/contrib/otelharbor"

// Option configures [Instrument].
type Option struct{ apply func(*config) }

type config struct {
	meters  metric.MeterProvider
	tracers trace.TracerProvider
	common  []attribute.KeyValue
}

// WithMeterProvider replaces the global meter provider, unless p is nil.
func WithMeterProvider(p metric.MeterProvider) Option {
	return Option{func(c *config) { c.meters = p }}
}

// WithTracerProvider replaces the global tracer provider, unless p is nil.
func WithTracerProvider(p trace.TracerProvider) Option {
	return Option{func(c *config) { c.tracers = p }}
}

// WithAttributes labels all metrics and spans. Give each workspace's client its
// own, or their gauges overwrite each other.
func WithAttributes(attrs ...attribute.KeyValue) Option {
	return Option{func(c *config) { c.common = append(c.common, attrs...) }}
}

// Instrument returns the option for linkharbor.NewClient or NewIngestClient.
func Instrument(opts ...Option) linkharbor.Option {
	var c config
	for _, opt := range opts {
		if opt.apply != nil {
			opt.apply(&c)
		}
	}
	if c.meters == nil {
		c.meters = otel.GetMeterProvider()
	}
	if c.tracers == nil {
		c.tracers = otel.GetTracerProvider()
	}
	r := &recorder{instruments: newInstruments(c.meters.Meter(scope)), tracer: c.tracers.Tracer(scope), common: c.common}
	return linkharbor.WithHooks(linkharbor.Hooks{Attempt: r.attempt, WaitStart: r.waitStart, WaitEnd: r.waitEnd, Exchange: r.exchange, Alert: r.alert})
}

type recorder struct {
	instruments
	tracer  trace.Tracer
	common  []attribute.KeyValue
	buckets bucketLabels
}

func (r *recorder) attempt(ctx context.Context, a linkharbor.Attempt) {
	if a.StatusCode/100 == 3 {
		a.Err = nil // by the conventions, a 304 or a redirect is no error
	}
	name, labels := describeAttempt(a)
	r.requestDuration.Record(ctx, a.Duration.Seconds(), r.with(labels...))
	r.recordQuota(ctx, a.Quota)
	labels = append(labels, semconv.URLFull(a.URL))
	if a.Number > 1 {
		labels = append(labels, semconv.HTTPRequestResendCount(a.Number-1))
	}
	r.span(ctx, name, trace.SpanKindClient, a.Start, a.Duration, a.Err, labels...)
}

func (r *recorder) waitStart(ctx context.Context, w linkharbor.Wait) {
	r.waiting.Add(ctx, 1, r.with(cause(w)))
}

func (r *recorder) waitEnd(ctx context.Context, w linkharbor.Wait) {
	r.waiting.Add(ctx, -1, r.with(cause(w)))
	r.waitDuration.Record(ctx, w.Waited.Seconds(), r.with(cause(w)))
	r.span(ctx, "linkharbor wait", trace.SpanKindInternal, w.Start, w.Waited, w.Err, cause(w), attribute.Float64("planned_seconds", w.Planned.Seconds()))
}

func (r *recorder) exchange(ctx context.Context, e linkharbor.Exchange) {
	labels := []attribute.KeyValue{attribute.Bool("background", e.Background)}
	if e.Err != nil {
		labels = append(labels, errorType(e.Err))
	}
	r.exchanges.Add(ctx, 1, r.with(labels...))
	r.span(ctx, "linkharbor token exchange", trace.SpanKindClient, e.Start, e.Duration, e.Err, labels...)
}

func (r *recorder) alert(ctx context.Context, a linkharbor.Alert) {
	var active int64
	if a.Active {
		active = 1
	}
	if a.Active && a.Kind == linkharbor.AlertOutage {
		r.outages.Add(ctx, 1, r.with())
	}
	r.alerts.Record(ctx, active, r.with(attribute.String("kind", string(a.Kind))))
}

// span records something that is already over.
func (r *recorder) span(ctx context.Context, name string, kind trace.SpanKind, start time.Time, took time.Duration, err error, attrs ...attribute.KeyValue) {
	_, span := r.tracer.Start(ctx, name, trace.WithSpanKind(kind), trace.WithTimestamp(start), trace.WithAttributes(slices.Concat(r.common, attrs)...))
	if err != nil {
		span.SetStatus(codes.Error, err.Error())
	}
	span.End(trace.WithTimestamp(start.Add(took)))
}

func (r *recorder) with(labels ...attribute.KeyValue) metric.MeasurementOption {
	return metric.WithAttributes(slices.Concat(r.common, labels)...)
}
