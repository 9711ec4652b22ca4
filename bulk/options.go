package bulk

import (
	"context"
	"errors"
	"strings"
	"time"
)

const (
	defaultWorkers      = 16
	defaultLongestPause = time.Hour
	defaultGrace        = 5 * time.Second
)

// Option configures a job. If an option is given twice, the later one counts. If one is
// invalid, or is the zero Option, [Run] returns an error that says so and runs no item.
type Option struct {
	apply func(*settings) error
}

// settings is what the options of one job add up to.
type settings struct {
	workers      int
	longestPause time.Duration
	grace        time.Duration
	repeatable   bool
	allowEdits   bool
	maxFailures  int          // 0 for no limit
	progress     func(Status) // nil if nobody wants to know
	journalPath  string       // empty for a job without a journal

	// These two functions take the caller's type of item, which an Option does not know.
	// Run makes sure that they fit its items.
	identify any // nil, or the func(T) string from ID
	settle   any // nil, or the func(context.Context, T) Finding from Settle

	// wrapDisk is nil except in tests, which put a disk that fails or loses power under the
	// journal.
	wrapDisk func(disk) disk
}

// newSettings applies opts to the defaults. It stops at the first invalid one.
func newSettings(opts []Option) (settings, error) {
	s := settings{
		workers:      defaultWorkers,
		longestPause: defaultLongestPause,
		grace:        defaultGrace,
	}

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

// Workers sets how many items run at once. The default is 16, which is as many requests as a client has in
// flight by default.
//
// With 1, the items run one at a time, in the order of the list. The one exception is an item that a crash
// cut off before the job's first [Step], which may run last when the job is resumed.
//
// With more workers, the items run in any order. After an item has ended with a 5xx, a lost reply or a 403,
// its worker takes the next item from elsewhere in the list, since bad items tend to be neighbours.
//
// [Run] returns an error if n is less than 1.
func Workers(n int) Option {
	return Option{apply: func(s *settings) error {
		if n < 1 {
			return errors.New("bulk: Workers needs a count above 0")
		}
		s.workers = n
		return nil
	}}
}

// LongestPause sets how long the job may wait for an outage, a 429 or a spent quota to
// end, while no item gets through. The job stops as soon as it sees that it would have to
// wait longer. The default is an hour. Raise it to wait for the next day's quota.
//
// [Run] returns an error if d is negative.
func LongestPause(d time.Duration) Option {
	return Option{apply: func(s *settings) error {
		if d < 0 {
			return errors.New("bulk: LongestPause takes no negative time")
		}
		s.longestPause = d
		return nil
	}}
}

// Grace sets how long the requests that have already left get to finish when the job
// stops. A write that is cut off after that time leaves its item Unknown. The default is
// 5 seconds.
//
// [Run] returns an error if d is negative.
func Grace(d time.Duration) Option {
	return Option{apply: func(s *settings) error {
		if d < 0 {
			return errors.New("bulk: Grace takes no negative time")
		}
		s.grace = d
		return nil
	}}
}

// StopAfterFailures stops the job once n items in a row have failed, so that a mistake in all of them does
// not cost a request for each. By default, a job goes on however many items fail.
//
// Items are in a row if they are next to each other in the list. Items that got a 5xx or a 403 are also in a
// row if they were started one after the other.
//
// An item that ends Unknown counts as a failure too, unless a gateway or an outage is to blame. So with a
// small n, an endpoint that answers with the service's own 500 for a few seconds can stop the job.
//
// Items that are running when the job stops still finish, unless their endpoint is down.
//
// [Run] returns an error if n is less than 1.
func StopAfterFailures(n int) Option {
	return Option{apply: func(s *settings) error {
		if n < 1 {
			return errors.New("bulk: StopAfterFailures needs a count above 0")
		}
		s.maxFailures = n
		return nil
	}}
}

// Repeatable says that running an item twice does no harm, as when its function checks for its own earlier
// writes. By default, an item is not run again if that could repeat a POST or PATCH that has landed, or may
// have.
//
// With Repeatable, an item whose write may have landed is run again at once, up to two more times. Runs that
// follow a pause of the job do not count toward those two. The items that a [Journal] has as Unknown are run
// again too. An item whose error is [linkharbor.ErrDecode] is not repeated in the same run, since its call
// did succeed.
//
// A [Step] that has succeeded is still skipped. Nor is a step repeated if its [Lookup] has left it in doubt,
// or if [Settle] has declared it [Landed].
func Repeatable() Option {
	return Option{apply: func(s *settings) error {
		s.repeatable = true
		return nil
	}}
}

// Progress calls fn with the job's [Status] four times a second, and once more when the
// job has ended. fn runs on the goroutine that called [Run]. [Printer] returns a function
// that suits most programs. By default, a job reports no progress.
//
// Run returns an error if fn is nil.
func Progress(fn func(Status)) Option {
	return Option{apply: func(s *settings) error {
		if fn == nil {
			return errors.New("bulk: Progress needs a function")
		}
		s.progress = fn
		return nil
	}}
}

// Journal keeps the job's state in the file at path, so that the job can be run again
// after any kind of stop. The file is made if it does not exist. By default, a job keeps
// no state.
//
// A later run counts the items that are done without running them. It runs the Failed and Unknown ones again,
// unless that could repeat a POST or PATCH. An item that was under way at a crash is Unknown, but in a job
// that uses [Step] or [Map] it goes on if no write is in doubt. [Settle] lets you decide about the Unknown
// items.
//
// The journal recognises an item by its JSON, or by its [ID].
//
// The file holds a hash of each item, the names and values of steps, the values of Map and a fingerprint of
// the API key's id. It holds no other content of an item, a request or a reply. Only you can read it, unless
// it has another owner or is on Windows.
//
// A journal belongs to one job and one API key. Another job that had some of the same items would take them
// to be done already. To learn the key, the job calls the function given to [linkharbor.WithCredentials] at
// its start and at its end. If the key is rotated while the job runs, the journal accepts both keys
// afterwards.
//
// [Run] returns an error, and runs no item, if path is empty or cannot be opened, if a
// running job has the file, if the file is damaged or is no journal, if it holds work but has
// no item of this job, or in the cases that [AllowEdits] names.
func Journal(path string) Option {
	path = strings.TrimSpace(path)

	return Option{apply: func(s *settings) error {
		if path == "" {
			return errors.New("bulk: Journal needs a path")
		}
		s.journalPath = path
		return nil
	}}
}

// AllowEdits lets a job go on with a [Journal] that it would otherwise refuse, for one of these reasons:
//
//   - The journal holds work that was done with another API key. With AllowEdits, that work counts as
//     done, and the journal belongs to the new key. That is right for a key that was rotated, and wrong
//     for another workspace or after a rehearsal.
//   - The job has no [ID] and is not [Repeatable], items that have written are gone from the list, and
//     new ones have come. With AllowEdits, the new items are run from their first write, even if they
//     are edits of the old ones.
//
// AllowEdits lets both pass at once. A job that has an ID, and no item in common with its journal, is still
// refused.
//
// The journal keeps the decision, so give the option for one run only.
func AllowEdits() Option {
	return Option{apply: func(s *settings) error {
		s.allowEdits = true
		return nil
	}}
}

// ID tells a [Journal] what identifies an item, such as a row's id. Give it from a job's first run on, since
// it changes how the journal knows every item.
//
// By default an item is identified by its JSON, and equal items are each run. An item that has written then
// cannot be mended between runs: it would look like a new one, so the job would be refused.
//
// [Run] returns an error if id is nil or T is not the type of its items. With a Journal,
// it also returns one if two items have the same id.
func ID[T any](id func(T) string) Option {
	return Option{apply: func(s *settings) error {
		if id == nil {
			return errors.New("bulk: ID needs a function")
		}
		s.identify = id
		return nil
	}}
}

// Finding says what became of an Unknown item's write. The function that is given to
// [Settle] returns one.
type Finding int

const (
	// StillUnknown leaves the item Unknown. It is the zero Finding.
	StillUnknown Finding = iota
	// Landed says that the writes which the item's error names took effect. An item without steps
	// counts as done, and is not run.
	//
	// A [Step] that was in doubt never runs again. If its value is a struct{} and it has no steps inside it,
	// it counts as finished, and the item goes on.
	//
	// After any other step the item cannot go on, since it lacks the step's value. It counts as done if the
	// journal shows that this step is the last: another item has ended with it, and no item has begun a step
	// or a write after it or inside it. Otherwise the item stays Unknown until that step has a [Lookup].
	//
	// An item with steps that is in doubt outside them stays Unknown.
	Landed
	// NotLanded says that none of the writes which the item's error names had an effect. The item
	// is run again, and with it all its writes but those in steps that have succeeded or were
	// declared Landed before.
	NotLanded
)

// Settle lets you say what became of the items that the [Journal] has as Unknown. Before
// any item runs, [Run] calls find for each of them in turn, and records the answer in the
// journal. By default, such items stay Unknown.
//
// An item that is run again can end Unknown again, and find is then asked anew. So it must look each
// time, and not repeat an earlier answer. A write may land up to two minutes after the run that made it.
//
// Run returns an error if find is nil, if T is not the type of its items, or if the job
// has no Journal.
func Settle[T any](find func(context.Context, T) Finding) Option {
	return Option{apply: func(s *settings) error {
		if find == nil {
			return errors.New("bulk: Settle needs a function")
		}
		s.settle = find
		return nil
	}}
}
