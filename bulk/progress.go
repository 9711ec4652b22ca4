package bulk

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/linkharbor/linkharbor"
)

// Status is a job's progress.
type Status struct {
	Total, Done, Failed, Unknown int
	Elapsed                      time.Duration
	// Left is an estimate, or 0 if there is none yet. It goes by what the last minute's
	// budget allowed, so it is rough in the job's first minute.
	Left time.Duration
	// Waiting says why nothing is being sent now, and is empty if something is.
	Waiting linkharbor.WaitCause
	// Pause is what is left of a pause of the whole job.
	Pause time.Duration
	Final bool // the job has ended
}

// String gives the status on one line.
func (s Status) String() string {
	line := fmt.Sprintf("%d/%d done", s.Done, s.Total)
	add := func(shown bool, text string) {
		if shown {
			line += ", " + text
		}
	}
	add(s.Failed > 0, fmt.Sprint(s.Failed, " failed"))
	add(s.Unknown > 0, fmt.Sprint(s.Unknown, " unknown"))
	add(s.Final, fmt.Sprint("took ", s.Elapsed.Round(time.Second/10)))
	add(s.Left > 0, fmt.Sprint(max(s.Left.Round(time.Second), time.Second), " left"))
	add(s.Waiting != "", describeWait(s.Waiting))
	add(s.Pause >= time.Second, fmt.Sprint("next try in ", s.Pause.Round(time.Second)))
	return line
}

func describeWait(cause linkharbor.WaitCause) string {
	return cmp.Or(map[linkharbor.WaitCause]string{
		linkharbor.WaitOutage:       "the service is down",
		linkharbor.WaitRateLimited:  "rate limited",
		linkharbor.WaitBudgetEmpty:  "waiting for the next minute",
		linkharbor.WaitBrake:        "little budget left this minute",
		linkharbor.WaitOtherUsers:   "leaving room for other programs",
		linkharbor.WaitSharedBudget: "waiting for a turn in the fleet",
		linkharbor.WaitDailyBrake:   "short of daily quota",
	}[cause], string(cause))
}

// Printer returns a function for [Progress], for one job. It redraws one line if w is a
// terminal, and else writes a plain line every ten seconds and at the end.
func Printer(w io.Writer) func(Status) {
	const logEvery = 10 * time.Second
	terminal, next := isTerminal(w), logEvery
	return func(s Status) {
		var text string
		switch {
		case terminal && s.Final:
			text = fmt.Sprintf("\r%v\x1b[K\n", s)
		case terminal: // with wrapping off, so that a narrow window keeps to one line
			text = fmt.Sprintf("\r\x1b[?7l%v\x1b[K\x1b[?7h", s)
		case s.Final || s.Elapsed >= next:
			text, next = fmt.Sprintln(s), s.Elapsed+logEvery
		default:
			return
		}
		_, _ = io.WriteString(w, text) // a closed output must not stop the job
	}
}

func isTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	if !ok {
		return false
	}
	info, err := file.Stat()
	return err == nil && info.Mode()&os.ModeCharDevice != 0
}

// meter turns a ledger into statuses.
type meter struct {
	client   *linkharbor.Client
	ledger   *ledger
	began    time.Time
	forecast forecast
}

func newMeter(c *linkharbor.Client, l *ledger) *meter {
	m := &meter{client: c, ledger: l, began: time.Now()}
	m.status(false) // what the journal had is not this run's pace
	return m
}

// report calls show until wait returns.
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
			show(m.status(false))
		case <-ended:
			show(m.status(true))
			return
		}
	}
}

func (m *meter) status(final bool) Status {
	now, counts := time.Now(), m.ledger.tally()
	ended := counts[done] + counts[failed] + counts[unknown]
	s := Status{Total: ended + counts[notStarted], Done: counts[done], Failed: counts[failed], Unknown: counts[unknown], Elapsed: now.Sub(m.began), Final: final}
	if final {
		return s
	}
	if s.Pause, s.Waiting = m.ledger.pause(); s.Pause == 0 {
		s.Waiting = m.client.Waiting()
	}
	quota, _ := m.client.Quota()
	m.forecast.add(now, ended, quota)
	s.Left = m.forecast.timeLeft(counts[notStarted], s.Pause, quota)
	return s
}
