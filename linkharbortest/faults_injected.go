package linkharbortest

// This file keeps track of the faults that a test has injected: which one applies to a
// request, what it answers, and when it is over.

import (
	"encoding/json"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"time"
)

const (
	// noReply stands for the status of a request that gets no reply.
	noReply = 0

	// unlimited is a value of timesLeft for a fault that no number of requests uses up.
	unlimited = -1
)

// faultList holds the injected faults, in the order in which they were added.
type faultList struct {
	faults []*injectedFault
}

// injectedFault is a Fault, and how far it has got.
type injectedFault struct {
	Fault
	selector selector

	toLeaveAlone int       // how many more selected requests come before the fault begins
	timesLeft    int       // how many more requests it affects; negative for no limit
	ends         time.Time // zero if it has no For, or if that time has not begun to run
}

// add appends a fault to the list. It panics if the fault's Path is a malformed pattern.
func (l *faultList) add(fault Fault, now time.Time) {
	injected := &injectedFault{
		Fault:        fault,
		selector:     newSelector(fault.Method, fault.Path),
		toLeaveAlone: fault.After,
		timesLeft:    timesOf(fault),
	}

	beginsAtOnce := fault.After <= 0
	if beginsAtOnce {
		injected.startClock(now)
	}

	l.faults = append(l.faults, injected)
}

// timesOf returns the fault's Times, with the default filled in.
func timesOf(fault Fault) int {
	switch {
	case fault.Times != 0:
		return fault.Times
	case fault.For > 0:
		return unlimited
	default:
		return 1
	}
}

// take returns the first fault that applies to r, or nil. It counts r against that fault,
// and against the After of the faults before it. It also removes the faults that are over.
//
// The result is a copy, which the caller may read after it has released the Server's lock.
func (l *faultList) take(r *http.Request, now time.Time) *injectedFault {
	l.faults = slices.DeleteFunc(l.faults, func(fault *injectedFault) bool {
		return fault.isOver(now)
	})

	for _, fault := range l.faults {
		if !fault.selector.selects(r) {
			continue
		}
		if fault.toLeaveAlone > 0 {
			fault.toLeaveAlone--
			continue
		}

		if fault.timesLeft > 0 {
			fault.timesLeft--
		}
		fault.startClock(now)

		taken := *fault
		return &taken
	}
	return nil
}

// startClock sets the time at which the fault ends. It does nothing if the fault has no
// For, or if that time is already set.
func (f *injectedFault) startClock(now time.Time) {
	if f.For > 0 && f.ends.IsZero() {
		f.ends = now.Add(f.For)
	}
}

func (f *injectedFault) isOver(now time.Time) bool {
	usedUp := f.timesLeft == 0
	timeIsUp := !f.ends.IsZero() && !now.Before(f.ends)
	return usedUp || timeIsUp
}

// letsRequestThrough reports whether the service handles the request in spite of the
// fault. A request whose connection was refused cannot have reached the service.
func (f *injectedFault) letsRequestThrough() bool {
	return f.AfterHandling && !f.Refuse
}

// replyInPlaceOf returns the fault's reply. handled holds the service's own reply, and is
// empty if the service did not get the request.
func (f *injectedFault) replyInPlaceOf(handled *httptest.ResponseRecorder) *httptest.ResponseRecorder {
	reply := httptest.NewRecorder()
	header := reply.Header()

	// The service's headers are kept, since they show the quota. Its Content-Type goes
	// with the body that is being replaced.
	maps.Copy(header, handled.Header())
	header.Del("Content-Type")
	if json.Valid([]byte(f.Body)) {
		header.Set("Content-Type", "application/json")
	}

	for name, values := range f.Header {
		header[http.CanonicalHeaderKey(name)] = slices.Clone(values)
	}
	if f.Countdown && f.For > 0 {
		secondsLeft := secondsRoundedUp(time.Until(f.ends))
		header.Set("Retry-After", strconv.Itoa(secondsLeft))
	}

	// The fields are set directly, because WriteHeader panics on a status of 0.
	reply.Body.WriteString(f.Body)
	reply.Code = f.Status
	if f.Hang || f.Refuse {
		reply.Code = noReply
	}
	return reply
}
