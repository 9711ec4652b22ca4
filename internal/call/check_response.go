package call

import (
	"net/http"

	"github.com/linkharbor/linkharbor/internal/retry"
	"github.com/linkharbor/linkharbor/internal/roundtrip"
)

// ErrorOfResponse returns the error for a response that came by another client, and is no 2xx. head
// holds its status and headers. The body can still be read afterwards.
func ErrorOfResponse(resp *http.Response, head *roundtrip.Reply, errors Errors) error {
	head.Body = roundtrip.Peek(resp)
	req := requestOf(resp)
	answer := newAnswer(sentRequest{request: req}, head, errors)

	// No retry stage has seen this response, so it falls to this function to say that a write
	// which got a 5xx may have taken effect.
	isWrite := req.Method != "" && !roundtrip.IsRead(req.Method)
	if isWrite && judgeAnswer(answer, 0).MayHaveRun {
		policy := retry.Default()
		return answer.ErrorFor(unknownOutcome(policy.Repeats(req.Method)))
	}
	return answer.ErrorFor(nil)
}

// requestOf returns as much as is known of the request that resp answers. An error about resp needs
// it in order to strike out that request's secrets.
func requestOf(resp *http.Response) *roundtrip.Request {
	// A response that was built by hand, as in a test, may have none.
	if resp.Request == nil || resp.Request.URL == nil {
		return new(roundtrip.Request)
	}

	return &roundtrip.Request{
		Method:        resp.Request.Method,
		URL:           *resp.Request.URL,
		Authorization: resp.Request.Header.Get("Authorization"),
	}
}
