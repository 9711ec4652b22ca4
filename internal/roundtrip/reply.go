package roundtrip

import (
	"bytes"
	"cmp"
	"net/http"
	"strings"
	"time"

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

	// QuotaHeaders holds the reply's quota headers.
	QuotaHeaders wire.QuotaHeaders

	// Cached says that the reply came from a cache, so that its QuotaHeaders are out of date.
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
	r.QuotaHeaders = wire.ParseQuotaHeaders(resp.Header)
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
