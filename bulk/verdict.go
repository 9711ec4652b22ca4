package bulk

import (
	"context"
	"errors"
	"net"
	"time"

	"github.com/linkharbor/linkharbor"
)

// blindPause is the pause after an error that names no time.
const blindPause = 5 * time.Second

// ending is where an item stands.
type ending uint8

const (
	notStarted ending = iota
	done
	failed
	unknown
	endingCount
)

// verdict is what one run of an item means for the item, and for the job.
type verdict struct {
	ending ending
	stop   bool                 // no other item would fare better
	pause  linkharbor.WaitCause // why the item is worth running again, if it is
}

// judge is pure. stopping says that the job's context has ended.
func judge(err error, stopping bool) (v verdict) {
	is := func(target error) bool { return errors.Is(err, target) }
	var answer *linkharbor.APIError
	switch {
	case err == nil:
		return verdict{ending: done}
	case is(linkharbor.ErrUnauthorized), is(linkharbor.ErrKeyLocked), is(linkharbor.ErrInsufficientScope), is(linkharbor.ErrFeatureNotAvailable):
		if v.stop = true; !is(linkharbor.ErrNotSent) {
			v.ending = failed
		}
	case stopping && (is(context.Canceled) || is(context.DeadlineExceeded)):
	case is(linkharbor.ErrUnavailable):
		v.pause = linkharbor.WaitOutage
	case is(linkharbor.ErrQuotaExhausted):
		v.pause = linkharbor.WaitDailyBrake
	case is(linkharbor.ErrRateLimited):
		v.pause = linkharbor.WaitRateLimited
	case is(linkharbor.ErrNotSent) && (errors.As(err, new(net.Error)) || errors.As(err, &answer)):
		v.pause = linkharbor.WaitOutage // too few calls have failed yet for the client to call it one
	default:
		v.ending = failed
	}
	if is(linkharbor.ErrOutcomeUnknown) || is(errPanicked) {
		v.ending, v.stop = unknown, v.stop || is(errPanicked)
	}
	return v
}

var errPanicked = errors.New("bulk: do did not return")
