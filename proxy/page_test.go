package proxy_test

import (
	"html"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/linkharbor/linkharbor/linkharbortest"
)

// page returns the words on the page, with one space between them.
func (r *rig) page() string {
	_, body, _ := strings.Cut(r.pageSource(), "<body>")
	text := regexp.MustCompile(`<[^>]*>`).ReplaceAllString(body, " ")
	return strings.Join(strings.Fields(html.UnescapeString(text)), " ")
}

func (r *rig) pageSource() string {
	got := r.call(http.MethodGet, "/-/", "", "Authorization: ")
	require.Equal(r.t, http.StatusOK, got.status)
	require.Contains(r.t, got.body, "</html>")
	return got.body
}

func TestThePageNeedsNothingAndSendsNothing(t *testing.T) {
	inVirtualTime(t, func(t *testing.T, r *rig) {
		source := r.pageSource()

		assert.Contains(t, source, `http-equiv="refresh"`)
		assert.NotRegexp(t, `<script|src=|url\(|https?:|@import|ZgotmplZ`, source)
		assert.Contains(t, r.page(), "The proxy is ready for its first call.")
		assert.NotRegexp(t, "Daily|Credits|IP slots", r.page())

		assert.Equal(t, http.StatusMethodNotAllowed, r.call(http.MethodPost, "/-/", "").status)
		assert.Empty(t, r.fake.Requests())
	})
}

func TestThePageChartsEachMinute(t *testing.T) {
	inVirtualTime(t, func(t *testing.T, r *rig) {
		r.fake.Spend(100)
		r.list()
		r.list()
		time.Sleep(5 * time.Minute)
		assert.Contains(t, r.page(), "Used this minute not seen yet")

		r.emptyTheBudget()
		r.list("Prefer: wait=0")
		waiting := begin(func() reply { return r.list() })
		assert.Contains(t, r.page(), "The budget is tight, and 1 call is waiting for it.")
		assert.Contains(t, r.page(), "Used this minute 600 of 600")
		<-waiting

		text := r.page()
		assert.Contains(t, text, "All is well")
		assert.Contains(t, text, "Calls 5 since the start")
		assert.Contains(t, text, "00:00 UTC: 102 of 600 used, 2 by the proxy; 0 waited, 0 refused")
		assert.Contains(t, text, "00:05 UTC: 600 of 600 used, 1 by the proxy; 0 waited, 1 refused")
		assert.Contains(t, text, "00:06 UTC: 1 of 600 used, 1 by the proxy; 1 waited, 0 refused")

		// The present minute is the last of 30 columns, so the first minute is the 24th.
		assert.Regexp(t, `translate\(23\)"><title>00:00`, r.pageSource())
		assert.Contains(t, r.pageSource(), `height="102"/><rect class="own" x=".1" width=".8" height="2"/>`)
	})
}

func TestThePageShowsAnOutageButNoSecretPathOrQuery(t *testing.T) {
	inVirtualTime(t, func(t *testing.T, r *rig) {
		r.list()
		r.fake.Inject(linkharbortest.Fault{Status: 502, For: time.Minute, Body: `{"error":"private_code","message":"private words"}`})

		var waiting []<-chan reply
		require.Equal(t, 520, r.call(http.MethodPost, "/v1/private-path", "{}").status)
		for range 8 {
			waiting = append(waiting, begin(func() reply { return r.call(http.MethodGet, thingsPath+"?private-query", "") }))
		}
		time.Sleep(30 * time.Second)

		assert.Regexp(t, `The service is failing, and \d calls are waiting for it.`, r.page())
		assert.Contains(t, r.page(), "Writes in doubt 1 ")
		assert.NotRegexp(t, `private|/v1|test-key|token-|lhproxy`, r.pageSource())

		for _, done := range waiting {
			<-done
		}
		assert.Contains(t, r.page(), "All is well")
		assert.Contains(t, r.pageSource(), `<rect class="failing"`)
	})
}

func TestThePageShowsTheDailyQuotaIfTheServerSendsIt(t *testing.T) {
	inVirtualTime(t, func(t *testing.T, r *rig) {
		r.fake.SetDailyQuota(linkharbortest.DailyQuota{Limit: 2500, Used: 1839, PaidRequests: 42_000, IPsUsed: 1, IPsLimit: 3})
		r.list()
		assert.Regexp(t, `Daily quota, until 00:00 UTC 1,840 of 2,500 Credits 4.20* IP slots 1 of 3`, r.page())

		r.fake.SetDailyQuota(linkharbortest.DailyQuota{Limit: 2500, Used: 2499})
		r.list()
		assert.Contains(t, r.page(), "The daily quota is used up")
	})
}

func TestThePageKeepsThreeHours(t *testing.T) {
	inVirtualTime(t, func(t *testing.T, r *rig) {
		for range 5 * 60 {
			time.Sleep(time.Minute)
			r.renewToken()
			r.list()
		}

		assert.Equal(t, 180, strings.Count(r.page(), "1 by the proxy"))
		assert.Contains(t, r.page(), "Calls 180 in 3 hours")
	})
}
