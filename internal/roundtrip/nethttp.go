// This file serves other libraries, which send through the SDK with net/http's own types.

package roundtrip

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"strconv"
	"strings"

	"github.com/linkharbor/linkharbor/internal/wire"
)

// ManagedHeaders lists the headers that only the SDK and net/http may set. Accept-Encoding is
// among them because setting it turns off net/http's decompression.
func ManagedHeaders() []string {
	return []string{"Authorization", "Host", "Content-Length", "Transfer-Encoding", "Accept-Encoding"}
}

// Adopt adds the headers and the body of another library's request to r, and sets
// r.WholeFailure. It leaves out the [ManagedHeaders], and a header that r already has stays.
//
// It fails for a request that net/http would refuse to send. If net/http found the fault, it
// would look like a failure on the network, and be retried or taken to have been sent.
func (r *Request) Adopt(req *http.Request) error {
	query := req.URL.RawQuery
	queryIsEscaped := !wire.HasControl(query) && !strings.Contains(query, " ")
	if req.URL.Opaque != "" || !queryIsEscaped {
		return errors.New("the URL is opaque, or its query is not escaped")
	}

	header, err := adoptableHeader(req.Header)
	if err != nil {
		return err
	}
	maps.Copy(header, r.Header)

	r.Header = header
	r.WholeFailure = true

	if req.Body != nil {
		r.Body, err = io.ReadAll(req.Body)
		if err != nil {
			return fmt.Errorf("reading the request body: %w", err)
		}
	}

	size := int64(len(r.Body))
	if req.ContentLength > 0 && size != req.ContentLength {
		return fmt.Errorf("ContentLength is %d, but the body has %d bytes", req.ContentLength, size)
	}
	return nil
}

// adoptableHeader returns a copy of foreign with canonical names, and without the
// ManagedHeaders. It fails if a name or a value cannot be sent.
func adoptableHeader(foreign http.Header) (http.Header, error) {
	header := http.Header{}
	for name, values := range foreign {
		for _, value := range values {
			if !wire.IsToken(name) || strings.ContainsFunc(value, isForbiddenInValue) {
				return nil, errors.New("a header holds a character that HTTP forbids")
			}
			header.Add(name, value)
		}
	}

	for _, name := range ManagedHeaders() {
		header.Del(name)
	}
	return header, nil
}

// isForbiddenInValue reports whether HTTP forbids r in a header's value. It forbids all of
// ASCII's control characters but the tab.
func isForbiddenInValue(r rune) bool {
	const del = 0x7f

	isControl := r < ' ' || r == del
	return isControl && r != '\t'
}

// Response returns r as the response that net/http would have given to req.
func (r *Reply) Response(req *http.Request) *http.Response {
	header := r.Header.Clone()
	if header == nil {
		header = http.Header{}
	}

	// A body that was cut short gives what came, and then the error.
	var body io.Reader = bytes.NewReader(r.Body)
	if r.Cut != nil {
		body = io.MultiReader(body, brokenReader{err: r.Cut})
	}

	length := int64(len(r.Body))
	lacksDeclaredBytes := req.Method == http.MethodHead || r.Cut != nil
	if lacksDeclaredBytes {
		length = r.DeclaredLength
	}

	return &http.Response{
		StatusCode:    r.Status,
		Status:        strconv.Itoa(r.Status) + " " + http.StatusText(r.Status),
		Proto:         "HTTP/1.1",
		ProtoMajor:    1,
		ProtoMinor:    1,
		Header:        header,
		Body:          io.NopCloser(body),
		ContentLength: length,
		Request:       req,
	}
}

// brokenReader fails every read with err.
type brokenReader struct {
	err error
}

func (r brokenReader) Read([]byte) (int, error) {
	return 0, r.err
}

// Peek returns up to [MaxErrorBytes] from the start of resp's body. It replaces resp.Body with
// one that still gives the whole body.
func Peek(resp *http.Response) []byte {
	if resp.Body == nil {
		return nil
	}

	// If the read fails, the caller's own read will meet the error again.
	start, _ := io.ReadAll(io.LimitReader(resp.Body, MaxErrorBytes))

	resp.Body = peekedBody{
		Reader: io.MultiReader(bytes.NewReader(start), resp.Body),
		Closer: resp.Body,
	}
	return start
}

// peekedBody gives what Peek has read and then the rest, and closes the original body.
type peekedBody struct {
	io.Reader
	io.Closer
}
