package bulk

import (
	"cmp"
	"time"

	"github.com/linkharbor/linkharbor"
)

// meter measures a job's progress. It makes each Status from the counts of the job's items, the client's
// health and quota, and a forecast. Only the goroutine that called Run uses it.
type meter struct {
	client   *linkharbor.Client
	job      *runningJob
	began    time.Time
	forecast forecast
	pace     paceGauge
}

// newMeter must be called before the workers start.
func newMeter(c *linkharbor.Client, job *runningJob) *meter {
	m := &meter{client: c, job: job, began: time.Now()}

	// The forecast measures the pace from its first sample. Taking that now keeps the
	// items that the journal has as done from counting as this run's work.
	m.takeSample()

	return m
}

// report calls show at each tick until wait returns, and then once more with the final
// status. show runs on the caller's goroutine.
func (m *meter) report(wait func(), show func(Status)) {
	ended := make(chan struct{})
	go func() {
		wait()
		close(ended)
	}()

	ticks := time.NewTicker(tick)
	defer ticks.Stop()

	for {
		select {
		case <-ticks.C:
			show(m.takeSample())
		case <-ended:
			show(m.finalStatus())
			return
		}
	}
}

// takeSample adds the job's present progress to the forecast, and returns it as a Status.
func (m *meter) takeSample() Status {
	now := time.Now()
	status := m.countsAt(now)
	m.pace.measure(m.job.counter.present(), &status)

	health := m.client.Health()
	status.InFlight = health.InFlight

	// While the whole job is paused it makes no calls, so the client does not know why.
	pause := m.job.stall.currentPause()
	status.Pause = pause.left()
	if status.Pause > 0 {
		status.Waiting = pause.cause
		status.LastFailure = pause.err
	} else {
		status.Waiting = cmp.Or(waitCauseOf(health), m.waitForLookup())
		status.LastFailure = health.Err
	}

	// Before the first reply the snapshot is empty, which the forecast allows for.
	quota, _ := m.client.Quota()
	ended := status.Done + status.Failed + status.Unknown
	m.forecast.add(now, ended, quota)

	// The pace so far says nothing of when these waits end.
	isHeldUp := status.Pause == 0 && (status.Waiting == linkharbor.WaitOutage || status.Waiting == waitLookup)
	if !isHeldUp {
		status.Left = m.forecast.timeLeft(status.Total-ended, status.Pause, quota)
	}

	return status
}

// waitCauseOf returns what holds the job's calls back, if anything. The short waits of single calls are
// left out.
func waitCauseOf(health linkharbor.Health) linkharbor.WaitCause {
	switch health.WaitingFor {
	case linkharbor.WaitBackoff, linkharbor.WaitToken, linkharbor.WaitProbe, linkharbor.WaitInFlight:
		return ""
	default:
		return health.WaitingFor
	}
}

// waitForLookup returns waitLookup if a step is waiting before it can trust its Lookup.
func (m *meter) waitForLookup() linkharbor.WaitCause {
	if m.job.lookupsWaiting.Load() > 0 {
		return waitLookup
	}
	return ""
}

func (m *meter) finalStatus() Status {
	status := m.countsAt(time.Now())
	status.Final = true
	return status
}

// countsAt returns a Status that has only the counts, Elapsed and the commonest failure.
func (m *meter) countsAt(now time.Time) Status {
	counts := m.job.states.tally()
	failures, failure := m.job.counter.commonestFailure()

	return Status{
		Total:   counts[done] + counts[failed] + counts[unknown] + counts[notStarted],
		Done:    counts[done],
		Failed:  counts[failed],
		Unknown: counts[unknown],
		Elapsed: now.Sub(m.began),

		CommonFailure:  failure,
		CommonFailures: failures,
	}
}
