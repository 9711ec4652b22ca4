package otelharbor

// This file names every metric. Dashboards and prometheus/rules.yml depend on the names and
// units, since Prometheus makes its own names from both.

import (
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/metric"
)

// instruments holds the metrics of what the client does.
type instruments struct {
	requestDuration metric.Float64Histogram
	waitDuration    metric.Float64Histogram
	waiting         metric.Int64UpDownCounter
	exchanges       metric.Int64Counter
	outages         metric.Int64Counter
}

// gaugeInstruments holds the metrics of how things stand, which are read when they are collected.
type gaugeInstruments struct {
	alertActive metric.Int64ObservableGauge

	// The minute's limit.
	rateLimit      metric.Int64ObservableGauge
	rateRemaining  metric.Int64ObservableGauge
	lastMinuteUsed metric.Int64ObservableGauge

	// The daily quota, and the credits and addresses that are reported with it.
	dailyLimit         metric.Int64ObservableGauge
	dailyUsed          metric.Int64ObservableGauge
	dailyFreeRemaining metric.Int64ObservableGauge
	dailyRoom          metric.Int64ObservableGauge
	dailyNetworkUsed   metric.Int64ObservableGauge
	dailyResetTime     metric.Int64ObservableGauge
	credits            metric.Float64ObservableGauge
	ipsUsed            metric.Int64ObservableGauge
	ipsLimit           metric.Int64ObservableGauge
}

func newInstruments(meter metric.Meter) instruments {
	// The conventions for HTTP clients recommend these bounds, in seconds.
	requestBounds := []float64{0.005, 0.01, 0.025, 0.05, 0.075, 0.1, 0.25, 0.5, 0.75, 1, 2.5, 5, 7.5, 10}
	// A call can wait for the next minute, or longer.
	waitBounds := []float64{0.01, 0.1, 0.5, 1, 2, 5, 15, 30, 60, 120}

	f := factory{meter: meter}
	return instruments{
		requestDuration: f.histogram("http.client.request.duration", "Duration of HTTP client requests.",
			requestBounds),
		waitDuration: f.histogram("linkharbor.wait.duration", "Time that calls waited.", waitBounds),

		waiting:   f.upDownCounter("linkharbor.waiting", "{call}", "Calls waiting now."),
		exchanges: f.counter("linkharbor.token.exchanges", "{exchange}", "Requests for a token."),
		outages:   f.counter("linkharbor.outages", "{outage}", "Outages that began."),
	}
}

func newGaugeInstruments(f *factory) gaugeInstruments {
	return gaugeInstruments{
		alertActive: f.gauge("linkharbor.alert.active", "{alert}", "1 while an alert's condition holds."),

		rateLimit:     f.gauge("linkharbor.rate.limit", "{request}", "The minute's limit."),
		rateRemaining: f.gauge("linkharbor.rate.remaining", "{request}", "What is left of the minute's limit."),
		lastMinuteUsed: f.gauge("linkharbor.rate.last_minute_used", "{request}",
			"What the whole workspace used of the last finished minute, if the replies show that."),

		dailyLimit: f.gauge("linkharbor.daily.limit", "{request}", "The daily quota."),
		dailyUsed:  f.gauge("linkharbor.daily.used", "{request}", "Daily quota used by this key."),
		dailyFreeRemaining: f.gauge("linkharbor.daily.free_remaining", "{request}",
			"The daily quota less this key's use."),
		dailyRoom: f.gauge("linkharbor.daily.room", "{request}",
			"Free quota left, given the network's use too."),
		dailyNetworkUsed: f.gauge("linkharbor.daily.network_used", "{request}",
			"Daily quota used by the surrounding network."),
		dailyResetTime: f.gauge("linkharbor.daily.reset_time", "s", "When the daily quota resets, in Unix time."),

		credits:  f.floatGauge("linkharbor.credits.remaining", "{credit}", "The prepaid balance."),
		ipsUsed:  f.gauge("linkharbor.key_ips.used", "{address}", "Addresses that used the key lately."),
		ipsLimit: f.gauge("linkharbor.key_ips.limit", "{address}", "The most addresses that may use the key."),
	}
}

// factory makes instruments. A Meter returns an instrument that can be used even when it
// also returns an error. So factory only reports such an error, and carries on.
type factory struct {
	meter metric.Meter

	// observables lists the gauges that have been made.
	observables []metric.Observable
}

// histogram makes a histogram of times, in seconds.
func (f *factory) histogram(name, description string, bounds []float64) metric.Float64Histogram {
	histogram, err := f.meter.Float64Histogram(name,
		metric.WithUnit("s"),
		metric.WithDescription(description),
		metric.WithExplicitBucketBoundaries(bounds...),
	)
	report(err)
	return histogram
}

func (f *factory) counter(name, unit, description string) metric.Int64Counter {
	counter, err := f.meter.Int64Counter(name, metric.WithUnit(unit), metric.WithDescription(description))
	report(err)
	return counter
}

func (f *factory) upDownCounter(name, unit, description string) metric.Int64UpDownCounter {
	counter, err := f.meter.Int64UpDownCounter(name, metric.WithUnit(unit), metric.WithDescription(description))
	report(err)
	return counter
}

func (f *factory) gauge(name, unit, description string) metric.Int64ObservableGauge {
	gauge, err := f.meter.Int64ObservableGauge(name, metric.WithUnit(unit), metric.WithDescription(description))
	report(err)

	f.observables = append(f.observables, gauge)
	return gauge
}

func (f *factory) floatGauge(name, unit, description string) metric.Float64ObservableGauge {
	gauge, err := f.meter.Float64ObservableGauge(name, metric.WithUnit(unit), metric.WithDescription(description))
	report(err)

	f.observables = append(f.observables, gauge)
	return gauge
}

// report gives err, if there is one, to the error handler of OpenTelemetry.
func report(err error) {
	if err != nil {
		otel.Handle(err)
	}
}
