package otelharbor

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"sync"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/linkharbor/linkharbor"
)

// outageMemory is the longest that an idle client's Health method goes on reporting an outage.
const outageMemory = 3 * time.Minute

// gauges remembers what the hooks were told, and gives the values that hold when the metrics are
// collected. Hooks run only during calls, so a value that they set would stand for as long as the
// client is idle. It is safe for concurrent use.
type gauges struct {
	instruments  gaugeInstruments
	commonLabels []attribute.KeyValue

	mu      sync.Mutex
	buckets map[string]*minuteReadings // by the value of their label
	account accountReading
	alerts  map[linkharbor.AlertKind]bool

	// outageHoldsUntil is when the outage alert lapses, unless a call is made first.
	outageHoldsUntil time.Time

	// lockOutEndsAt is when the service's latest lock-out of this IP address ends, as an error has given it.
	lockOutEndsAt time.Time

	// lastActivity is when a request or a wait last ended.
	lastActivity time.Time
}

// newGauges returns gauges that report until lifetime ends.
func newGauges(lifetime context.Context, meter metric.Meter, commonLabels []attribute.KeyValue) *gauges {
	f := factory{meter: meter}
	g := &gauges{
		instruments:  newGaugeInstruments(&f),
		commonLabels: commonLabels,
		buckets:      map[string]*minuteReadings{},
		alerts:       map[linkharbor.AlertKind]bool{},
	}

	registration, err := meter.RegisterCallback(func(_ context.Context, o metric.Observer) error {
		// Unregistering takes a moment, in which a new client may already report the same series.
		if lifetime.Err() == nil {
			g.observe(o)
		}
		return nil
	}, f.observables...)
	report(err)

	if registration != nil {
		context.AfterFunc(lifetime, func() { report(registration.Unregister()) })
	}
	return g
}

// noteQuota takes in the quota headers of the reply to a request that left at sent.
func (g *gauges) noteQuota(quota linkharbor.QuotaSnapshot, sent time.Time) {
	g.mu.Lock()
	defer g.mu.Unlock()

	now := time.Now()
	if quota.Rate != nil {
		g.bucket(quota.Rate.Bucket).learn(*quota.Rate, sent, now)
	}
	g.account.learn(quota, sent, now)
}

// bucket returns the readings of a rate-limit bucket. The server could send any number of names, so those
// after the first maxBuckets share one label. g.mu must be held.
func (g *gauges) bucket(name string) *minuteReadings {
	// The client also takes a reply that names no bucket to be about the workspace's.
	if name == "" {
		name = userBucket
	}
	if g.buckets[name] == nil && len(g.buckets) >= maxBuckets {
		name = otherValue
	}

	if g.buckets[name] == nil {
		g.buckets[name] = new(minuteReadings)
	}
	return g.buckets[name]
}

// noteActivity says that a request or a wait has just ended, with err.
func (g *gauges) noteActivity(err error) {
	g.mu.Lock()
	defer g.mu.Unlock()

	g.lastActivity = time.Now()
	g.noteLockOut(err)

	// The client sends nothing until a retry time that the server has named, so it counts as idle only from
	// then.
	quietFrom := time.Now()
	if retryAt, isNamed := linkharbor.RetryAt(err); isNamed && retryAt.After(quietFrom) {
		quietFrom = retryAt
	}

	if until := quietFrom.Add(outageMemory); until.After(g.outageHoldsUntil) {
		g.outageHoldsUntil = until
	}
}

func (g *gauges) noteAlert(alert linkharbor.Alert) {
	g.mu.Lock()
	defer g.mu.Unlock()

	g.alerts[alert.Kind] = alert.Active
	g.noteLockOut(alert.Err)
}

// noteLockOut records when a lock-out ends, if err is a lock-out that says so. g.mu must be held.
func (g *gauges) noteLockOut(err error) {
	if end, isNamed := linkharbor.RetryAt(err); isNamed && errors.Is(err, linkharbor.ErrKeyLocked) {
		g.lockOutEndsAt = end
	}
}

// lockOutHasEnded reports whether the lock-out that raised AlertKeyLocked is over. The client clears that
// alert only at its next call, so for an idle client the gauge has to go by the time.
func (g *gauges) lockOutHasEnded(now time.Time) bool {
	// If a call came after the known end and the alert is still raised, there is a newer lock-out whose end
	// no hook was told, as when the client read it from a token store. With no end to go by, it is treated
	// like an outage, and counts as over once the client has been idle for outageMemory.
	if !g.lastActivity.Before(g.lockOutEndsAt) {
		return now.Sub(g.lastActivity) > outageMemory
	}
	return !now.Before(g.lockOutEndsAt)
}

// observe reports only the values that some reply has given, so that no dashboard shows a zero for what is
// only unknown.
func (g *gauges) observe(o metric.Observer) {
	g.mu.Lock()
	defer g.mu.Unlock()

	now := time.Now()
	g.observeMinutes(o, now)
	g.observeDay(o, now)
	g.observeKey(o)
	g.observeAlerts(o, now)
}

func (g *gauges) observeMinutes(o metric.Observer, now time.Time) {
	for name, reading := range g.buckets {
		labels := g.withLabels(attribute.String("bucket", name))
		o.ObserveInt64(g.instruments.rateLimit, int64(reading.latest.limit), labels)
		o.ObserveInt64(g.instruments.rateRemaining, int64(reading.remaining(now)), labels)

		if used, isKnown := reading.lastMinuteUsed(now); isKnown && name == userBucket {
			o.ObserveInt64(g.instruments.lastMinuteUsed, int64(used), labels)
		}
	}
}

func (g *gauges) observeDay(o metric.Observer, now time.Time) {
	daily := g.account.dailyAt(now)
	if daily == nil {
		return
	}

	labels := g.withLabels()
	o.ObserveInt64(g.instruments.dailyLimit, int64(daily.Limit), labels)
	o.ObserveInt64(g.instruments.dailyUsed, int64(daily.Used), labels)
	o.ObserveInt64(g.instruments.dailyFreeRemaining, int64(daily.FreeRemaining), labels)
	o.ObserveInt64(g.instruments.dailyRoom, int64(dailyRoom(*daily)), labels)

	if daily.NetworkUsed != nil {
		o.ObserveInt64(g.instruments.dailyNetworkUsed, int64(*daily.NetworkUsed), labels)
	}
	if !daily.ResetAt.IsZero() {
		o.ObserveInt64(g.instruments.dailyResetTime, daily.ResetAt.Unix(), labels)
	}
}

func (g *gauges) observeKey(o metric.Observer) {
	labels := g.withLabels()

	if credits := g.account.credits; credits != nil {
		// This cannot fail, since the text of Credits is always a plain decimal.
		balance, _ := strconv.ParseFloat(credits.String(), 64)
		o.ObserveFloat64(g.instruments.credits, balance, labels)
	}

	if ips := g.account.ips; ips != nil {
		o.ObserveInt64(g.instruments.ipsUsed, int64(ips.Used), labels)
		o.ObserveInt64(g.instruments.ipsLimit, int64(ips.Limit), labels)
	}
}

func (g *gauges) observeAlerts(o metric.Observer, now time.Time) {
	for kind, wasRaised := range g.alerts {
		var active int64
		if wasRaised && !g.hasLapsed(kind, now) {
			active = 1
		}
		o.ObserveInt64(g.instruments.alertActive, active, g.withLabels(attribute.String("kind", string(kind))))
	}
}

// hasLapsed reports whether time alone has ended the condition of an alert. The client says so only at
// its next call. A kind that is not named here holds until the client clears it.
func (g *gauges) hasLapsed(kind linkharbor.AlertKind, now time.Time) bool {
	switch kind {
	case linkharbor.AlertMinuteLow:
		reading := g.buckets[userBucket]
		return reading == nil || reading.hasEnded(now)
	case linkharbor.AlertDailyLow, linkharbor.AlertSpendingCredits, linkharbor.AlertNetworkAhead:
		return g.account.dayHasEnded(now)
	case linkharbor.AlertOutage:
		return now.After(g.outageHoldsUntil)
	case linkharbor.AlertKeyLocked:
		return g.lockOutHasEnded(now)
	default:
		return false
	}
}

func (g *gauges) withLabels(labels ...attribute.KeyValue) metric.MeasurementOption {
	return metric.WithAttributes(slices.Concat(g.commonLabels, labels)...)
}
