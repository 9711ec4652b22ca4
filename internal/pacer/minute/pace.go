package minute

import (
	"math"
	"time"
)

const (
	// maxGap keeps readings coming, however hard the line and the brake pull.
	maxGap = 5 * time.Second
	// lineMargin is the share of the limit by which room must clear the line.
	// With more, one of two clients takes nearly everything.
	lineMargin = 0.005
	// lineLead is the share of the limit that may go as a window opens, so that a
	// job's last minute is not drawn out.
	lineLead = 0.05
	// One stray request is not company.
	minOthersForLine = 2
)

// pace is the arithmetic of one moment: figures in, delay out.
type pace struct {
	limit, room, inFlight, reserve int
	crowd                          float64 // what others spend per reading of ours
	left                           time.Duration
}

// free is the room that will still be there when our next request lands.
func (p pace) free() float64 {
	return float64(p.room-p.reserve) - p.crowd*float64(p.inFlight+1) - math.Sqrt(p.crowd)
}

// lineDelay is how long until an even spender would have less room than we do.
func (p pace) lineDelay() time.Duration {
	room := float64(p.room) - p.crowd*float64(p.inFlight) // others send as we do
	share := (room/float64(p.limit) - lineMargin) / (1 - lineLead)
	return max(p.left-time.Duration(share*float64(time.Minute)), 0)
}

// brakeGap is the least time between sends. It is zero down to threshold, a
// share of the limit, and then grows smoothly towards an even spread.
func (p pace) brakeGap(threshold float64) time.Duration {
	free, start := max(p.free(), 0), threshold*float64(p.limit)
	if free >= start {
		return 0
	}
	depth := 1 - free/start
	// free+1 gaps, so that the last request lands before the minute ends.
	even := float64(p.left) / (free + 1) * (1 + p.crowd)
	return time.Duration(min(even*depth*depth, float64(maxGap)))
}
