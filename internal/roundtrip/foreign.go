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

// ManagedHeaders lists the headers that are not the caller's to set. Accept-Encoding
// would turn off decompression.
func ManagedHeaders() []string {
	return []string{"Authorization", "Host", "Content-Length", "Transfer-Encoding", "Accept-Encoding"}
}

// Adopt adds the headers and body of another library's request to r. It refuses what
// net/http would, so that such a request is neither retried nor taken for sent.
func (r *Request) Adopt(req *http.Request) (err error) {
	if query := req.URL.RawQuery; req.URL.Opaque != "" || wire.HasControl(query) || strings.Contains(query, " ") {
		return errors.New("the URL is opaque, or its query is not escaped")
	}
	header := http.Header{}
	for name, values := range req.Header {
		for _, value := range values {
			if !wire.IsToken(name) || strings.ContainsFunc(value, func(r rune) bool { return r < ' ' && r != '\t' || r == 0x7f }) {
				return errors.New("a header holds a character that HTTP forbids")
			}
			header.Add(name, value)
		}
	}
	for _, name := range ManagedHeaders() {
		header.Del(name)
	}
	maps.Copy(header, r.Header)
	if r.Header, r.WholeFailure = header, true; req.Body != nil {
		if r.Body, err = io.ReadAll(req.Body); err != nil {
			return fmt.Errorf("reading the request body: %w", err)
		}
	}
	if size := int64(len(r.Body)); req.ContentLength > 0 && size != req.ContentLength {
		return fmt.Errorf("ContentLength is %d, but the body has %d bytes", req.ContentLength, size)
	}
	return nil
}

// Response returns r as net/http would have, in answer to req.
func (r *Reply) Response(req *http.Request) *http.Response {
	resp := &http.Response{
		StatusCode: r.Status, Status: strconv.Itoa(r.Status) + " " + http.StatusText(r.Status),
		Proto: "HTTP/1.1", ProtoMajor: 1, ProtoMinor: 1, Request: req,
		Header: r.Header.Clone(), Body: io.NopCloser(bytes.NewReader(r.Body)), ContentLength: int64(len(r.Body)),
	}
	if resp.Header == nil {
		resp.Header = http.Header{}
	}
	if req.Method == http.MethodHead || r.Cut != nil {
		resp.ContentLength = r.DeclaredLength
	}
	if r.Cut != nil {
		resp.Body = io.NopCloser(io.MultiReader(resp.Body, brokenReader{r.Cut}))
	}
	return resp
}

type brokenReader struct{ err error }

func (r brokenReader) Read([]byte) (int, error) { return 0, r.err }

// Peek returns the start of resp's body, and leaves all of it to be read.
func Peek(resp *http.Response) []byte {
	if resp.Body == nil {
		return nil
	}
	start, _ := io.ReadAll(io.LimitReader(resp.Body, MaxErrorBytes)) // the caller's own read meets the error again
	resp.Body = struct {
		io.Reader
		io.Closer
	}{io.MultiReader(bytes.NewReader(start), resp.Body), resp.Body}
	return start
}
