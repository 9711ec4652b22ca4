package integration_test

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	lh "github.com/linkharbor/linkharbor"
	"github.com/linkharbor/linkharbor/bulk"
	fake "github.com/linkharbor/linkharbor/linkharbortest"
)

// rowJob is what came of a job whose items are numbers.
type rowJob struct {
	*bulk.Report[int]
	err    error
	took   time.Duration
	starts int      // how often the items' function was called
	lines  []string // the progress lines
}

func runRows(t *testing.T, client *lh.Client, n int, do func(context.Context, int) error, opts ...bulk.Option) rowJob {
	rows := make([]int, n)
	for i := range rows {
		rows[i] = i
	}

	var job rowJob
	var starts atomic.Int64
	counted := func(ctx context.Context, row int) error {
		starts.Add(1)
		return do(ctx, row)
	}
	opts = append(opts, bulk.Progress(func(s bulk.Status) { job.lines = append(job.lines, s.String()) }))

	began := time.Now()
	job.Report, job.err = bulk.Run(t.Context(), client, rows, counted, opts...)
	job.took = time.Since(began)
	job.starts = int(starts.Load())
	return job
}

func (j rowJob) showed(text string) bool {
	return strings.Contains(strings.Join(j.lines, "\n"), text)
}

func rowsBy(client *lh.Client, method string) func(context.Context, int) error {
	return func(ctx context.Context, row int) error { return callRow(ctx, client, method, row) }
}

func TestInAJobCallsWaitInPlace(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes a second or more")
	}

	tooMany := throttle("30")
	tooMany.For = 20 * time.Minute
	longHold := throttle("1200")

	for name, fault := range map[string]fake.Fault{
		"502s":                   fake.Outage(20*time.Minute, 502),
		"refused connections":    fake.Outage(20*time.Minute, 0),
		"a long Retry-After":     fake.Maintenance(20 * time.Minute),
		"429s for every request": tooMany,
		"one long 429":           longHold,
	} {
		for _, workers := range []int{1, 8} {
			bubble(t, name, func(t *testing.T) {
				server, client := fake.Start(t)
				server.SetLatency(80 * time.Millisecond)
				serveRows(server, nil)
				mustList(t, client, 1)
				server.Inject(fault)

				job := runRows(t, client, 20, rowsBy(client, "GET"), bulk.Workers(workers))
				require.NoError(t, job.err)
				assert.Equal(t, 20, job.starts, "no item is started again")
				assertBetween(t, job.took, 20*time.Minute, 21*time.Minute)
			})
		}
	}

	bubble(t, "a spent daily quota", func(t *testing.T) {
		server, client := fake.Start(t)
		serveRows(server, nil)
		server.SetDailyQuota(fake.DailyQuota{Limit: 100, Used: 95})

		job := runRows(t, client, 20, rowsBy(client, "POST"), bulk.LongestPause(25*time.Hour))
		require.NoError(t, job.err)
		assert.Equal(t, 20, job.starts)
	})

	bubble(t, "up to the longest pause, and the progress line names the failure", func(t *testing.T) {
		server, client := fake.Start(t)
		mustList(t, client, 1)
		server.Inject(fake.Outage(time.Hour, 502))

		job := runRows(t, client, 20, rowsBy(client, "GET"), bulk.LongestPause(7*time.Minute))
		require.ErrorIs(t, job.err, lh.ErrUnavailable)
		assert.Len(t, job.NotStarted, 20)
		assertBetween(t, job.took, 7*time.Minute, 7*time.Minute+15*time.Second)
		assert.True(t, job.showed("502"))
	})
}

func TestAJobGoesOnAfterARoutine401AndAnOutage(t *testing.T) {
	bubble(t, "of ten minutes", func(t *testing.T) {
		server, client := fake.Start(t)
		serveRows(server, nil)
		mustList(t, client, 1)

		refused := fake.Outage(10*time.Minute, 0)
		refused.Path = tokenPath
		server.ExpireTokens()
		server.Inject(refused)

		require.NoError(t, runRows(t, client, 50, rowsBy(client, "POST")).err)
	})
}

func TestOneItemThatIsAlwaysToldToWait(t *testing.T) {
	for name, fault := range map[string]fake.Fault{
		"a 429 with budget left": {Status: 429, Header: rate(500, "Retry-After", "5")},
		"a long one":             {Status: 429, Header: rate(500, "Retry-After", "300")},
		"503 with Retry-After":   {Status: 503, Header: header("Retry-After", "5")},
		"a long 503":             {Status: 503, Header: header("Retry-After", "300")},
	} {
		for _, workers := range []int{1, 8} {
			bubble(t, name, func(t *testing.T) {
				server, client := fake.Start(t)
				server.SetLatency(80 * time.Millisecond)
				serveRows(server, nil)
				fault.Path = "/v1/rows/3"
				fault.Times = always
				server.Inject(fault)

				job := runRows(t, client, 40, rowsBy(client, "GET"), bulk.Workers(workers))
				assert.Equal(t, 39, job.Done, job.err)
				require.Len(t, job.Failed, 1)
				assert.LessOrEqual(t, asAPIError(t, job.Failed[0].Err).Attempts, 6)
				assert.Equal(t, 40, job.starts)
			})
		}
	}
}

func TestAURLThatIsTooLongFailsItsItemOnce(t *testing.T) {
	bubble(t, "through HTTPClient", func(t *testing.T) {
		server, client := fake.Start(t)
		serveRows(server, nil)

		job := runRows(t, client, 5, func(ctx context.Context, row int) error {
			url := fake.BaseURL + "/v1/rows/1?q=" + strings.Repeat("x", row*5000)
			return throughHTTPClient(ctx, client.HTTPClient(), "GET", url)
		})
		assert.Equal(t, "4 done, 1 failed, 0 unknown, 0 not started", job.String())
		assert.Equal(t, 5, job.starts)
	})
}

func throughHTTPClient(ctx context.Context, hc *http.Client, method, url string) error {
	req, err := http.NewRequestWithContext(ctx, method, url, nil)
	if err != nil {
		return err
	}

	resp, err := hc.Do(req)
	if err != nil {
		return err
	}
	defer func() { _ = resp.Body.Close() }()

	return lh.CheckResponse(resp)
}

func TestAJobOutlastsCredentialsThatFailBriefly(t *testing.T) {
	for name, itemLimit := range map[string]time.Duration{"items with time": time.Hour, "items in a hurry": time.Second} {
		bubble(t, name, func(t *testing.T) {
			backAt := time.Now().Add(3 * time.Second)
			server, client := fake.Start(t, lh.WithCredentials(func(context.Context) (string, string, error) {
				if time.Now().Before(backAt) {
					return "", "", errors.New("the vault is sealed")
				}
				return fake.KeyID, fake.KeySecret, nil
			}))
			serveRows(server, nil)

			job := runRows(t, client, 50, func(ctx context.Context, row int) error {
				ctx, cancel := context.WithTimeout(ctx, itemLimit)
				defer cancel()
				return callRow(ctx, client, "POST", row)
			})
			require.NoError(t, job.err)
			assert.Less(t, job.took, 10*time.Second)
		})
	}
}

func TestAJobStopsSoonIfTheClientIsSetUpWrongly(t *testing.T) {
	failing := func(err error) lh.Option {
		return lh.WithHTTPClient(&http.Client{Transport: transportFunc(func(*http.Request) (*http.Response, error) { return nil, err })})
	}
	noFile := lh.WithCredentials(func(context.Context) (string, string, error) { return "", "", os.ErrNotExist })
	exchange := func(status int, body string) []fake.Fault {
		return []fake.Fault{{Path: tokenPath, Status: status, Body: body, Times: always}}
	}

	for cause, c := range map[string]struct {
		options []lh.Option
		faults  []fake.Fault
	}{
		"file does not exist": {options: []lh.Option{noFile}},
		"no such host":        {options: []lh.Option{failing(&net.DNSError{Err: "no such host", IsNotFound: true})}},
		"certificate":         {options: []lh.Option{failing(&tls.CertificateVerificationError{Err: io.EOF})}},
		"301":                 {faults: exchange(301, "")},
		"501":                 {faults: exchange(501, "")},
		"holds no token":      {faults: exchange(200, "{}")},
	} {
		bubble(t, cause, func(t *testing.T) {
			server, client := fake.Start(t, c.options...)
			server.SetLatency(80 * time.Millisecond)
			server.Inject(c.faults...)

			job := runRows(t, client, 100, rowsBy(client, "POST"))
			require.ErrorContains(t, job.err, cause)
			assert.Len(t, job.NotStarted, 100)
			assert.Less(t, job.took, 3*time.Minute)
			assert.False(t, job.showed("the service is down"))
			assert.Less(t, len(server.Requests()), 20, "the exchange is not hammered")
		})
	}

	bubble(t, "but a host that stops resolving is an outage", func(t *testing.T) {
		server := fake.New()
		serveRows(server, nil)

		var backAt time.Time
		flaky := transportFunc(func(r *http.Request) (*http.Response, error) {
			if time.Now().Before(backAt) {
				return nil, &net.DNSError{Err: "no such host", IsNotFound: true}
			}
			return server.Transport().RoundTrip(r)
		})
		client := another(t, server, lh.WithHTTPClient(&http.Client{Transport: flaky}))
		mustList(t, client, 1)

		backAt = time.Now().Add(30 * time.Minute)
		require.NoError(t, runRows(t, client, 100, rowsBy(client, "POST")).err)
	})
}

func TestItemsWithALimitOfTheirOwn(t *testing.T) {
	for name, opts := range map[string][]lh.CallOption{"plain": nil, "MaxAge": {lh.MaxAge(time.Minute)}} {
		hurried := func(client *lh.Client) func(context.Context, int) error {
			return func(ctx context.Context, row int) error {
				ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
				defer cancel()
				return callRow(ctx, client, "GET", row, opts...)
			}
		}

		bubble(t, name+" calls wait for budget, and say so", func(t *testing.T) {
			server, client := fake.Start(t)
			server.SetLimit(30)
			server.SetLatency(80 * time.Millisecond)
			serveRows(server, nil)

			job := runRows(t, client, 100, hurried(client))
			require.NoError(t, job.err)
			assert.False(t, job.showed("the service is down"))
		})

		bubble(t, name+" calls outlast an outage", func(t *testing.T) {
			server, client := fake.Start(t)
			server.SetLatency(80 * time.Millisecond)
			serveRows(server, nil)
			server.Inject(fake.Outage(10*time.Minute, 502))

			require.NoError(t, runRows(t, client, 100, hurried(client)).err)
		})
	}
}

func TestATokenThatIsRevokedWhileItsCallWaitsForBudgetIsReplacedToo(t *testing.T) {
	bubble(t, "after the one before it", func(t *testing.T) {
		server, client := fake.Start(t)
		serveRows(server, nil)
		mustList(t, client, 1)

		// The 401 shows an empty budget, so the call waits for the next minute with its new token.
		server.Inject(fake.Fault{Status: 401, Header: rate(0)})
		time.AfterFunc(30*time.Second, server.ExpireTokens)

		job := runRows(t, client, 5, rowsBy(client, "POST"), bulk.Workers(1))
		require.NoError(t, job.err)
		assert.Equal(t, 3, server.Stats().Exchanges)
	})
}
