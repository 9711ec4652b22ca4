package bulk

import (
	"context"
	"errors"
	"strings"
	"time"
)

// Option configures a job. [Run] reports an invalid one, and runs nothing.
type Option struct {
	apply func(*settings) error
}

type settings struct {
	workers             int
	longestPause, grace time.Duration
	repeatable          bool
	progress            func(Status)
	journalPath         string
	// Functions of the caller's item type, which Run checks.
	identify, settle any
}

func newSettings(opts []Option) (settings, error) {
	s := settings{workers: 16, longestPause: time.Hour, grace: 5 * time.Second}
	for _, opt := range opts {
		if opt.apply == nil {
			return s, errors.New("bulk: a zero Option was given")
		}
		if err := opt.apply(&s); err != nil {
			return s, err
		}
	}
	return s, nil
}

func option(valid bool, problem string, set func(*settings)) Option {
	return Option{func(s *settings) error {
		if !valid {
			return errors.New("bulk: " + problem)
		}
		set(s)
		return nil
	}}
}

// Workers sets how many items run at once. The default is 16, as many as a client has
// in flight. With 1, they run in order.
func Workers(n int) Option {
	return option(n > 0, "Workers needs a count above 0", func(s *settings) { s.workers = n })
}

// LongestPause sets how long the job waits for an outage, a 429 or a spent quota to end,
// with no item getting through, before it stops. The default is an hour.
func LongestPause(d time.Duration) Option {
	return option(d >= 0, "LongestPause takes no negative time", func(s *settings) { s.longestPause = d })
}

// Grace sets how long requests that have left get to finish when the job stops. The
// default is 5 seconds.
func Grace(d time.Duration) Option {
	return option(d >= 0, "Grace takes no negative time", func(s *settings) { s.grace = d })
}

// Repeatable says that running an item twice does no harm. An item whose write may have
// landed is then run again, twice at most besides the repeats after a pause.
func Repeatable() Option {
	return option(true, "", func(s *settings) { s.repeatable = true })
}

// Progress calls fn four times a second and once at the end, on the goroutine that
// called [Run]. See [Printer].
func Progress(fn func(Status)) Option {
	return option(fn != nil, "Progress needs a function", func(s *settings) { s.progress = fn })
}

// Journal keeps the job's state in a file, so that it can be run again after any kind
// of stop. Items that are done are then counted without being run, failed ones are run
// again, and those that were under way at a crash are Unknown.
//
// A journal belongs to one job. Under another job, it would pass that job's equal
// items off as done.
func Journal(path string) Option {
	path = strings.TrimSpace(path)
	return option(path != "", "Journal needs a path", func(s *settings) { s.journalPath = path })
}

// ID tells a [Journal] what identifies an item, such as a row's id. Each item needs its
// own. Without it, that is the item's JSON, and equal items count apart.
func ID[T any](id func(T) string) Option {
	return option(id != nil, "ID needs a function", func(s *settings) { s.identify = id })
}

// Finding is what a check of an Unknown item found.
type Finding int

// The findings.
const (
	StillUnknown Finding = iota
	Landed               // count it as done
	NotLanded            // run it again
)

// Settle asks check about each item that the [Journal] has as Unknown, before any item
// runs, and records what it found.
func Settle[T any](check func(context.Context, T) Finding) Option {
	return option(check != nil, "Settle needs a function", func(s *settings) { s.settle = check })
}
