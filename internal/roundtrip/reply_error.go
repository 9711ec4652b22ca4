package roundtrip

// This file reads a reply as a failure, in a form that is safe to print.

import (
	"cmp"
	"encoding/json"
	"mime"
	"net/http"
	"slices"
	"strings"

	"github.com/linkharbor/linkharbor/internal/secret"
	"github.com/linkharbor/linkharbor/internal/wire"
)

// ErrorBody reads the reply as a failure, and returns that with a copy of the headers. credentials and
// query are the request's, and are struck out wherever the server has echoed them.
//
// Only the service's own words are kept. A gateway may echo the request in any encoding, so nothing
// could be sure to strike a secret out of its page.
//
// The headers add to what the body says: they give the request's id if the body does not, and
// the wait is the longer of the two.
func (r *Reply) ErrorBody(credentials []string, query string) (wire.ErrorBody, http.Header) {
	body := wire.ParseErrorBody(r.Body)

	isFromService := wire.IsCode(body.Code) || r.WasCounted()
	if !isFromService {
		body.Message = ""
		body.Details = nil

		// One word is still a name to match on, but a sentence may quote the request.
		if !wire.IsToken(body.Code) {
			body.Code = ""
		}
	}

	// Only credentials are struck out of the code. It decides what kind of failure this is, so it must stay
	// whole even if the query has the same word.
	body.Code = secret.Redactor(credentials)(body.Code)

	hide := secret.Redactor(slices.Concat(credentials, secret.InQuery(query)))
	body.Message = hide(body.Message)
	body.RequestID = hide(cmp.Or(body.RequestID, r.Header.Get("X-Request-Id")))
	body.Details = wire.MapStrings(body.Details, hide)

	wait, inHeader := wire.RetryAfter(r.Header, r.ServerNow)
	body.RetryAfter = max(body.RetryAfter, wait)
	body.HasRetryAfter = body.HasRetryAfter || inHeader

	return body, publicHeader(r.Header, hide)
}

// WasCounted reports whether the reply is JSON and names its rate-limit bucket, as only the service's do.
func (r *Reply) WasCounted() bool {
	return r.QuotaHeaders.Rate.Bucket != "" && json.Valid(r.Body)
}

// MediaType returns the type of the body, such as "text/html". It is empty if there is no body, or no
// Content-Type that can be read.
func (r *Reply) MediaType() string {
	if len(r.Body) == 0 {
		return ""
	}

	mediaType, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type"))
	return mediaType
}

// publicHeader returns a copy of header that is safe to print. It has no cookies, no query in
// Location, and nothing that hide strikes out.
func publicHeader(header http.Header, hide func(string) string) http.Header {
	public := header.Clone()
	public.Del("Set-Cookie")

	for name, values := range public {
		for i, value := range values {
			if name == "Location" {
				value, _, _ = strings.Cut(value, "?")
			}
			values[i] = hide(value)
		}
	}
	return public
}
