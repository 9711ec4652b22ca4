package bench

import (
	"flag"
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"
)

var variants = flag.Bool("variants", false, "run variants of the outages, the faults in a job, the bad rows and the overloads")

// variant changes one thing about a scenario.
type variant struct {
	name string
	// change reports false if the scenario has no such thing.
	change func(*workload) bool
}

// TestVariants holds each variant to the targets of the row that it comes from. Those were
// set for the row itself, so a miss is something to read, and not always a fault.
func TestVariants(t *testing.T) {
	if !*variants {
		t.Skip("it takes minutes; ask for it with -variants")
	}

	runVariants(t, slices.Concat(outages(), faultsInAJob()), faultVariants())
	runVariants(t, badRows(), badRowVariants())
	runVariants(t, overloads(), overloadVariants())
}

func runVariants(t *testing.T, rows []scenario, changes []variant) {
	for _, row := range rows {
		for _, v := range changes {
			s := row
			s.runs = 1
			s.workload = row.copied()
			if !v.change(&s.workload) {
				continue
			}

			t.Run(row.name+"/"+v.name, func(t *testing.T) {
				t.Parallel()
				checkTargets(t, s)
			})
		}
	}
}

// copied returns a workload whose outage and job can be changed without changing w's.
func (w workload) copied() workload {
	if w.outage != nil {
		w.outage = new(*w.outage)
	}
	if w.rows != nil {
		w.rows = new(*w.rows)
	}
	return w
}

func faultVariants() []variant {
	return []variant{
		withMethod(http.MethodPost, http.MethodPatch),
		withMethod(http.MethodGet, http.MethodPut),
		withMethod(http.MethodGet, http.MethodDelete),
		withStatus(http.StatusInternalServerError),
		withStatus(http.StatusBadGateway),
		withStatus(http.StatusGatewayTimeout),
		withWorkers(1),
		withWorkers(4),
		withWorkers(64),
		{"hangs", makeHang},
		{"refused", refuseConnections},
		{"word ids", useWordIDs},
		{"at the start", moveToStart},
		{"at the end", moveToEnd},
	}
}

func badRowVariants() []variant {
	return append(faultVariants(),
		withMethod(http.MethodPut, http.MethodGet),
		withMethod(http.MethodPut, http.MethodDelete),
		withMethod(http.MethodPost, http.MethodPut),
		withStatus(http.StatusServiceUnavailable),
		variant{"steps", useSteps},
	)
}

func overloadVariants() []variant {
	return []variant{
		withRoundTrip(20 * time.Millisecond),
		withRoundTrip(250 * time.Millisecond),
		withDeadline(500 * time.Millisecond),
		withDeadline(2 * time.Second),
		withDeadline(30 * time.Second),
	}
}

func withRoundTrip(roundTrip time.Duration) variant {
	return variant{fmt.Sprint("round trip ", roundTrip), func(w *workload) bool {
		w.roundTrip = roundTrip
		return w.demand.perMinute > 0
	}}
}

func withDeadline(deadline time.Duration) variant {
	return variant{fmt.Sprint("deadline ", deadline), func(w *workload) bool {
		w.demand.deadline = deadline
		return w.demand.perMinute > 0
	}}
}

func useSteps(w *workload) bool {
	w.rows.inSteps = true
	return true
}

func withMethod(from, to string) variant {
	return variant{to, func(w *workload) bool {
		if w.rows != nil {
			applies := w.rows.method == from
			w.rows.method = to
			return applies
		}

		applies := w.endpoint().method == from
		w.method = to
		return applies
	}}
}

func withStatus(status int) variant {
	return variant{fmt.Sprint(status), func(w *workload) bool {
		if w.outage == nil {
			isServerError := w.rows.badReply.status >= http.StatusInternalServerError
			applies := isServerError && w.rows.badReply.status != status
			w.rows.badReply.status = status
			return applies
		}

		applies := w.outage.isGatewayPage() && w.outage.fault.Status != status
		w.outage.fault.Status = status
		return applies
	}}
}

func withWorkers(workers int) variant {
	return variant{fmt.Sprint(workers, " workers"), func(w *workload) bool {
		applies := w.workers != workers
		w.workers = workers
		return applies
	}}
}

func (o *outage) isGatewayPage() bool {
	return !o.fault.Hang && !o.fault.Refuse && !o.fault.Countdown
}

func makeHang(w *workload) bool {
	if w.outage == nil || !w.outage.isGatewayPage() {
		return false
	}

	w.outage.fault.Hang = true
	return true
}

func refuseConnections(w *workload) bool {
	if w.outage == nil || !w.outage.isGatewayPage() {
		return false
	}

	w.outage.fault.Status = 0
	w.outage.fault.Refuse = true
	return true
}

func useWordIDs(w *workload) bool {
	if w.rows == nil {
		return false
	}

	w.rows.id = wordID
	return true
}

func moveToStart(w *workload) bool {
	if w.outage == nil {
		first := 0
		for !w.rows.isBad(first) {
			first++
		}
		return shiftBadItems(w, -first)
	}

	applies := w.outage.from > 0
	w.outage.from = 0
	return applies
}

func moveToEnd(w *workload) bool {
	if w.outage == nil {
		lastBad := w.calls - 1
		for !w.rows.isBad(lastBad) {
			lastBad--
		}
		return shiftBadItems(w, w.calls-1-lastBad)
	}

	// The job's last minute has just begun.
	fullMinutes := (w.calls - 1) / w.limit
	w.outage.from = time.Duration(fullMinutes)*time.Minute - w.start + time.Second/2
	return true
}

func shiftBadItems(w *workload, by int) bool {
	bad := w.rows.bad
	w.rows.bad = func(item int) bool { return bad(item - by) }
	return by != 0
}
