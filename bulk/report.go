package bulk

import "fmt"

// Report says what became of each item of a job. Every item is in exactly one of Done,
// Failed, Unknown and NotStarted, and the lists keep the order of the items.
type Report[T any] struct {
	// Done counts the items that succeeded, in this run or in an earlier one on the same
	// [Journal].
	Done int

	// Failed lists the items that got an error that waiting would not cure. Their earlier
	// writes may have landed, and only a [Journal] keeps another job from repeating those.
	Failed []Failure[T]

	// Unknown lists the items with a write that may or may not have landed, those that
	// stopped with only some of their writes made, and those whose function panicked. Find
	// out what happened before you run one of them again.
	Unknown []Failure[T]

	// NotStarted lists the items that the job did not reach, or that were still waiting
	// when it stopped. With a Journal, some of their steps may have succeeded.
	NotStarted []T

	// Skipped is how many of the Done items were not run, because the Journal had them as
	// done or [Settle] declared them Landed and they had nothing left to do.
	Skipped int
}

// Failure is an item that is Failed or Unknown in a [Report].
type Failure[T any] struct {
	// Item is the item, as it was given to [Run].
	Item T
	// Err is the error that made it Failed or Unknown.
	Err error
}

// String returns the four counts on one line, and goes on to say how many items were skipped,
// if any were. For example:
//
//	4997 done, 2 failed, 1 unknown, 0 not started
//	50 done, 0 failed, 0 unknown, 0 not started (50 skipped as done in an earlier run)
func (r Report[T]) String() string {
	text := fmt.Sprintf(
		"%d done, %d failed, %d unknown, %d not started",
		r.Done, len(r.Failed), len(r.Unknown), len(r.NotStarted),
	)

	if r.Skipped > 0 {
		text += fmt.Sprintf(" (%d skipped as done in an earlier run)", r.Skipped)
	}
	return text
}
