package integration_test

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	lh "github.com/linkharbor/linkharbor"
	fake "github.com/linkharbor/linkharbor/linkharbortest"
)

func TestHooksTellWhyACallWaits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		type key struct{}
		var attempts recorder[string]
		var started, ended recorder[lh.Wait]
		var exchanges recorder[lh.Exchange]
		server, client := fake.Start(t, lh.WithHooks(lh.Hooks{WaitStart: started.hook, WaitEnd: ended.hook, Exchange: exchanges.hook}),
			lh.WithHooks(lh.Hooks{Attempt: func(ctx context.Context, a lh.Attempt) {
				attempts.add(fmt.Sprint(ctx.Value(key{}), " ", a.Number, " ", a.StatusCode, " ", a.URL, " ", a.Duration))
			}}))
		server.SetLimit(1)
		server.SetLatency(time.Second)
		time.Sleep(10 * time.Second)
		server.Inject(fake.Fault{Status: 503}, throttle("3"))
		for range 2 {
			_, err := client.ListPages(context.WithValue(t.Context(), key{}, "job"), lh.Query("q", "x"))
			require.NoError(t, err)
		}
		const tail = " https://linkharbor.test/v1/pages 1s"
		assert.Equal(t, []string{"job 1 503" + tail, "job 2 429" + tail, "job 3 200" + tail, "job 1 200" + tail}, attempts.take())
		assert.Len(t, exchanges.take(), 1)
		var causes []lh.WaitCause
		for _, w := range ended.take() {
			if causes = append(causes, w.Cause); w.Cause != lh.WaitToken {
				assert.Equal(t, w.Planned, w.Waited)
			}
		}
		assert.Equal(t, []lh.WaitCause{lh.WaitToken, lh.WaitBackoff, lh.WaitRateLimited, lh.WaitBudgetEmpty}, causes)
		assert.Len(t, started.take(), 4)

		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(time.Second, cancel)
		_, err := client.ListPages(ctx)
		require.Error(t, err)
		assert.ErrorIs(t, ended.take()[0].Err, context.Canceled)
	})
}

func TestTheLoggerIsQuietUntilSomethingIsWrong(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out bytes.Buffer
		server, client := fake.Start(t, lh.WithLogger(slog.New(slog.NewTextHandler(&out, nil))))
		listAtOnce(t, client, 50)
		assert.Empty(t, out.String())
		server.Spend(550)
		mustList(t, client, 1)
		for _, want := range []string{
			`level=WARN msg="linkharbor: attempt" method=GET url=https://linkharbor.test/v1/pages attempt=1 status=429`,
			`level=INFO msg="linkharbor: alert" kind=minute_low`,
			`level=INFO msg="linkharbor: waiting" cause=rate_limited`,
			`level=INFO msg="linkharbor: alert cleared" kind=minute_low`,
		} {
			assert.Contains(t, out.String(), want)
		}
	})
}

func TestAHookHoldsUpNoOtherCall(t *testing.T) {
	for _, hook := range []string{"WaitStart", "WaitEnd"} {
		for name, misbehave := range map[string]func(*testing.T, *lh.Client){
			"calls the client": func(t *testing.T, c *lh.Client) { assert.NoError(t, list(t, c)) },
			"blocks":           func(*testing.T, *lh.Client) { time.Sleep(time.Hour) },
			"panics":           func(*testing.T, *lh.Client) { panic("hook") },
		} {
			bubble(t, hook+" "+name, func(t *testing.T) {
				type key struct{}
				var client *lh.Client
				fn := func(ctx context.Context, _ lh.Wait) {
					if ctx.Value(key{}) != nil {
						misbehave(t, client)
					}
				}
				hooks := map[string]lh.Hooks{"WaitStart": {WaitStart: fn}, "WaitEnd": {WaitEnd: fn}}[hook]
				var server *fake.Server
				server, client = fake.Start(t, lh.WithHooks(hooks), lh.WithMaxInFlight(2))
				server.SetLatency(100 * time.Millisecond)
				mustList(t, client, 1)
				var callers sync.WaitGroup
				for range 40 {
					callers.Go(func() {
						defer func() { _ = recover() }()
						_, err := client.ListPages(context.WithValue(t.Context(), key{}, true))
						assert.NoError(t, err)
					})
				}
				time.Sleep(time.Second)
				assert.Less(t, listAtOnce(t, client, 10), 10*time.Second)
				callers.Wait()
			})
		}
	}
}

func TestTheTokenIsUsedWhateverTheExchangeHookDoes(t *testing.T) {
	for name, misbehave := range map[string]func(){"blocks": func() { time.Sleep(time.Hour) }, "panics": func() { panic("hook") }} {
		bubble(t, name, func(t *testing.T) {
			server, client := fake.Start(t, lh.WithHooks(lh.Hooks{Exchange: func(context.Context, lh.Exchange) { misbehave() }}))
			assert.LessOrEqual(t, mustList(t, client, 3), 100*time.Millisecond)
			assert.Equal(t, 1, server.Stats().Exchanges)
			time.Sleep(time.Hour)
		})
	}
}
