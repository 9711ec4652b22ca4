package bench

import (
	"net/http"
	"time"

	"github.com/linkharbor/linkharbor/linkharbortest"
)

const (
	jobItems = 2000

	// faultsBegin is two seconds into a new minute, when a job runs at full speed.
	faultsBegin = 45 * time.Second

	// firstBad is where a run of bad items begins.
	firstBad = 700

	// forGood is longer than any run.
	forGood = 2 * longestJob
)

// The paths that a fault can select.
const (
	everything     = "/{path...}"
	allButExchange = ""
)

// jobFault describes a job, what goes wrong in it, and the SDK's targets.
type jobFault struct {
	name    string
	method  string
	workers int

	// Each of these may be zero.
	outage *outage
	bad    func(item int) bool
	polled *brokenRoute

	minutes float64 // by when the job must have ended or stopped
	unknown float64 // how many good items may end unknown
}

func (f jobFault) scenario() scenario {
	w := job(f.name, jobItems, 1, f.workers)
	w.outage = f.outage
	w.rows = &rowJob{method: f.method, id: numberID, bad: f.bad, badReply: own500, polled: f.polled}

	targets := []target{{minutes, f.minutes}, {itemsLost, 0}}
	if !w.rows.isRepeatable() {
		targets = append(targets, target{goodItemsUnknown, f.unknown}, target{writesRepeated, 0})
	}
	targets = append(targets, target{throttledCount, 0})
	return scenario{workload: w, targets: targets}
}

// down has a gateway answer the requests for path with status, from faultsBegin on.
func down(path string, status int, length time.Duration) *outage {
	fault := linkharbortest.Outage(length, status)
	fault.Path = path
	return &outage{from: faultsBegin, fault: fault}
}

func jobFaults() []jobFault {
	const get, post = http.MethodGet, http.MethodPost
	return []jobFault{
		{name: "everything gives 503 for 5 min; GET, 1", method: get, workers: 1, outage: down(everything, 503, 5*time.Minute), minutes: 10},
		{name: "everything gives 502 for 20 min; POST, 1", method: post, workers: 1, outage: down(everything, 502, 20*time.Minute), minutes: 25, unknown: 10},
		{name: "everything gives 502 for 50 min; POST, 16", method: post, workers: 16, outage: down(everything, 502, 50*time.Minute), minutes: 55, unknown: 30},
		{name: "all but the exchange gives 502 for good; POST, 8", method: post, workers: 8, outage: down(allButExchange, 502, forGood), minutes: 70, unknown: 22},

		{name: "the route gives 502 for 10 min; GET, 16", method: get, workers: 16, outage: down(rowsRoute, 502, 10*time.Minute), minutes: 15},
		{name: "the route gives 502 for 90 s; POST, 16", method: post, workers: 16, outage: down(rowsRoute, 502, 90*time.Second), minutes: 6, unknown: 35},
		{name: "the route gives 502 for good; POST, 4", method: post, workers: 4, outage: down(rowsRoute, 502, forGood), minutes: 75, unknown: 90},

		{name: "1 item in 10 is bad; GET, 16", method: get, workers: 16, bad: everyNth(10), minutes: 7},
		{name: "600 in a row are bad; GET, 16", method: get, workers: 16, bad: inARow(firstBad, 600), minutes: 15},
		{name: "5 in a row are bad; GET, 1", method: get, workers: 1, bad: inARow(firstBad, 5), minutes: 6},
		{name: "40 in a row are bad; POST, 16", method: post, workers: 16, bad: inARow(firstBad, 40), minutes: 9},

		{
			name: "a polled route gives 502, and all is down for 20 s; POST, 16", method: post, workers: 16,
			outage:  down(everything, 502, 20*time.Second),
			polled:  &brokenRoute{path: "/v1/example/status", status: 502, pause: time.Second},
			minutes: 6, unknown: 25,
		},
		{
			name: "the polled page list gives 500, and all is down for 20 s; POST, 16", method: post, workers: 16,
			outage:  down(everything, 502, 20*time.Second),
			polled:  &brokenRoute{path: pageList.path, status: 500, pause: time.Second},
			minutes: 7, unknown: 25,
		},
	}
}

// faultsInAJob are jobs that meet an outage, a broken route or bad items.
func faultsInAJob() []scenario {
	var all []scenario
	for _, f := range jobFaults() {
		all = append(all, f.scenario())
	}
	return all
}

var (
	minutes        = plain("%.1f min", func(_ workload, r result) float64 { return r.elapsed.Minutes() })
	writesRepeated = plain("%.4g repeated", func(_ workload, r result) float64 { return float64(r.repeatedWrites) })

	itemsLost        = countItems("%.4g lost", isLost)
	goodItemsUnknown = countItems("%.4g unknown", func(w workload, item int, e itemOutcome) bool {
		return e == unknown && !w.rows.isBad(item)
	})
)

func countItems(format string, counts func(w workload, item int, e itemOutcome) bool) metric {
	return plain(format, func(w workload, r result) float64 {
		var count float64
		for item, e := range r.outcomes {
			if counts(w, item, e) {
				count++
			}
		}
		return count
	})
}

// isLost reports whether an item ended in a way that the fault does not excuse.
func isLost(w workload, item int, e itemOutcome) bool {
	if w.rows.isBad(item) {
		switch {
		case w.rows.method == http.MethodGet:
			return e != failed
		case w.rows.isRepeatable():
			return e != failed && e != unknown
		default:
			return e != unknown
		}
	}

	switch e {
	case failed:
		return true
	case unknown:
		// A write that must not be repeated has a target of its own for this.
		return w.rows.isRepeatable()
	case notStarted:
		// A job is right to stop if the fault never ends, and keeps these items for its next run.
		faultEnds := w.outage == nil || w.outage.fault.For < forGood
		return faultEnds
	default:
		return false
	}
}
