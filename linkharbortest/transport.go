package linkharbortest

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
)

// Transport returns a transport that hands every request to the Server in memory,
// whatever the request's host. It uses no socket, so it works under testing/synctest.
//
// A request that gets no reply fails with its context's error, if the context has ended.
// Otherwise a dropped connection gives [io.ErrUnexpectedEOF], and a refused one gives a
// [*net.OpError].
func (s *Server) Transport() http.RoundTripper {
	return transport{server: s}
}

type transport struct {
	server *Server
}

// RoundTrip runs the Server on the caller's goroutine.
func (t transport) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.Body != nil {
		// A RoundTripper must close the body. It is only read, so an error changes nothing.
		defer func() { _ = req.Body.Close() }()
	}

	recorder := httptest.NewRecorder()
	if err := t.serveCatchingAbort(recorder, asInbound(req)); err != nil {
		// Like net/http, tell a client that has given up about its own context.
		if contextErr := req.Context().Err(); contextErr != nil {
			return nil, contextErr
		}
		return nil, err
	}

	resp := recorder.Result()
	resp.Request = req
	return resp, nil
}

// serveCatchingAbort serves r. A route's handler may panic with http.ErrAbortHandler to
// drop the connection, as it could under net/http. Any other panic reaches the test.
func (t transport) serveCatchingAbort(w http.ResponseWriter, r *http.Request) (err error) {
	defer func() {
		panicValue := recover()
		if panicValue == nil {
			return
		}

		panicErr, isError := panicValue.(error)
		isAbort := isError && errors.Is(panicErr, http.ErrAbortHandler)
		if !isAbort {
			panic(panicValue)
		}
		err = io.ErrUnexpectedEOF
	}()

	return t.server.serve(w, r)
}

// asInbound returns a copy of a client's request, with the fields that net/http fills in
// for a handler.
func asInbound(req *http.Request) *http.Request {
	inbound := req.Clone(req.Context())
	inbound.RequestURI = req.URL.RequestURI()
	if inbound.Body == nil {
		inbound.Body = http.NoBody
	}
	return inbound
}
