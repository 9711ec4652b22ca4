package otelharbor

import (
	"context"
	"strconv"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/metric"

	"github.com/linkharbor/linkharbor"
)

type instruments struct {
	requestDuration, waitDuration metric.Float64Histogram
	waiting                       metric.Int64UpDownCounter
	exchanges, outages            metric.Int64Counter
	credits                       metric.Float64Gauge

	alerts, rateLimit, rateRemaining, ipsUsed, ipsLimit                  metric.Int64Gauge
	dailyLimit, dailyUsed, dailyFree, dailyRoom, networkUsed, dailyReset metric.Int64Gauge
}

func newInstruments(m metric.Meter) instruments {
	gauge := func(name, unit, description string) metric.Int64Gauge {
		return reported(m.Int64Gauge("linkharbor."+name, metric.WithUnit(unit), metric.WithDescription(description)))
	}
	seconds := func(name, description string, bounds ...float64) metric.Float64Histogram {
		return reported(m.Float64Histogram(name, metric.WithUnit("s"), metric.WithDescription(description), metric.WithExplicitBucketBoundaries(bounds...)))
	}
	return instruments{
		requestDuration: seconds("http.client.request.duration", "Duration of HTTP client requests.",
			0.005, 0.01, 0.025, 0.05, 0.075, 0.1, 0.25, 0.5, 0.75, 1, 2.5, 5, 7.5, 10),
		waitDuration:  seconds("linkharbor.wait.duration", "Time that calls waited.", 0.01, 0.1, 0.5, 1, 2, 5, 15, 30, 60, 120),
		waiting:       reported(m.Int64UpDownCounter("linkharbor.waiting", metric.WithUnit("{call}"), metric.WithDescription("Calls waiting now."))),
		exchanges:     reported(m.Int64Counter("linkharbor.token.exchanges", metric.WithUnit("{exchange}"), metric.WithDescription("Requests for a token."))),
		outages:       reported(m.Int64Counter("linkharbor.outages", metric.WithUnit("{outage}"), metric.WithDescription("Outages that began."))),
		credits:       reported(m.Float64Gauge("linkharbor.credits.remaining", metric.WithUnit("{credit}"), metric.WithDescription("The prepaid balance."))),
		alerts:        gauge("alert.active", "{alert}", "1 while an alert's condition holds."),
		rateLimit:     gauge("rate.limit", "{request}", "The minute's limit."),
		rateRemaining: gauge("rate.remaining", "{request}", "What is left of the minute's limit."),
		ipsUsed:       gauge("key_ips.used", "{address}", "Addresses that used the key lately."),
		ipsLimit:      gauge("key_ips.limit", "{address}", "The most addresses that may use the key."),
		dailyLimit:    gauge("daily.limit", "{request}", "The daily quota."),
		dailyUsed:     gauge("daily.used", "{request}", "Daily quota used by this key."),
		dailyFree:     gauge("daily.free_remaining", "{request}", "The daily quota less this key's use."),
		dailyRoom:     gauge("daily.room", "{request}", "Free quota left, given the network's use too."),
		networkUsed:   gauge("daily.network_used", "{request}", "Daily quota used by the surrounding network."),
		dailyReset:    gauge("daily.reset_time", "s", "When the daily quota resets, in Unix time."),
	}
}

// reported passes a failure to OpenTelemetry's handler. The instrument still works.
func reported[T any](instrument T, err error) T {
	if err != nil {
		otel.Handle(err)
	}
	return instrument
}

// recordQuota records only what is known, so that no dashboard shows a false zero.
func (r *recorder) recordQuota(ctx context.Context, q linkharbor.QuotaSnapshot) {
	if q.Rate != nil {
		labels := r.with(r.buckets.label(q.Rate.Bucket))
		r.rateLimit.Record(ctx, int64(q.Rate.Limit), labels)
		r.rateRemaining.Record(ctx, int64(q.Rate.Remaining), labels)
	}
	labels := r.with()
	if d := q.Daily; d != nil {
		room := d.FreeRemaining
		if d.NetworkUsed != nil {
			room = max(min(room, d.Limit-*d.NetworkUsed), 0)
			r.networkUsed.Record(ctx, int64(*d.NetworkUsed), labels)
		}
		r.dailyRoom.Record(ctx, int64(room), labels)
		r.dailyLimit.Record(ctx, int64(d.Limit), labels)
		r.dailyUsed.Record(ctx, int64(d.Used), labels)
		r.dailyFree.Record(ctx, int64(d.FreeRemaining), labels)
		if !d.ResetAt.IsZero() {
			r.dailyReset.Record(ctx, d.ResetAt.Unix(), labels)
		}
	}
	if q.Credits != nil {
		balance, _ := strconv.ParseFloat(q.Credits.String(), 64) // always a plain decimal
		r.credits.Record(ctx, balance, labels)
	}
	if q.KeyIPs != nil {
		r.ipsUsed.Record(ctx, int64(q.KeyIPs.Used), labels)
		r.ipsLimit.Record(ctx, int64(q.KeyIPs.Limit), labels)
	}
}
