package daily

import "time"

const (
	// The brake slows requests down as the room, which is the free quota that is left, runs out. brakeShare
	// is the share of the daily limit that is left when it begins.
	brakeShare = 0.1

	// maxGap is the brake's gap between requests when no room is left.
	maxGap = 2 * time.Second
)

// brakeGap returns the time that the brake leaves between two requests. It grows from
// nothing to maxGap as the last tenth of the quota is used, and slowly at first.
//
// With a limit of 2,500, the gap is 0 down to a room of 250, 0.5 s at 125, and 2 s at 0.
func brakeGap(room, limit int) time.Duration {
	left := float64(max(room, 0))
	start := brakeShare * float64(limit)
	if left >= start {
		return 0
	}

	// depth goes from 0 where the brake begins to 1 where the room ends.
	depth := 1 - left/start
	return time.Duration(float64(maxGap) * depth * depth)
}

// spreadGap returns the time to leave after a request of the given cost, so that the room
// lasts for timeLeft. That time is divided evenly among the request's own units and those
// of the room.
//
// With 100 minutes left and a room of 99 after a request of cost 1, the gap is one minute.
func spreadGap(room, cost int, timeLeft time.Duration) time.Duration {
	units := float64(room) + float64(cost)
	return time.Duration(float64(timeLeft) * float64(cost) / units)
}
