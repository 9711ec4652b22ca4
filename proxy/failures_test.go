package proxy_test

import (
	"net/http"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/linkharbor/linkharbor"
	"github.com/linkharbor/linkharbor/linkharbortest"
)

func TestAWriteThatMayHaveLandedGets520(t *testing.T) {
	for _, method := range []string{http.MethodPost, http.MethodPatch, "post", "LOCK"} {
		for _, fault := range []linkharbortest.Fault{
			{},
			{Hang: true},
			{Status: 500},
			linkharbortest.GatewayPage(502),
			{Status: 503, Header: http.Header{"Retry-After": {"1"}}},
			{Status: 504},
		} {
			inVirtualTime(t, func(t *testing.T, r *rig) {
				r.fake.Inject(fault)

				got := r.call(method, thingsPath+"?q=private-query", "{}")

				assert.Equal(t, 520, got.status)
				assert.Equal(t, "outcome_unknown", got.Code)
				assert.Equal(t, fault.Status, got.Details.Status)
				assert.NotEmpty(t, got.Details.Cause)
				assert.Empty(t, got.header.Get("Retry-After"))
				assert.Equal(t, 1, r.fake.Stats().Calls)

				assert.Len(t, r.logs.after(`WARN msg="outcome unknown"`), 1)
				assert.Empty(t, r.logs.after("private-query"))
			})
		}
	}
}

func TestAWriteThatIsRedirectedToItsOutcomeGets520(t *testing.T) {
	for _, method := range []string{http.MethodPost, http.MethodPatch} {
		for _, status := range []int{http.StatusFound, http.StatusSeeOther} {
			inVirtualTime(t, func(t *testing.T, r *rig) {
				location := http.Header{"Location": {linkharbortest.BaseURL + "/v1/example/1?private-query"}}
				r.fake.Inject(linkharbortest.Fault{Status: status, Header: location})

				got := r.call(method, thingsPath, "{}")

				assert.Equal(t, 520, got.status)
				assert.Equal(t, status, got.Details.Status)
				assert.Equal(t, "http://example.com/v1/example/1?private-query", got.Details.Location)
				assert.NotContains(t, got.header, "Location")
				assert.Empty(t, r.logs.after("private-query"))
			})
		}
	}
}

func TestARefusalDoesNotHideAnEarlierAttemptThatMayHaveLanded(t *testing.T) {
	for _, refusal := range []linkharbortest.Fault{
		{Status: 429, Header: http.Header{"Retry-After": {"600"}}},
		{Status: 401, Times: -1},
		{Status: 412},
		{Status: 501},
		{Status: 307},
		{Status: 301},
		{Status: 503, Body: `{"error":"quota_exceeded"}`},
		{Status: 503, Body: `{"error":"not_sent"}`, Times: -1},
	} {
		inVirtualTime(t, func(t *testing.T, r *rig) {
			refusal.Method = http.MethodPut
			r.fake.Inject(linkharbortest.GatewayPage(502), refusal)

			got := r.call(http.MethodPut, thingsPath+"/1", "{}")

			assert.Equal(t, http.StatusBadGateway, got.status, refusal.Status)
			assert.Equal(t, "no_answer", got.Code)
		})
	}
}

func TestA520KeepsWhatTheServiceSaid(t *testing.T) {
	inVirtualTime(t, func(t *testing.T, r *rig) {
		r.fake.Handle("POST /v1/broken", func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(http.StatusInternalServerError)
			_, _ = w.Write([]byte(`{"error":"its_own","message":"Kaputt","request_id":"r-17"}`))
		})

		got := r.call(http.MethodPost, "/v1/broken", "{}")

		assert.Equal(t, "its_own", got.Details.Code)
		assert.Contains(t, got.Details.Cause, "Kaputt")
		assert.Equal(t, "r-17", got.RequestID)
		assert.Equal(t, "599", got.header.Get("X-RateLimit-Remaining"))
	})
}

func TestAWriteWhoseReplyIsTooLargeGets520(t *testing.T) {
	inVirtualTime(t, func(t *testing.T, r *rig) {
		got := r.call(http.MethodPost, thingsPath, `{"title":"`+r.token+r.token+`"}`)

		assert.Equal(t, 520, got.status)
		assert.Len(t, r.things.Items(), 1)
	}, withOptions(linkharbor.WithMaxReplyBytes(100)))
}

func TestWhatIsSafeIsRepeated(t *testing.T) {
	inVirtualTime(t, func(t *testing.T, r *rig) {
		r.fake.Inject(linkharbortest.GatewayPage(502), linkharbortest.Fault{})
		assert.Equal(t, http.StatusOK, r.list().status)

		r.fake.ExpireTokens()
		r.fake.Inject(linkharbortest.Fault{Status: 429}, linkharbortest.Fault{Refuse: true})
		assert.Equal(t, http.StatusCreated, r.create().status)
		assert.Len(t, r.things.Items(), 1)
	})
}

func TestACallThatIsSafeToRepeatGetsItsLast5xxOrElse502(t *testing.T) {
	for _, method := range []string{http.MethodGet, http.MethodPut, http.MethodDelete} {
		inVirtualTime(t, func(t *testing.T, r *rig) {
			r.fake.Inject(linkharbortest.Fault{Path: "/v1/links/1", Times: -1})

			got := r.call(method, "/v1/links/1?q=private-query", "")

			assert.Equal(t, http.StatusBadGateway, got.status)
			assert.Contains(t, got.Message, "EOF")
			assert.NotContains(t, got.body, "private-query")
		})

		inVirtualTime(t, func(t *testing.T, r *rig) {
			r.fake.Inject(linkharbortest.Fault{Path: "/v1/links/1", Times: -1, Status: 500, Body: `{"error":"its_own"}`})

			got := r.call(method, "/v1/links/1", "")

			assert.Equal(t, http.StatusInternalServerError, got.status)
			assert.Equal(t, "its_own", got.Code)
		})
	}
}

func TestA408IsNeverPassedOn(t *testing.T) {
	for method, want := range map[string]int{http.MethodGet: 502, http.MethodPut: 502, http.MethodPost: 503} {
		inVirtualTime(t, func(t *testing.T, r *rig) {
			r.fake.Inject(linkharbortest.Fault{Path: thingsPath, Status: 408, Times: -1})

			got := r.call(method, thingsPath, "{}")

			assert.Equal(t, want, got.status, method)
			assert.Contains(t, got.Message, "408")
		})
	}
}

func TestAnOutageIsWaitedOut(t *testing.T) {
	inVirtualTime(t, func(t *testing.T, r *rig) {
		r.list()
		r.fake.Inject(linkharbortest.Outage(time.Minute, 0))

		statuses := together(8, func() reply { return r.create() })

		assert.Equal(t, map[int]int{http.StatusCreated: 8}, statuses)
		assert.Len(t, r.things.Items(), 8)
	})
}

func TestAWriteInALongOutageIsNotSent(t *testing.T) {
	inVirtualTime(t, func(t *testing.T, r *rig) {
		r.fake.Inject(linkharbortest.Outage(time.Hour, 0))

		for _, wait := range []int{0, 5, 120} {
			got := r.create("Prefer: wait=" + strconv.Itoa(wait))

			assert.Equal(t, http.StatusServiceUnavailable, got.status, got.body)
			assert.Equal(t, "not_sent", got.Code)
			assert.LessOrEqual(t, got.took.Seconds(), float64(max(wait, 1)))
		}
	})
}

func TestAnOutageWithANamedEndIsPassedOnAsRetryAfter(t *testing.T) {
	inVirtualTime(t, func(t *testing.T, r *rig) {
		require.Equal(t, http.StatusOK, r.list().status)
		r.fake.Inject(linkharbortest.Maintenance(10 * time.Minute))
		for range 3 {
			r.list()
		}

		got := r.create()

		assert.Equal(t, "not_sent", got.Code)
		assert.Greater(t, got.RetryAfterSec, 120)
		assert.Equal(t, strconv.Itoa(got.RetryAfterSec), got.header.Get("Retry-After"))
	})
}

func TestARevokedKeyGets401ThatNamesTheCause(t *testing.T) {
	inVirtualTime(t, func(t *testing.T, r *rig) {
		require.Equal(t, http.StatusOK, r.list().status)
		r.fake.RevokeKey(linkharbortest.KeyID)

		// Callers that follow the vendor's advice get a new token after each 401.
		for range 20 {
			got := r.create()
			assert.Equal(t, http.StatusUnauthorized, got.status)
			assert.Contains(t, got.Message, "refuses the proxy's key")
			r.renewToken()
		}

		assert.Equal(t, 2, r.fake.Stats().Exchanges)
		assert.Len(t, r.logs.after(`WARN msg="token exchange failed"`), 1)
		assert.Empty(t, r.logs.after(linkharbortest.KeySecret))
	})
}

func TestALockedKeyGets401ThatSaysForHowLong(t *testing.T) {
	inVirtualTime(t, func(t *testing.T, r *rig) {
		const lock = `{"error":"api_key_locked","details":{"retry_after_sec":600}}`
		r.fake.Inject(linkharbortest.Fault{Path: "/v1/token", Status: 403, Body: lock})

		got := r.list()

		assert.Equal(t, http.StatusUnauthorized, got.status)
		assert.Equal(t, "api_key_locked", got.Code)
		assert.Equal(t, 600, got.Details.RetryAfterSec)
	})
}

func TestAnOutageIsToldInPlainWords(t *testing.T) {
	for status, failure := range map[int]string{502: "502", 0: "connection refused"} {
		inVirtualTime(t, func(t *testing.T, r *rig) {
			r.list()
			r.fake.Inject(linkharbortest.Outage(time.Hour, status))
			together(8, func() reply { return r.create("Prefer: wait=5") })

			got := r.create("Prefer: wait=5")

			assert.Regexp(t, "^Not sent: the service is unavailable; the last failure: [^;]*"+failure+"[^;]*$", got.Message)
		})
	}
}
