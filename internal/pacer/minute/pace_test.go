package minute

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestLessRemainingNeverGivesAShorterGap(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	for range 300 {
		p := pace{limit: 1 + random.IntN(1000), inFlight: random.IntN(16), crowd: float64(random.IntN(3)) * random.ExpFloat64(), left: time.Duration(random.Int64N(int64(time.Minute)))}
		threshold := random.Float64()
		var brake, line time.Duration
		for p.room = p.limit; p.room >= 0; p.room-- {
			require.GreaterOrEqual(t, p.brakeGap(threshold), brake, "%+v", p)
			require.GreaterOrEqual(t, p.lineDelay(), line, "%+v", p)
			brake, line = p.brakeGap(threshold), p.lineDelay()
		}
		require.LessOrEqual(t, brake, maxGap)
	}
}
