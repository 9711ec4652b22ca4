package linkharbortest

// This file follows one request from its arrival to its reply.

import (
	"bytes"
	"context"
	"errors"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"time"
)

// maxURIBytes is the service's limit on the length of the path and the query together.
const maxURIBytes = 16 << 10

// ServeHTTP answers a request as the service would, so that the Server can be given to an
// [http.Server]. Where a [Fault] leaves a request without a reply, it panics with
// [http.ErrAbortHandler], which makes net/http drop the connection.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if err := s.serve(w, r); err != nil {
		panic(http.ErrAbortHandler)
	}
}

// serve writes the reply to w. If the client is to get no reply, serve writes nothing and
// returns the error that the client should see instead.
func (s *Server) serve(w http.ResponseWriter, r *http.Request) error {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return io.ErrUnexpectedEOF
	}
	// A route's handler reads the body again.
	r.Body = io.NopCloser(bytes.NewReader(body))

	// A request that the client gives up on its way here is neither handled nor recorded.
	if err := s.travel(r.Context()); err != nil {
		return io.ErrUnexpectedEOF
	}
	arrived := time.Now()

	// The reply is built in a recorder, so that a fault can still replace it.
	reply := httptest.NewRecorder()
	fault := s.takeFault(r)
	applied := false
	if fault == nil || fault.letsRequestThrough() {
		s.answer(reply, r, body)
		applied = reply.Code/100 == 2
	}
	if fault != nil {
		reply = fault.replyInPlaceOf(reply)
	}

	s.addDate(reply.Header())
	s.record(Request{
		At:      arrived,
		Method:  r.Method,
		URI:     r.URL.RequestURI(),
		Header:  r.Header.Clone(),
		Body:    body,
		Status:  reply.Code,
		Applied: applied,
	})

	return s.deliver(r.Context(), w, reply, fault)
}

// answer hands a request to the part of the service that it is for.
func (s *Server) answer(w *httptest.ResponseRecorder, r *http.Request, body []byte) {
	if len(r.URL.RequestURI()) > maxURIBytes {
		// The vendor gives the limit but no status, so the 414 is the fake's choice.
		writeError(w, http.StatusRequestURITooLong, errorBody{Message: "URL too long"})
		return
	}

	isPost := r.Method == http.MethodPost
	switch {
	case isPost && r.URL.Path == tokenPath:
		s.answerExchange(w, body)
	case isPost && strings.HasPrefix(r.URL.Path, ingestPrefix):
		s.answerIngest(w, r, body)
	default:
		s.answerAPI(w, r, body)
	}
}

func (s *Server) answerExchange(w http.ResponseWriter, body []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.auth.exchange(w, body)
}

func (s *Server) answerIngest(w http.ResponseWriter, r *http.Request, body []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.ingest.receive(w, r, body)
}

// deliver copies reply to w, or returns the error that the client sees instead. fault is
// nil if the request met none.
func (s *Server) deliver(
	ctx context.Context, w http.ResponseWriter, reply *httptest.ResponseRecorder, fault *injectedFault,
) error {
	if fault != nil && fault.Hang {
		<-ctx.Done()
	}
	if fault != nil && fault.Refuse {
		// A failure to dial is how a client knows that its request never left.
		return &net.OpError{Op: "dial", Net: "tcp", Err: errors.New("connection refused")}
	}
	if reply.Code == noReply {
		return io.ErrUnexpectedEOF
	}

	if err := s.travel(ctx); err != nil {
		return io.ErrUnexpectedEOF
	}

	maps.Copy(w.Header(), reply.Header())
	w.WriteHeader(reply.Code)
	_, _ = reply.Body.WriteTo(w) // This fails only if the client has left.
	return nil
}

// travel waits as long as a request or a reply takes to cross the network. It returns the
// context's error if the client has given up.
func (s *Server) travel(ctx context.Context) error {
	legTime := s.nextLegTime()
	if legTime <= 0 {
		return ctx.Err()
	}

	select {
	case <-time.After(legTime):
		return ctx.Err()
	case <-ctx.Done():
		return ctx.Err()
	}
}

// nextLegTime holds the lock while it calls the test's function, because SetLatencyFunc
// promises that such calls never overlap.
func (s *Server) nextLegTime() time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.legTime()
}

// takeFault returns the fault that applies to r, or nil, and counts r against that fault.
func (s *Server) takeFault(r *http.Request) *injectedFault {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.faults.take(r, time.Now())
}

// addDate sets the Date header from the server's clock, unless a handler or a fault has
// set it. They can also set it to nil, for a reply that has no Date.
func (s *Server) addDate(header http.Header) {
	if _, isSet := header["Date"]; isSet {
		return
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	header.Set("Date", s.now().UTC().Format(http.TimeFormat))
}

func (s *Server) record(request Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.log.add(request)
}
