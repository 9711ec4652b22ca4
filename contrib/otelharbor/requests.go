package otelharbor

// This file records attempts and token exchanges. Both are HTTP requests, and follow the
// conventions for HTTP clients.

import (
	"context"
	"net/http"
	"time"

	"go.opentelemetry.io/otel/attribute"
	semconv "go.opentelemetry.io/otel/semconv/v1.37.0"
	"go.opentelemetry.io/otel/trace"

	"github.com/linkharbor/linkharbor"
)

// finishedRequest describes an HTTP request that is over.
type finishedRequest struct {
	method   string
	url      string
	start    time.Time
	duration time.Duration
	status   int   // 0 if no reply came
	err      error // nil if it went well

	spanName string

	// spanLabels go on the span only, and not on the metric.
	spanLabels []attribute.KeyValue
}

func (r *recorder) recordAttempt(ctx context.Context, attempt linkharbor.Attempt) {
	request := finishedRequest{
		method:   attempt.Method,
		url:      attempt.URL,
		start:    attempt.Start,
		duration: attempt.Duration,
		status:   attempt.StatusCode,
		err:      attempt.Err,
		spanName: attempt.Method,
	}

	// The client has an error for a 304 or a redirect, but by the conventions they are none.
	if attempt.StatusCode/100 == 3 || wasCancelled(ctx, attempt.Err) {
		request.err = nil
	}

	if !isStandardMethod(attempt.Method) {
		request.spanName = "HTTP"
		request.spanLabels = append(request.spanLabels, semconv.HTTPRequestMethodOriginal(attempt.Method))
	}

	// A check is a GET that the client sends by itself, as to see whether the service is up. It is a real
	// request, so it is measured. But it is not the call's own, and so does not count as a resend.
	switch {
	case attempt.Check:
		request.spanLabels = append(request.spanLabels, attribute.Bool("linkharbor.check", true))
	case attempt.Number > 1:
		request.spanLabels = append(request.spanLabels, semconv.HTTPRequestResendCount(attempt.Number-1))
	}

	r.recordRequest(ctx, request)
	r.gauges.noteQuota(attempt.Quota, attempt.Start)
}

func (r *recorder) recordExchange(ctx context.Context, exchange linkharbor.Exchange) {
	background := attribute.Bool("background", exchange.Background)

	labels := []attribute.KeyValue{background}
	if exchange.Err != nil {
		labels = append(labels, errorTypeLabel(exchange.Err))
	}
	r.metrics.exchanges.Add(ctx, 1, r.withLabels(labels...))

	// Here a redirect stays an error, since it leaves the client without a token.
	r.recordRequest(ctx, finishedRequest{
		method:     exchange.Method,
		url:        exchange.URL,
		start:      exchange.Start,
		duration:   exchange.Duration,
		status:     exchange.StatusCode,
		err:        exchange.Err,
		spanName:   "linkharbor token exchange",
		spanLabels: []attribute.KeyValue{background},
	})
}

// recordRequest measures a request's duration, and makes its span.
func (r *recorder) recordRequest(ctx context.Context, request finishedRequest) {
	r.gauges.noteActivity(request.err)

	labels := requestLabels(request)
	r.metrics.requestDuration.Record(ctx, request.duration.Seconds(), r.withLabels(labels...))

	// On a metric, each URL would make a new series.
	labels = append(labels, semconv.URLFull(request.url))
	labels = append(labels, request.spanLabels...)

	span := finishedSpan{
		name:     request.spanName,
		kind:     trace.SpanKindClient,
		start:    request.start,
		duration: request.duration,
		labels:   labels,
		failed:   request.err != nil,
	}

	// The conventions want no description where the status gives the reason.
	statusGivesReason := request.status >= http.StatusMultipleChoices
	if span.failed && !statusGivesReason {
		span.reason = request.err.Error()
	}

	r.recordSpan(ctx, span)
}
