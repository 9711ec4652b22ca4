package bulk

import (
	"errors"
	"fmt"
	"regexp"

	"github.com/linkharbor/linkharbor"
	"github.com/linkharbor/linkharbor/internal/outcome"
)

// maxFailureKinds bounds the memory of a failureTally. Further kinds are not counted.
const maxFailureKinds = 1000

// failureTally finds the commonest failure of a run. It is not safe for concurrent use, and the zero
// value is empty.
type failureTally struct {
	counts map[string]int

	// commonest is the latest error of the kind that has come most often, which is count times.
	commonest error
	count     int
}

func (t *failureTally) add(err error) {
	if t.counts == nil {
		t.counts = map[string]int{}
	}

	kind := kindOf(err)
	if t.counts[kind] == 0 && len(t.counts) >= maxFailureKinds {
		return
	}

	t.counts[kind]++
	if t.counts[kind] >= t.count {
		t.commonest = err
		t.count = t.counts[kind]
	}
}

// particulars matches what differs from row to row in an error's text: quotes, and words with digits.
var particulars = regexp.MustCompile(`"[^"]*"|\S*\d\S*`)

// kindOf returns a text that is the same for errors that an operator would call the same.
func kindOf(err error) string {
	var answer *linkharbor.APIError
	if errors.As(err, &answer) {
		return fmt.Sprint("answer ", answer.StatusCode, " ", answer.Code)
	}
	if callOutcome, isFromCall := outcome.Of(err); isFromCall {
		return fmt.Sprint("reason ", callOutcome.Class)
	}
	return particulars.ReplaceAllString(describeFailure(err), "")
}
