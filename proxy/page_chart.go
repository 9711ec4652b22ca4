package proxy

// This file lays out the page's charts. They are drawn in their own units, a minute across and a request
// or a call up, and the browser stretches them to fit.

import (
	"fmt"
	"strings"
	"time"
)

const (
	// spanStep is how many minutes the charts span at first, and how many they grow by.
	spanStep = 30

	// ticksPerSpan is how many times are written below a chart.
	ticksPerSpan = 6

	// minCallsTop keeps a few waiting calls from looking like a crisis.
	minCallsTop = 10
)

// chart is the last minutes, of which the present one is at the right.
type chart struct {
	Span    int // minutes
	Columns []column
	Ticks   []tick

	// Before is how many minutes at the left came before the proxy was started.
	Before int

	// Limit is the latest one, or 0 if none is known. The two Tops are the heights of the charts.
	Limit       int
	RequestsTop int
	CallsTop    int

	// Total counts all columns, and Period says in words what time that covers.
	Total  tally
	Period string
}

// column is a minute with traffic.
type column struct {
	tally

	X     int
	Used  int
	Own   int
	Limit int
	Title string
}

// tally counts what became of calls, in one minute or in all.
type tally struct {
	Calls    int
	Waited   int
	Refused  int
	Unknown  int
	Failures int
}

type tick struct {
	Percent float64 // from the left
	Label   string
}

// newChart lays out minutes, which are in order. presentEnd is when the present minute ends.
func newChart(minutes []minute, presentEnd, started time.Time) chart {
	running := max(int(presentEnd.Sub(started)/time.Minute), 0) + 1
	span := min((running+spanStep-1)/spanStep*spanStep, keptMinutes)

	c := chart{Span: span, Before: max(span-running, 0), RequestsTop: 1, CallsTop: minCallsTop}
	c.Ticks = ticks(span, presentEnd)

	c.Period = "since the start"
	if running > span {
		c.Period = fmt.Sprintf("in %d hours", span/60)
	}

	for _, m := range minutes {
		age := int(presentEnd.Sub(m.end).Round(time.Minute) / time.Minute)
		if age >= 0 && age < span {
			c.add(span-1-age, m)
		}
	}

	for i, col := range c.Columns {
		c.Columns[i].Title = col.describe(presentEnd.Add(time.Duration(col.X-span) * time.Minute))
		c.RequestsTop = max(c.RequestsTop, col.Limit, col.Used)
		c.CallsTop = max(c.CallsTop, col.HeldUp())
	}
	return c
}

// add counts m in the column at x. A minute can have two records, if it began before the proxy knew the
// server's clock.
func (c *chart) add(x int, m minute) {
	if len(c.Columns) == 0 || c.Columns[len(c.Columns)-1].X != x {
		c.Columns = append(c.Columns, column{X: x})
	}
	col := &c.Columns[len(c.Columns)-1]

	col.count(m)
	c.Total.count(m)

	if m.limit > 0 {
		col.Used = max(col.Used, m.used)
		col.Own = min(col.Own+m.own, col.Used)
		col.Limit = m.limit
		c.Limit = m.limit
	}
}

func (t *tally) count(m minute) {
	t.Calls += m.calls
	t.Waited += m.waited
	t.Refused += m.notSent
	t.Unknown += m.unknown
	t.Failures += m.failures
}

// HeldUp is the height of a column in the chart of calls.
func (t tally) HeldUp() int {
	return t.Waited + t.Refused
}

// LimitPercent is how high the limit's line is.
func (c chart) LimitPercent() int {
	return 100 * c.Limit / c.RequestsTop
}

// BeforePercent is how much of the width came before the start.
func (c chart) BeforePercent() float64 {
	return 100 * float64(c.Before) / float64(c.Span)
}

// describe returns the tooltip of the column, whose minute began at the given time.
func (col column) describe(began time.Time) string {
	var parts []string
	if col.Limit > 0 {
		parts = append(parts, fmt.Sprintf("%d of %d used, %d by the proxy", col.Used, col.Limit, col.Own))
	}

	parts = append(parts, fmt.Sprintf("%d waited, %d refused", col.Waited, col.Refused))
	if col.Failures > 0 {
		parts = append(parts, fmt.Sprintf("%d failed at the service", col.Failures))
	}
	return clockTime(began.Round(time.Minute)) + " UTC: " + strings.Join(parts, "; ")
}

// ticks marks round times. It leaves out any so near an edge that its label would be cut off.
func ticks(span int, presentEnd time.Time) []tick {
	const edgePercent = 3

	gap := time.Duration(span/ticksPerSpan) * time.Minute
	length := time.Duration(span) * time.Minute
	left := presentEnd.Round(time.Minute).Add(-length)

	var marks []tick
	for at := left.Truncate(gap); at.Before(presentEnd); at = at.Add(gap) {
		percent := 100 * float64(at.Sub(left)) / float64(length)
		if percent > edgePercent && percent < 100-edgePercent {
			marks = append(marks, tick{Percent: percent, Label: clockTime(at)})
		}
	}
	return marks
}
