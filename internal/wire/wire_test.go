package wire

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var noon = time.Date(2026, 9, 21, 12, 0, 0, 0, time.UTC)

func TestRetryAfter(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"1.5":                                   1500 * time.Millisecond,
		"1e999":                                 MaxWait,
		"Mon, 21 Sep 2026 12:00:30 GMT":         30 * time.Second,
		"Monday, 21-Sep-26 12:00:30 GMT":        30 * time.Second,
		"Mon Sep 21 12:00:30 2026":              30 * time.Second,
		"Mon, 21 Sep 2026 11:00:00 GMT":         0,
		"5, Mon, 21 Sep 2026 12:00:30 GMT, 7":   30 * time.Second,
		"Mon, 21 Sep 2026 12:00:30 GMT,junk,40": 40 * time.Second,
	} {
		got, found := RetryAfter(http.Header{"Retry-After": {text}}, noon)
		assert.True(t, found, text)
		assert.Equal(t, want, got, text)
	}
	for _, text := range []string{"", "NaN", "Inf", "-3", "3s", "Mon, 21 Sep", ","} {
		_, found := RetryAfter(http.Header{"Retry-After": {text}}, noon)
		assert.False(t, found, text)
	}
}

func TestParseErrorBody(t *testing.T) {
	assert.Equal(t, ErrorBody{Code: "quota_exceeded", Message: "m"}, ParseErrorBody([]byte(`{"status":"error","error":{"code":"quota_exceeded","message":"m"}}`)))
	assert.Equal(t, ErrorBody{Code: "c", RetryAfter: 2 * time.Second, HasRetryAfter: true},
		ParseErrorBody([]byte(`{"error":"c","message":7,"details":null,"retry_after_sec":"2"}`)))
	assert.Zero(t, ParseErrorBody([]byte(`<html>`)))
}

func FuzzQuotaHeaders(f *testing.F) {
	f.Add("600", "599", "1840", "4.20", "2026-09-22T00:00:00Z")
	f.Add("600, 600;w=60", "-1", "9223372036854775807", "1e9", "1795564800")
	f.Add("", "9223372036854775807", "9223372036854775807", "-0.0", "0000-01-01T00:00:00+23:59")
	f.Fuzz(func(t *testing.T, limit, remaining, used, credits, reset string) {
		h := http.Header{}
		for name, value := range map[string]string{
			"X-RateLimit-Limit": limit, "X-RateLimit-Remaining": remaining, "X-RateLimit-Bucket": credits,
			"X-Quota-Limit": limit, "X-Quota-Free-Remaining": remaining, "X-Quota-Used": used, "X-Quota-Network-Used": used,
			"X-Credits-Remaining": credits, "X-Quota-Reset": reset,
		} {
			h.Set(name, value)
		}
		got := ParseQuotaHeaders(h)
		require.True(t, 0 <= got.Rate.Remaining && got.Rate.Remaining <= got.Rate.Limit)
		requirePrintable(t, got.Rate.Bucket, 64)
		d := got.Daily
		require.GreaterOrEqual(t, min(d.Limit.N, d.Used.N, d.Free.N, d.Network.N, d.Room().N), 0)
		require.Equal(t, got.Credits.Cmp("0") > 0, got.Credits.Positive())
		_, err := json.Marshal(d.Reset)
		require.NoError(t, err, "a snapshot must marshal")
	})
}

func FuzzRetryAfter(f *testing.F) {
	f.Add("37", "Mon, 21 Sep 2026 12:00:30 GMT")
	f.Add("0x1p9999", "1, 2")
	f.Fuzz(func(t *testing.T, first, second string) {
		one, foundOne := RetryAfter(http.Header{"Retry-After": {first}}, noon)
		both, found := RetryAfter(http.Header{"Retry-After": {first, second}}, noon)
		require.True(t, 0 <= one && one <= both && both <= MaxWait)
		require.True(t, found || !foundOne && both == 0)
	})
}

func FuzzErrorBody(f *testing.F) {
	f.Add([]byte(`{"error":"api_key_locked","message":"a\nb","details":{"retry_after_sec":600}}`))
	f.Add([]byte(`{"status":"error","error":{"code":"x","param":"q"},"retry_after_sec":1e400}`))
	f.Fuzz(func(t *testing.T, body []byte) {
		got := ParseErrorBody(body)
		require.True(t, 0 <= got.RetryAfter && got.RetryAfter <= MaxWait)
		require.True(t, got.Details == nil || json.Valid(got.Details))
		requirePrintable(t, Printable(got.Message+string(body), 20), 20)
	})
}

func requirePrintable(t *testing.T, text string, limit int) {
	t.Helper()
	require.True(t, utf8.ValidString(text) && !strings.ContainsFunc(text, unicode.IsControl), "%q", text)
	require.LessOrEqual(t, utf8.RuneCountInString(text), limit)
}

func TestDatesFollowTheHeader(t *testing.T) {
	var dates Dates
	for _, want := range []time.Time{noon, noon, noon.Add(time.Second), noon} {
		assert.Equal(t, want, dates.Parse(http.Header{"Date": {want.Format(http.TimeFormat)}}))
	}
	assert.Zero(t, dates.Parse(http.Header{}))
	assert.Zero(t, dates.Parse(http.Header{"Date": {"noon"}}))
}
