package linkharbortest

import (
	"cmp"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
)

// Transport returns a transport that hands every request to the Server in memory,
// whatever its host.
func (s *Server) Transport() http.RoundTripper { return transport{s} }

type transport struct{ server *Server }

func (t transport) RoundTrip(req *http.Request) (resp *http.Response, err error) {
	inbound := req.Clone(req.Context())
	inbound.RequestURI = req.URL.RequestURI()
	if inbound.Body == nil {
		inbound.Body = http.NoBody
	}
	defer func(body io.Closer) {
		_ = body.Close() // it has been read
		if p := recover(); p != nil {
			if abort, ok := p.(error); !ok || !errors.Is(abort, http.ErrAbortHandler) {
				panic(p)
			}
			resp, err = nil, cmp.Or(req.Context().Err(), io.ErrUnexpectedEOF)
		}
	}(inbound.Body)
	recorder := httptest.NewRecorder()
	if err := t.server.serve(recorder, inbound); err != nil {
		return nil, cmp.Or(req.Context().Err(), err)
	}
	resp = recorder.Result()
	resp.Request = req
	return resp, nil
}
