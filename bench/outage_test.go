package bench

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/sony/gobreaker/v2"

	"github.com/linkharbor/linkharbor/linkharbortest"
)

// outage takes the service down during a job, or the part of it that the fault selects.
type outage struct {
	from  time.Duration
	fault linkharbortest.Fault
}

func (o *outage) stage(fake *linkharbortest.Server) *time.Timer {
	return time.AfterFunc(o.from, func() { fake.Inject(o.fault) })
}

func (o *outage) end() time.Duration { return o.from + o.fault.For }

func (o *outage) covers(at time.Duration) bool { return at >= o.from && at < o.end() }

var (
	callsLost  = plain("%.4g lost", func(_ workload, r result) float64 { return float64(r.lost) })
	sentIntoIt = plain("%.4g sent", func(_ workload, r result) float64 { return float64(r.intoOutage) })
	// resumption is 0 for a job that had failed all its calls by then.
	resumption = plain("%.1f s", func(w workload, r result) float64 {
		for _, d := range r.done {
			if d.at >= w.outage.end() {
				return (d.at - w.outage.end()).Seconds()
			}
		}
		return 0
	})
)

func outages() []scenario {
	const length, from = 90 * time.Second, 55 * time.Second
	row := func(name string, workers int, o outage, lost, sent float64) scenario {
		w := job(name, 3000, 1, workers)
		w.outage = &o
		if strings.HasPrefix(name, http.MethodPost) {
			w.method = http.MethodPost
		}
		return scenario{workload: w, targets: []target{{callsLost, lost}, {sentIntoIt, sent}, {resumption, 31}, {throttledCount, 0}}}
	}
	hang := linkharbortest.Outage(length, 503)
	hang.Hang = true
	return []scenario{
		row("GET, an HTML 503", 16, outage{from, linkharbortest.Outage(length, 503)}, 0, 80),
		row("GET, connection refused", 16, outage{from, linkharbortest.Outage(length, 0)}, 0, 80),
		row("GET, 2,000 workers, an HTML 503", 2000, outage{from, linkharbortest.Outage(length, 503)}, 0, 80),
		row("POST, an HTML 502", 16, outage{from, linkharbortest.Outage(length, 502)}, 40, 80),
		row("GET, down from the start", 16, outage{0, linkharbortest.Outage(length, 503)}, 0, 40),
		row("GET, requests hang", 16, outage{from, hang}, 0, 80),
		row("POST, at full speed", 16, outage{44 * time.Second, linkharbortest.Outage(length, 502)}, 40, 80),
		row("POST, a 503 with Retry-After", 16, outage{from, linkharbortest.Maintenance(length)}, 40, 40),
	}
}

// behindBreaker is go-retryablehttp behind sony/gobreaker, both with their defaults.
func behindBreaker() contender {
	return contender{name: "+ gobreaker", clients: func(w *world) func() call {
		newClient := peers()[0].clients(w)
		return func() call {
			do, breaker := newClient(), gobreaker.NewCircuitBreaker[struct{}](gobreaker.Settings{})
			return func(ctx context.Context, m manner) error {
				_, err := breaker.Execute(func() (struct{}, error) { return struct{}{}, do(ctx, m) })
				return err
			}
		}
	}}
}

// isBreakerRefusal reports whether the breaker failed a call without sending it.
func isBreakerRefusal(err error) bool {
	return errors.Is(err, gobreaker.ErrOpenState) || errors.Is(err, gobreaker.ErrTooManyRequests)
}
