package serverclock

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var start = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

func TestTheEstimateIsNeverAheadAndCloses(t *testing.T) {
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		upTo := func(d time.Duration) time.Duration { return time.Duration(random.Int64N(int64(d))) }
		var c Clock
		now, skew := start, upTo(2*time.Hour)-time.Hour
		for range 300 {
			sent := now.Add(upTo(time.Second))
			served := sent.Add(upTo(50 * time.Millisecond))
			now = served.Add(upTo(50 * time.Millisecond))
			require.False(t, c.Observe(served.Add(skew).Truncate(time.Second), sent, now))
			require.False(t, c.Date(now).After(now.Add(skew)))
		}
		assert.WithinDuration(t, now.Add(skew), c.Date(now), 100*time.Millisecond)
	}
}

func TestThreeDisagreeingDatesInARowRestartIt(t *testing.T) {
	var c Clock
	old := start.Add(-time.Hour)
	for _, date := range []time.Time{start, old, old, start, old, old} {
		assert.Equal(t, date.Equal(old), c.Observe(date, start, start))
		assert.Equal(t, start, c.Date(start))
	}
	assert.False(t, c.Observe(old, start, start))
	assert.Equal(t, old, c.Date(start))
}

func TestAPhaseMovesTheMinute(t *testing.T) {
	_, left := PhaseOf(start.Add(2 * time.Second)).Minute(start)
	assert.Equal(t, 2*time.Second, left)
}
