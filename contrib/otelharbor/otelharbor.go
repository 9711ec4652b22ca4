// Package otelharbor reports what a linkharbor client does as OpenTelemetry metrics and
// spans.
//
//	client, err := linkharbor.NewClient(otelharbor.Instrument())
//
// It works through the client's [linkharbor.Hooks] and changes no request, so no trace
// header is sent to the service.
//
// # Spans
//
// Each attempt, each wait and each token exchange becomes a span under the span in the
// call's context. A span is made when the thing that it describes is over, and is given
// that thing's own start and end. Attempts and exchanges follow the conventions for HTTP
// clients. A GET that the client sends by itself, as to see whether the service is up, has
// the attribute linkharbor.check. A call that its caller cancels is no error.
//
// # Metrics
//
//	http.client.request.duration   attempts and exchanges, by method, status, error type
//	                               and server
//	linkharbor.wait.duration       how long calls waited, by cause
//	linkharbor.waiting             how many calls are waiting, by cause
//	linkharbor.token.exchanges     exchanges, by background and error type
//	linkharbor.outages             outages that began
//	linkharbor.alert.active        1 while an alert's condition holds, by kind
//	linkharbor.rate.*              the minute's limit and remaining, by bucket, and the
//	                               workspace's last_minute_used
//	linkharbor.daily.*             the daily quota's limit, used, free_remaining,
//	                               network_used, room and reset_time
//	linkharbor.credits.remaining   the prepaid balance
//	linkharbor.key_ips.*           the key's addresses: used and limit
//
// The linkharbor.rate, daily, credits and key_ips metrics are gauges that agree with
// [linkharbor.Client.Quota]: a minute or a day that has ended shows as unspent. Each appears only once a
// reply has given its value.
//
// linkharbor.alert.active also returns to 0 while the client is idle. An alert about a minute or a day does
// so when that ends, and one about a lock-out when the lock-out ends. An outage shows as cleared 3 minutes
// after the last call, or 3 minutes after the end of a wait that the server named.
//
// The client sees what others use only in the replies to its own calls. So last_minute_used has a value
// only for a minute in whose last 5 seconds it made a call, or of which it saw 95% spent.
//
// No metric has a path, an id or a message as a label, so the number of series stays small.
// The folder prometheus has alert rules.
package otelharbor

import (
	"context"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/trace"

	"github.com/linkharbor/linkharbor"
)

// scope names this package as the source of its metrics and spans.
const scope = "github.com/linkharbor/linkharbor/contrib/otelharbor"

// Option configures [Instrument]. The zero Option does nothing.
type Option struct {
	apply func(*config)
}

// config is what the options of Instrument add up to.
type config struct {
	meters       metric.MeterProvider
	tracers      trace.TracerProvider
	commonLabels []attribute.KeyValue
	lifetime     context.Context
}

// WithMeterProvider sends the metrics to p. The default, which also applies if p is nil,
// is the global provider from [otel.GetMeterProvider].
func WithMeterProvider(p metric.MeterProvider) Option {
	return Option{apply: func(c *config) {
		c.meters = p
	}}
}

// WithTracerProvider sends the spans to p. The default, which also applies if p is nil,
// is the global provider from [otel.GetTracerProvider].
func WithTracerProvider(p trace.TracerProvider) Option {
	return Option{apply: func(c *config) {
		c.tracers = p
	}}
}

// WithAttributes adds attrs to all metrics and spans, beside any that were given before.
// The default is none. If a program has clients of several workspaces, give each its own
// attributes, or their gauges will overwrite each other.
func WithAttributes(attrs ...attribute.KeyValue) Option {
	return Option{apply: func(c *config) {
		c.commonLabels = append(c.commonLabels, attrs...)
	}}
}

// WithLifetime removes the gauges, alerts among them, when ctx ends. Cancel ctx when you drop or
// replace the client. By default they last as long as the meter provider.
//
// OpenTelemetry cannot remove the series of counters and histograms, which just stop growing. To be rid
// of those too, give the client a meter provider of its own, as examples/workspaces does.
func WithLifetime(ctx context.Context) Option {
	return Option{apply: func(c *config) {
		c.lifetime = ctx
	}}
}

// Instrument returns an option for [linkharbor.NewClient] or [linkharbor.NewIngestClient]
// that makes the client report metrics and spans. The client keeps any other hooks.
//
// Each call of Instrument adds a set of gauges; see [WithLifetime]. So if you have many clients
// of one workspace at a time, call it once and give them all the same option.
//
// Instrument cannot fail. An error in making a metric goes to [otel.Handle].
func Instrument(opts ...Option) linkharbor.Option {
	c := newConfig(opts)

	meter := c.meters.Meter(scope)
	r := &recorder{
		metrics:      newInstruments(meter),
		gauges:       newGauges(c.lifetime, meter, c.commonLabels),
		tracer:       c.tracers.Tracer(scope),
		commonLabels: c.commonLabels,
	}
	return linkharbor.WithHooks(r.hooks())
}

// newConfig applies opts, and fills in the defaults.
func newConfig(opts []Option) config {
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
	if c.lifetime == nil {
		c.lifetime = context.Background()
	}
	return c
}
