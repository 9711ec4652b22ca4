package daily

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestLessRoomNeverGivesAShorterGap(t *testing.T) {
	for limit := 1; limit <= 1000; limit += 7 {
		var gap time.Duration
		for room := limit; room >= 0; room-- {
			require.GreaterOrEqual(t, brakeGap(room, limit), gap)
			gap = brakeGap(room, limit)
		}
		require.LessOrEqual(t, gap, maxGap)
	}
}
