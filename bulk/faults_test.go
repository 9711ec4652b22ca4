package bulk_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	lh "github.com/linkharbor/linkharbor"
	"github.com/linkharbor/linkharbor/bulk"
	fake "github.com/linkharbor/linkharbor/linkharbortest"
)

// collectLines returns an option that adds each progress line to lines.
func collectLines(lines *strings.Builder) bulk.Option {
	return bulk.Progress(func(s bulk.Status) { lines.WriteString(s.String() + "\n") })
}

// budgetLeft returns the headers of a 429 that waiting for the next minute would not cure.
func budgetLeft() http.Header {
	return http.Header{"X-Ratelimit-Limit": {"600"}, "X-Ratelimit-Remaining": {"500"}, "X-Ratelimit-Bucket": {"user"}}
}

func TestAnItemWaitsOutAnOutageInPlace(t *testing.T) {
	bubble(t, "between two writes", func(t *testing.T) {
		o := newOneItem(t)
		var lines strings.Builder

		got, err := o.run(func(ctx context.Context) error {
			require.NoError(t, o.write(ctx, 1))
			o.Inject(fake.Outage(20*time.Minute, 0))
			return errors.Join(o.write(ctx, 2), o.write(ctx, 3))
		}, collectLines(&lines))

		assert.Equal(t, "done", got, "%v", err)
		assert.Equal(t, eachOnce, o.applied())
		assert.Regexp(t, `the service is down, last failure: .*refused`, lines.String())
	})
}

func TestItemsWithADeadlineWaitForBudget(t *testing.T) {
	bubble(t, "and the progress line says so", func(t *testing.T) {
		s := newShop(t)
		s.SetLimit(60)
		var lines strings.Builder

		_, err := bulk.Run(t.Context(), s.client, upTo(200), func(ctx context.Context, item int) error {
			ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
			defer cancel()
			return s.write(ctx, item)
		}, collectLines(&lines))

		require.NoError(t, err)
		assert.Len(t, s.applied(), 200)
		assert.True(t, strings.Contains(lines.String(), "budget"))
		assert.False(t, strings.Contains(lines.String(), "the service is down"))
	})
}

func TestAnItemThatIsAtFaultFailsOnce(t *testing.T) {
	for name, fault := range map[string]fake.Fault{
		"429": {Status: 429, Header: budgetLeft(), Times: -1},
		"500": {Status: 500, Times: -1},
		"503": {Status: 503, Header: http.Header{"Retry-After": {"2"}}, Times: -1},
	} {
		bubble(t, name, func(t *testing.T) {
			s := newShop(t)
			s.Inject(at(5, fault))
			starts := 0

			report, _ := bulk.Run(t.Context(), s.client, upTo(20), func(ctx context.Context, item int) error {
				starts++
				return s.read(ctx, item)
			}, bulk.Workers(1))

			assert.Equal(t, []int{5}, itemsOf(report.Failed))
			assert.Equal(t, 19, report.Done)
			assert.Equal(t, 20, starts)
		})
	}

	bubble(t, "a long URL through HTTPClient", func(t *testing.T) {
		o := newOneItem(t)
		starts := 0

		o.expect("failed", func(ctx context.Context) error {
			starts++
			req, err := http.NewRequestWithContext(ctx, "GET", fake.BaseURL+"/v1/"+strings.Repeat("x", 17<<10), nil)
			require.NoError(t, err)

			resp, err := o.client.HTTPClient().Do(req)
			if err != nil {
				return err
			}
			return resp.Body.Close()
		})
		assert.Equal(t, 1, starts)
	})
}

func TestCredentialsThatCannotBeRead(t *testing.T) {
	run := func(t *testing.T, brokenFor time.Duration) (*bulk.Report[int], error) {
		mendedAt := time.Now().Add(brokenFor)
		s := newShop(t)

		client, err := s.Client(lh.WithCredentials(func(context.Context) (string, string, error) {
			if time.Now().Before(mendedAt) {
				return "", "", errors.New("the vault is sealed")
			}
			return fake.KeyID, fake.KeySecret, nil
		}))
		require.NoError(t, err)

		s.client = client
		return bulk.Run(t.Context(), client, upTo(50), s.write)
	}

	bubble(t, "for a moment", func(t *testing.T) {
		_, err := run(t, 3*time.Second)
		require.NoError(t, err)
	})
	bubble(t, "for good", func(t *testing.T) {
		began := time.Now()
		report, err := run(t, 24*time.Hour)
		require.ErrorContains(t, err, "the vault is sealed")
		assert.Len(t, report.NotStarted, 50)
		assert.Less(t, time.Since(began), 3*time.Minute)
	})
}

func TestAJobWithoutRetriesPausesInAnOutage(t *testing.T) {
	bubble(t, "refused connections", func(t *testing.T) {
		server, client := fake.Start(t, lh.WithRetries(0, 0))
		server.Inject(fake.Outage(2*time.Minute, 0))

		_, err := bulk.Run(t.Context(), client, upTo(50), func(ctx context.Context, _ int) error {
			_, err := client.ListPages(ctx)
			return err
		})
		require.NoError(t, err)
	})
}

func TestAJobStopsIfItsWritesNeverGetThrough(t *testing.T) {
	for _, lookups := range []bool{false, true} {
		bubble(t, map[bool]string{false: "plain", true: "with lookups"}[lookups], func(t *testing.T) {
			o, began := newOneItem(t), time.Now()
			gone := fake.Outage(24*time.Hour, 502)
			gone.Path = "POST /v1/things/{id}"
			o.Inject(gone)

			var starts atomic.Int32
			_, err := bulk.Run(t.Context(), o.client, upTo(2000), func(ctx context.Context, thing int) error {
				starts.Add(1)
				if lookups {
					return o.make(ctx, thing, o.lookup(thing))
				}
				return o.write(ctx, thing)
			}, bulk.Workers(4))

			require.ErrorContains(t, err, "longer than 1h")
			assert.Less(t, time.Since(began), 75*time.Minute)
			assert.Less(t, starts.Load(), int32(90))
		})
	}
}

func TestTheLastFailureStaysOnOneShortLine(t *testing.T) {
	line := bulk.Status{Total: 1, LastFailure: errors.New("a\r\nb\x1b[2J" + strings.Repeat("c", 1000))}.String()
	assert.Regexp(t, `^0/1 done, last failure: a b \[2Jc{100,160}…$`, line)
}

func TestAnItemThatAlwaysGetsA429AndCannotWaitFails(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newShop(t)
		s.Inject(at(2, fake.Fault{Status: 429, Header: budgetLeft(), Times: 1000}))

		report, _ := bulk.Run(t.Context(), s.client, upTo(10), func(ctx context.Context, item int) error {
			return s.client.Do(ctx, "POST", fmt.Sprint("/v1/things/", item), nil, nil, lh.NoWait())
		}, bulk.Workers(1))

		assert.Equal(t, []int{2}, itemsOf(report.Failed))
		assert.Equal(t, 9, report.Done)
	})
}

func TestSlowRepliesFromBeforeAnOutageLetNoWriteIntoIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newShop(t)
		s.Handle("POST /v1/slow/{id}", func(_ http.ResponseWriter, r *http.Request) {
			row, _ := strconv.Atoi(r.PathValue("id"))
			time.Sleep(time.Second + time.Duration(row%16)*100*time.Millisecond)
		})
		time.AfterFunc(5*time.Second, func() { s.Inject(fake.Outage(50*time.Second, 502)) })

		report, _ := bulk.Run(t.Context(), s.client, upTo(300), func(ctx context.Context, row int) error {
			return s.client.Do(ctx, "POST", fmt.Sprint("/v1/slow/", row), nil, nil)
		})
		t.Log(report)
		assert.LessOrEqual(t, len(report.Unknown), 30)
	})
}
