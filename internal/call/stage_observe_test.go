package call

import (
	"context"
	"fmt"
	"io"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/linkharbor/linkharbor/internal/alert"
	"github.com/linkharbor/linkharbor/internal/wire"
)

func TestTheObserveStageTellsOnlyOfRequestsThatLeft(t *testing.T) {
	var told []string
	hooks := hookList{{Attempt: func(_ context.Context, a AttemptEvent) { told = append(told, fmt.Sprint(a.URL, " ", a.Status)) }}}
	metered := answered(200, "")
	metered.reply.QuotaHeaders.Rate = wire.Rate{Limit: 10, Remaining: 4}
	stage := observeStage{next: script(result{failure: failure{err: io.EOF}}, answered(503, ""), metered), subscribers: newSubscribers(hooks, alert.Thresholds{}), activity: new(activity)}
	stage.subscribers.quota.add(func(q Reading) {
		if q.Rate.Limit > 0 {
			told = append(told, fmt.Sprint("remaining ", q.Rate.Remaining))
		}
	})
	for range 3 {
		stage.do(t.Context(), requestTo("GET"))
	}
	assert.Equal(t, []string{"https://a.test/v1/x 503", "https://a.test/v1/x 200", "remaining 4"}, told)
}
