package bulk

import "fmt"

// Report says how each item ended: in exactly one of its four fields. The lists keep
// the order of the items.
type Report[T any] struct {
	Done int
	// Failed items got an error that waiting would not cure. The write of an Unknown
	// item may have landed: check it before you run it again.
	Failed, Unknown []Failure[T]
	// NotStarted items were not reached, or were still waiting when the job stopped.
	NotStarted []T
}

// Failure is an item and its last error.
type Failure[T any] struct {
	Item T
	Err  error
}

// String gives the four counts, on one line.
func (r Report[T]) String() string {
	return fmt.Sprintf("%d done, %d failed, %d unknown, %d not started", r.Done, len(r.Failed), len(r.Unknown), len(r.NotStarted))
}
