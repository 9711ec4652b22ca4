package call

import (
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/linkharbor/linkharbor/internal/retry"
	"github.com/linkharbor/linkharbor/internal/roundtrip"
	"github.com/linkharbor/linkharbor/internal/serverclock"
)

type answerWith func() (*http.Response, error)

func (f answerWith) RoundTrip(*http.Request) (*http.Response, error) { return f() }

func TestTheSendStageClassifies(t *testing.T) {
	status := func(code int) answerWith {
		return func() (*http.Response, error) { return &http.Response{StatusCode: code}, nil }
	}
	failure := func(err error) answerWith { return func() (*http.Response, error) { return nil, err } }
	for name, c := range map[string]struct {
		answer answerWith
		want   retry.Attempt
	}{
		"204":            {status(204), retry.Attempt{}},
		"401":            {status(401), retry.Attempt{Kind: retry.Unauthorized}},
		"303":            {status(303), retry.Attempt{MayHaveRun: true}},
		"307":            {status(307), retry.Attempt{}},
		"404":            {status(404), retry.Attempt{}},
		"408":            {status(408), retry.Attempt{Kind: retry.Transient}},
		"429":            {status(429), retry.Attempt{Kind: retry.Throttled, Wait: 7 * time.Second}},
		"501":            {status(501), retry.Attempt{}},
		"502":            {status(502), retry.Attempt{Kind: retry.Transient, MayHaveRun: true}},
		"a dropped line": {failure(&url.Error{URL: "?q=private", Err: io.EOF}), retry.Attempt{Kind: retry.Transient, MayHaveRun: true}},
		"no such host":   {failure(&net.DNSError{}), retry.Attempt{Kind: retry.Transient}},
		"no TLS":         {failure(tls.RecordHeaderError{RecordHeader: [5]byte([]byte("HTTP/"))}), retry.Attempt{}},
	} {
		stage := sendStage{sender: &roundtrip.Sender{Transport: c.answer, Clock: new(serverclock.Clock)}, activity: new(activity), errors: testErrors{}, defaultWait: 7 * time.Second}
		res := stage.do(t.Context(), requestTo("POST"))
		c.want.Sent = true
		assert.Equal(t, c.want, res.Attempt, name)
		assert.Equal(t, name == "204", res.err == nil, name)
		assert.NotContains(t, fmt.Sprint(res.err), "private")
	}
}
