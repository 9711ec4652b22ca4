package bench

import (
	"net/http"
	"time"
)

const (
	badRowsItems = 1000

	// firstBadRow is where a run of bad rows begins.
	firstBadRow = 100
)

var (
	// lastGoodRowDone goes by the rows that were done, so read it with goodRowsNotDone.
	lastGoodRowDone = plain("good rows in %.1f min", func(_ workload, r result) float64 { return r.lastGoodRow.Minutes() })
	jobEnded        = plain("ends in %.1f min", func(_ workload, r result) float64 { return r.elapsed.Minutes() })
	exchangeCount   = plain("%.4g exchanges", func(_ workload, r result) float64 { return float64(r.exchanges) })
	rowsSentCount   = plain("%.4g rows sent", func(_ workload, r result) float64 { return float64(r.rowsSent) })

	rowsUnstarted   = countOutcomes("%.4g unstarted", notStarted)
	goodRowsNotDone = countItems("%.4g good not done", func(w workload, item int, e itemOutcome) bool {
		return e != done && !w.rows.isBad(item)
	})
)

// badRows are jobs that must get past rows which always fail, and the jobs that could be
// mistaken for those: one that can only fail, and one whose route is down for a while.
func badRows() []scenario {
	const put, post = http.MethodPut, http.MethodPost
	run := func(count int) func(int) bool { return inARow(firstBadRow, count) }

	return []scenario{
		someRowsBad("16 PUTs in a row get 502", 16, rowJob{method: put, bad: run(16), badReply: gateway502}),
		someRowsBad("40 PUTs in a row get 502", 16, rowJob{method: put, bad: run(40), badReply: gateway502}),
		someRowsBad("40 Repeatable PUTs in a row get 502", 16, rowJob{method: put, bad: run(40), badReply: gateway502, mayRunTwice: true}),
		someRowsBad("40 PUTs in a row get the service's 500", 16, rowJob{method: put, bad: run(40), badReply: own500}),
		someRowsBad("1 PUT in 10 gets 502", 16, rowJob{method: put, bad: everyNth(10), badReply: gateway502}),
		someRowsBad("200 POSTs in a row get 502", 16, rowJob{method: post, bad: run(200), badReply: gateway502}),
		someRowsBad("1 POST in 50 gets feature_not_available", 16, rowJob{method: post, bad: everyNth(50), badReply: missingFeature}),
		someRowsBad("1 POST in 10 gets insufficient_scope, 1 worker", 1, rowJob{method: post, bad: everyNth(10), badReply: missingScope}),
		someRowsBad("one POST gets 401", 16, rowJob{method: post, bad: run(1), badReply: refusedToken}),

		allRowsForbidden(missingFeature),
		allRowsForbidden(missingScope),

		// The target is 25 rows, and about 1 run in 20 misses it by one. The backoff is random, so one more
		// trial can use up its retries before the route is back.
		putRouteDown("90 s", 90*time.Second, 26),
		putRouteDown("10 min", 10*time.Minute, 80),
	}
}

func badRowsJob(name string, workers int, rows rowJob) workload {
	rows.id = numberID

	w := job("bad rows: "+name, badRowsItems, 1, workers)
	w.rows = &rows
	return w
}

func someRowsBad(name string, workers int, rows rowJob) scenario {
	targets := []target{
		{lastGoodRowDone, 4},
		{jobEnded, 15},
		{goodRowsNotDone, 0},
		{rowsUnstarted, 0},
		{throttledCount, 0},
		{exchangeCount, 25},
	}
	if !rows.isRepeatable() {
		targets = append(targets, target{writesRepeated, 0})
	}
	return scenario{workload: badRowsJob(name, workers, rows), targets: targets}
}

func allRowsForbidden(reply badReply) scenario {
	rows := rowJob{method: http.MethodPost, bad: everyNth(1), badReply: reply}
	w := badRowsJob("every POST gets "+reply.code, 16, rows)
	return scenario{workload: w, targets: []target{{rowsSentCount, 100}, {throttledCount, 0}}}
}

func putRouteDown(name string, length time.Duration, leftToNextRun float64) scenario {
	w := badRowsJob("the PUT route is down for "+name, 16, rowJob{method: http.MethodPut})
	w.outage = down(rowsRoute, http.StatusBadGateway, length)

	// This job is so short that it could be over by the time at which other faults begin.
	w.outage.from = time.Second

	return scenario{workload: w, targets: []target{{jobEnded, 15}, {goodRowsNotDone, leftToNextRun}, {throttledCount, 0}}}
}
