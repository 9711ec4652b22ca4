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

// MaxErrorBytes is how much of a failure's body is read, unless [Request.WholeFailure] is set.
const MaxErrorBytes = 64 << 10

// Reply is the server's answer to one request, with its body in memory.
type Reply struct {
	// Status is 0 if no answer came. Only Sent is set then.
	Status int

	Header http.Header
	Body   []byte

	// Cut says why the Body of a failure is not whole. It is nil if it is.
	Cut error

	// DeclaredLength is the Content-Length that the server gave, or -1 if it gave none.
	DeclaredLength int64

	// Sent and Received are when the request left and when the reply's headers came, on the
	// local clock.
	Sent     time.Time
	Received time.Time

	// Date is the reply's Date header. It is zero if that is missing or unreadable.
	Date time.Time

	// ServerNow is the server's time when it replied: Date, or else an estimate.
	ServerNow time.Time

	// Figures holds the reply's quota headers.
	Figures wire.Figures

	// Cached says that the reply came from a cache, so that its Figures are out of date.
	Cached bool
}

// ReadHead fills in r from resp's status and headers, and notes the time as Received. It does
// not touch the body.
func (r *Reply) ReadHead(resp *http.Response, dates *wire.Dates) {
	r.Status = resp.StatusCode
	r.Header = resp.Header
	r.DeclaredLength = resp.ContentLength
	r.Received = time.Now()

	r.Date = dates.Parse(resp.Header)
	r.ServerNow = cmp.Or(r.Date, r.Received)
	r.Figures = wire.ParseFigures(resp.Header)
}

// Succeeded reports whether the status is a 2xx.
func (r *Reply) Succeeded() bool {
	return r.Status >= 200 && r.Status < 300
}

// IsWebPage reports whether the reply is HTML. The service sends none, so such a reply comes
// from something in between, such as a proxy.
func (r *Reply) IsWebPage() bool {
	contentType := strings.ToLower(r.Header.Get("Content-Type"))
	return strings.HasPrefix(contentType, "text/html")
}

// ErrorBody reads the reply as a failure, and returns that with a copy of the headers. Both are
// safe to print, since secrets are struck out wherever the server has echoed them.
//
// The headers add to what the body says: they give the request's id if the body does not, and
// the wait is the longer of the two.
func (r *Reply) ErrorBody(secrets []string) (wire.ErrorBody, http.Header) {
	hide := secret.Redactor(secrets)

	body := wire.ParseErrorBody(r.Body)
	body.Code = hide(body.Code)
	body.Message = hide(body.Message)
	body.RequestID = hide(cmp.Or(body.RequestID, r.Header.Get("X-Request-Id")))

	// Striking out a secret can break the JSON around it.
	body.Details = json.RawMessage(hide(string(body.Details)))
	if !json.Valid(body.Details) {
		body.Details = nil
	}

	// A body that is not in the service's format, such as a proxy's page, is quoted instead.
	saysNothing := body.Code == "" && body.Message == ""
	if saysNothing && len(r.Body) > 0 {
		body.Message = r.excerpt(hide)
	}

	wait, inHeader := wire.RetryAfter(r.Header, r.ServerNow)
	body.RetryAfter = max(body.RetryAfter, wait)
	body.HasRetryAfter = body.HasRetryAfter || inHeader

	return body, publicHeader(r.Header, hide)
}

// excerpt returns the content type and the start of the body, on one line.
func (r *Reply) excerpt(hide func(string) string) string {
	const maxCharacters = 120

	contentType := cmp.Or(r.Header.Get("Content-Type"), "no content type")

	// Secrets are struck out before the text is cut to an excerpt, or half of one could remain.
	start := r.Body[:min(len(r.Body), MaxErrorBytes)]
	text := hide(string(start))

	return fmt.Sprintf("%s: %s", wire.Printable(contentType, maxCharacters), wire.Printable(text, maxCharacters))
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

// Clone returns a copy of r with its own Header and Body.
func (r *Reply) Clone() *Reply {
	clone := *r
	clone.Header = r.Header.Clone()
	clone.Body = bytes.Clone(r.Body)
	return &clone
}

// Size returns about how many bytes r keeps in memory.
func (r *Reply) Size() int {
	// This allows for the struct itself, and for the map of the headers.
	const fixedBytes = 1 << 10

	size := fixedBytes + cap(r.Body)
	for name, values := range r.Header {
		for _, value := range values {
			size += len(name) + len(value)
		}
	}
	return size
}
