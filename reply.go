package linkharbor

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"strings"
	"time"

	"github.com/linkharbor/linkharbor/internal/secret"
	"github.com/linkharbor/linkharbor/internal/wire"
)

// reply is one answer, read in full. Its status is 0 if none came.
type reply struct {
	status         int
	header         http.Header
	body           []byte
	declaredLength int64
	sent, received time.Time
	date           time.Time
	figures        wire.Figures
}

func (r *reply) readHead(resp *http.Response, dates *wire.Dates) {
	r.status, r.header, r.declaredLength, r.received = resp.StatusCode, resp.Header, resp.ContentLength, time.Now()
	r.date, r.figures = dates.Parse(resp.Header), wire.ParseFigures(resp.Header)
}

func (r *reply) succeeded() bool { return r.status >= 200 && r.status < 300 }

func (r *reply) contentType() string { return r.header.Get("Content-Type") }

// apiError describes the reply as a failure. serverNow stands in for a missing
// Date, and secrets are struck out wherever the server echoes them.
func (r *reply) apiError(serverNow time.Time, secrets ...string) *APIError {
	const (
		maxExcerpt   = 120
		distantReset = 2 * time.Minute // no minute's window accounts for more
	)
	hide := secret.Redactor(secrets)
	f := wire.ParseFailure(r.body)
	e := &APIError{
		StatusCode: r.status,
		Code:       hide(f.Code),
		Message:    hide(f.Message),
		RequestID:  hide(cmp.Or(f.RequestID, r.header.Get("X-Request-Id"))),
		Header:     publicHeader(r.header, hide),
		receivedAt: r.received,
	}
	if details := json.RawMessage(hide(string(f.Details))); json.Valid(details) {
		e.Details = details
	}
	if f.Code == "" && f.Message == "" && len(r.body) > 0 {
		start := hide(string(r.body[:min(len(r.body), maxErrorBytes)]))
		e.Message = fmt.Sprintf("%s: %s", wire.Printable(cmp.Or(r.contentType(), "no content type"), maxExcerpt), wire.Printable(start, maxExcerpt))
	}
	serverNow = cmp.Or(r.date, serverNow)
	wait, inHeader := wire.RetryAfter(r.header, serverNow)
	e.RetryAfter, e.namesWait = max(wait, f.RetryAfter), inHeader || f.HasRetryAfter

	daily := r.figures.Daily
	untilReset := min(daily.Reset.Sub(serverNow), wire.MaxWait)
	e.exhausted = r.status == http.StatusTooManyRequests && daily.Room() == wire.Count{Known: true} &&
		!r.figures.Credits.Positive() && untilReset > distantReset
	if e.Is(ErrQuotaExhausted) && untilReset > 0 {
		e.RetryAfter = untilReset
	}
	return e
}

// publicHeader is a copy that is safe to print with an error.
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

// decoder takes in a successful reply.
type decoder interface {
	decodeReply(contentType string, body []byte) error
}

func decoderFor(out any) (decoder, error) {
	if v := reflect.ValueOf(out); out != nil && (v.Kind() != reflect.Pointer || v.IsNil()) {
		return nil, fmt.Errorf("linkharbor: out must be nil or a pointer to a value, not %T", out)
	}
	if raw, ok := out.(*[]byte); ok {
		return (*bytesDecoder)(raw), nil
	}
	return jsonDecoder{out}, nil
}

type bytesDecoder []byte

func (d *bytesDecoder) decodeReply(_ string, body []byte) error {
	*d = body
	return nil
}

type jsonDecoder struct{ out any }

func (d jsonDecoder) decodeReply(contentType string, body []byte) error {
	switch {
	case len(bytes.TrimSpace(body)) == 0:
		return nil
	case d.out != nil:
		return wire.Decode(body, d.out)
	case strings.HasPrefix(strings.ToLower(contentType), "text/html"):
		return errors.New("it is a web page") // from a proxy, so the call may not have arrived
	}
	return nil
}
