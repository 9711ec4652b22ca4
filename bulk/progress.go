package bulk

import (
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/linkharbor/linkharbor"
	"github.com/linkharbor/linkharbor/internal/wire"
)

// waitLookup is the only cause of a wait that comes from the job, and not from the client.
const waitLookup linkharbor.WaitCause = "lookup"

// Status is a job's progress at one moment. See [Progress]. Its counts include the items
// that a [Journal] has from earlier runs.
type Status struct {
	// Total is how many items the job has.
	Total int
	// Done is how many items have succeeded.
	Done int
	// Failed is how many items got an error that waiting would not cure.
	Failed int
	// Unknown is how many items have a write that may or may not have landed.
	Unknown int

	// Elapsed is the time since this run of the job began.
	Elapsed time.Duration
	// Left is an estimate of the time until the job ends, or 0 if there is none. It assumes
	// that each minute will go as the last one did, so it is rough in the first minute.
	Left time.Duration

	// PerMinute is the rate at which items have ended over the last minute, and ItemTime is how long one
	// took on average, with its waits. Both are 0 if none has ended in that time.
	PerMinute float64
	ItemTime  time.Duration
	// Quiet is for how long no item has ended, and InFlight is how many requests the client has under way.
	Quiet    time.Duration
	InFlight int

	// CommonFailure is an error of the kind that has ended the most items in this run, or nil.
	// CommonFailures is how many that is.
	CommonFailure  error
	CommonFailures int

	// Waiting says what holds the job's calls back. It is empty if nothing does. Besides
	// the client's causes it can be "lookup", while a [Lookup] waits for a write that may land late.
	Waiting linkharbor.WaitCause
	// Pause is how much longer the whole job is paused, or 0 if it is not.
	Pause time.Duration
	// LastFailure is the error that paused the job, or else what [linkharbor.Client.Health]
	// says is wrong. It is nil while items get through, or only wait their turn for budget.
	LastFailure error

	// Final is true in the last Status, when the job has ended. It has only the counts, Elapsed and
	// the commonest failure.
	Final bool
}

// String returns the status on one line, without the parts that are zero. For example:
//
//	412/700 done, 600 a minute, 1.6s each, 48s left, little budget left this minute
func (s Status) String() string {
	parts := []string{fmt.Sprintf("%d/%d done", s.Done, s.Total)}

	if s.Failed > 0 {
		parts = append(parts, fmt.Sprintf("%d failed", s.Failed))
	}
	if s.Unknown > 0 {
		parts = append(parts, fmt.Sprintf("%d unknown", s.Unknown))
	}

	if s.Final {
		parts = append(parts, fmt.Sprintf("took %v", s.Elapsed.Round(time.Second/10)))
	}
	parts = append(parts, s.describePace()...)
	if s.Left > 0 {
		// A job that is still running should not show "0s left".
		left := max(s.Left.Round(time.Second), time.Second)
		parts = append(parts, fmt.Sprintf("%v left", left))
	}

	if s.Waiting != "" {
		parts = append(parts, describeWait(s.Waiting))
	}
	if s.Pause >= time.Second {
		parts = append(parts, fmt.Sprintf("next try in %v", s.Pause.Round(time.Second)))
	}
	if s.LastFailure != nil {
		parts = append(parts, "last failure: "+describeFailure(s.LastFailure))
	}
	if s.CommonFailure != nil {
		parts = append(parts, fmt.Sprintf("commonest failure (%d): %s", s.CommonFailures, describeFailure(s.CommonFailure)))
	}

	return strings.Join(parts, ", ")
}

// describePace says how fast items end, or else for how long none has.
func (s Status) describePace() []string {
	const noticeableQuiet = 10 * time.Second

	// Slow items end far apart, which does not mean that the job is stuck.
	isQuiet := s.Quiet >= max(noticeableQuiet, 2*s.ItemTime)
	if !isQuiet && s.PerMinute == 0 {
		return nil
	}
	if !isQuiet {
		return []string{fmt.Sprintf("%.0f a minute", s.PerMinute), fmt.Sprintf("%.1fs each", s.ItemTime.Seconds())}
	}

	quiet := fmt.Sprintf("nothing has finished for %v", s.Quiet.Round(time.Second))
	switch {
	case s.Waiting != "":
		return []string{quiet}
	case s.InFlight > 0:
		return []string{quiet, "waiting for replies"}
	default:
		return []string{quiet, "no request under way"}
	}
}

// describeFailure makes an error fit into the progress line. Its text may have several lines.
func describeFailure(err error) string {
	const maxLength = 160

	text := strings.ReplaceAll(err.Error(), "linkharbor: ", "")
	text = strings.Join(strings.Fields(text), " ")
	return wire.Printable(text, maxLength)
}

// describeWait puts the cause of a wait into words for someone who watches the job.
func describeWait(cause linkharbor.WaitCause) string {
	switch cause {
	case linkharbor.WaitOutage:
		return "the service is down"
	case linkharbor.WaitRateLimited:
		return "rate limited"
	case linkharbor.WaitBudgetEmpty:
		return "waiting for the next minute"
	case linkharbor.WaitBrake:
		return "little budget left this minute"
	case linkharbor.WaitOtherUsers:
		return "leaving room for other programs"
	case linkharbor.WaitSharedBudget:
		return "waiting for a turn in the fleet"
	case linkharbor.WaitDailyBrake:
		return "short of daily quota"
	case linkharbor.WaitBackoff:
		return "waiting to try again"
	case waitLookup:
		return "waiting to see whether a write lands late"
	default:
		return string(cause)
	}
}

// Printer returns a function for [Progress] that writes the job's [Status] to w. If w is a
// terminal, it keeps redrawing one line. Otherwise it writes a plain line every ten
// seconds, and one at the end. It ignores errors from w.
//
// The function remembers when it last wrote, so each job needs a Printer of its own.
func Printer(w io.Writer) func(Status) {
	if isTerminal(w) {
		return terminalPrinter(w)
	}
	return logPrinter(w)
}

// Control sequences for a terminal.
const (
	toLineStart    = "\r"
	clearToLineEnd = "\x1b[K"
	wrappingOff    = "\x1b[?7l"
	wrappingOn     = "\x1b[?7h"
)

func terminalPrinter(w io.Writer) func(Status) {
	return func(s Status) {
		line := s.String() + clearToLineEnd
		if s.Final {
			writeProgress(w, toLineStart+line+"\n")
			return
		}

		// In a narrow window the line would wrap, and only its last row would be redrawn.
		writeProgress(w, toLineStart+wrappingOff+line+wrappingOn)
	}
}

func logPrinter(w io.Writer) func(Status) {
	const interval = 10 * time.Second
	nextLineAt := interval

	return func(s Status) {
		isDue := s.Final || s.Elapsed >= nextLineAt
		if !isDue {
			return
		}

		nextLineAt = s.Elapsed + interval
		writeProgress(w, s.String()+"\n")
	}
}

// writeProgress drops the error, because a closed output must not stop the job.
func writeProgress(w io.Writer, text string) {
	_, _ = io.WriteString(w, text)
}

// isTerminal takes any character device for a terminal. An exact answer would need code
// for each platform.
func isTerminal(w io.Writer) bool {
	file, isFile := w.(*os.File)
	if !isFile {
		return false
	}

	info, err := file.Stat()
	if err != nil {
		return false
	}
	return info.Mode()&os.ModeCharDevice != 0
}
