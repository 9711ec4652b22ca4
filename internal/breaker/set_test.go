package breaker

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestASetForgetsIdleBreakersWhenItIsFull(t *testing.T) {
	s := New(nil)

	var w waiter
	awaited := s.breakerOf(&Call{Endpoint: 0})
	w.join(awaited)

	for endpoint := range uint64(10 * maxBreakers) {
		s.Answered(&Call{Endpoint: 1 + endpoint}, Permit{}, time.Now(), nil)
	}

	assert.LessOrEqual(t, len(s.breakers), maxBreakers)
	assert.Same(t, awaited, s.breakers[0])
}
