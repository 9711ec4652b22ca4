package minute

import "time"

const crowdMemory = 10 // seconds

// crowd sums, second by second, what other users spent between our readings.
type crowd struct {
	seconds     [crowdMemory]crowdSecond
	lastReading time.Time
}

type crowdSecond struct {
	unix            int64
	spent, readings int
}

func (c *crowd) add(now time.Time, spent int) {
	unix := now.Unix()
	s := &c.seconds[uint64(unix)%crowdMemory]
	if s.unix != unix {
		*s = crowdSecond{unix: unix}
	}
	s.spent += spent
	s.readings++
	c.lastReading = now
}

// carryOver starts a window with the last one's crowd, which a wait for the new
// minute would otherwise forget.
func (c *crowd) carryOver(now time.Time) {
	_, perReading := c.recent(c.lastReading)
	c.add(now, max(int(perReading), minOthersForLine))
}

// recent returns what others spent lately, in all and per reading.
func (c *crowd) recent(now time.Time) (spent int, perReading float64) {
	readings, unix := 0, now.Unix()
	for _, s := range c.seconds {
		if age := unix - s.unix; age >= 0 && age < crowdMemory {
			spent += s.spent
			readings += s.readings
		}
	}
	return spent, float64(spent) / float64(max(readings, 1))
}
