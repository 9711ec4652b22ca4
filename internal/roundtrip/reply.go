package roundtrip

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/linkharbor/linkharbor/internal/secret"
	"github.com/linkharbor/linkharbor/internal/wire"
)

// MaxErrorBytes is how much of a failure's body is looked at.
const MaxErrorBytes = 64 << 10

// Reply is one answer, read in full. Its Status is 0 if none came.
type Reply struct {
	Status         int
	Header         http.Header
	Body           []byte
	Cut            error // why the Body of a failure is not whole
	DeclaredLength int64
	Sent, Received time.Time
	Date           time.Time // zero if the reply has none
	ServerNow      time.Time // Date, or else an estimate of it
	Figures        wire.Figures
	Cached         bool // it says nothing of the server today
}

// ReadHead takes in all of resp but its body.
func (r *Reply) ReadHead(resp *http.Response, dates *wire.Dates) {
	r.Status, r.Header, r.DeclaredLength, r.Received = resp.StatusCode, resp.Header, resp.ContentLength, time.Now()
	r.Date, r.Figures = dates.Parse(resp.Header), wire.ParseFigures(resp.Header)
	r.ServerNow = cmp.Or(r.Date, r.Received)
}

// Succeeded reports a 2xx.
func (r *Reply) Succeeded() bool { return r.Status >= 200 && r.Status < 300 }

// IsWebPage reports HTML, which only something between us and the service sends.
func (r *Reply) IsWebPage() bool {
	return strings.HasPrefix(strings.ToLower(r.Header.Get("Content-Type")), "text/html")
}

// ErrorBody reads the reply as a failure, and returns it with a copy of the header.
// Both are safe to print: secrets are struck out wherever the server echoes them.
func (r *Reply) ErrorBody(secrets []string) (wire.ErrorBody, http.Header) {
	const maxExcerpt = 120
	hide := secret.Redactor(secrets)
	body := r.Body[:min(len(r.Body), MaxErrorBytes)]
	f := wire.ParseErrorBody(r.Body)
	f.Code, f.Message, f.RequestID = hide(f.Code), hide(f.Message), hide(cmp.Or(f.RequestID, r.Header.Get("X-Request-Id")))
	if f.Details = json.RawMessage(hide(string(f.Details))); !json.Valid(f.Details) {
		f.Details = nil
	}
	if f.Code == "" && f.Message == "" && len(body) > 0 {
		contentType := cmp.Or(r.Header.Get("Content-Type"), "no content type")
		f.Message = fmt.Sprintf("%s: %s", wire.Printable(contentType, maxExcerpt), wire.Printable(hide(string(body)), maxExcerpt))
	}
	wait, inHeader := wire.RetryAfter(r.Header, r.ServerNow)
	f.RetryAfter, f.HasRetryAfter = max(wait, f.RetryAfter), inHeader || f.HasRetryAfter
	return f, publicHeader(r.Header, hide)
}

func publicHeader(h http.Header, hide func(string) string) http.Header {
	h = h.Clone()
	h.Del("Set-Cookie")
	for name, values := range h {
		for i, value := range values {
			if name == "Location" {
				value, _, _ = strings.Cut(value, "?")
			}
			values[i] = hide(value)
		}
	}
	return h
}

// Clone returns a copy that shares nothing that can be changed.
func (r *Reply) Clone() *Reply {
	own := *r
	own.Header, own.Body = r.Header.Clone(), bytes.Clone(r.Body)
	return &own
}

// Size is about how many bytes r keeps in memory.
func (r *Reply) Size() int {
	const fixedBytes = 1 << 10 // the struct, and the header's map
	size := fixedBytes + cap(r.Body)
	for name, values := range r.Header {
		for _, value := range values {
			size += len(name) + len(value)
		}
	}
	return size
}
