// Package linkharbortest is a fake LinkHarbor service for tests.
//
//	fake, client := linkharbortest.Start(t)
//
// The client talks to the fake in memory, so under testing/synctest a minute takes
// no time. The fake is also an http.Handler, for httptest.NewServer.
//
// It enforces what the vendor documents, and shares no pacing or parsing code
// with the client. Where the documents are silent it makes a choice, and its
// comments say so.
package linkharbortest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/linkharbor/linkharbor"
)

// What a new Server accepts. BaseURL is reachable only through [Server.Transport].
const (
	BaseURL      = "https://linkharbor.test"
	KeyID        = "test-key-id"
	KeySecret    = "test-key-secret"
	IngestPath   = "/v1/ingest/test"
	IngestSecret = "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
)

const maxURIBytes = 16 << 10

// Server is one workspace. Its methods are safe to call at any time.
type Server struct {
	routes *http.ServeMux

	mu       sync.Mutex
	skew     time.Duration
	latency  func() time.Duration
	maxBody  int
	pages    []byte
	faults   []*armedFault
	requests []Request
	stats    Stats
	auth     auth
	minute   minuteCounter
	daily    *dailyCounter
	ingest   ingestLog
}

// New returns a Server with one key, no pages and a limit of 600 a minute.
func New() *Server {
	return &Server{
		routes:  http.NewServeMux(),
		latency: func() time.Duration { return 0 },
		maxBody: 64 << 10,
		pages:   []byte(`{"items":[]}`),
		auth:    auth{secrets: map[string]string{KeyID: KeySecret}, tokens: map[string]issued{}},
		minute:  minuteCounter{limit: 600},
	}
}

// Start returns a new Server and a client wired to it.
func Start(tb testing.TB, opts ...linkharbor.Option) (*Server, *linkharbor.Client) {
	tb.Helper()
	s := New()
	client, err := s.Client(opts...)
	if err != nil {
		tb.Fatal(err)
	}
	return s, client
}

// Client returns another client of the workspace. It has the default key, unless
// opts give a credential.
func (s *Server) Client(opts ...linkharbor.Option) (*linkharbor.Client, error) {
	opts = append([]linkharbor.Option{
		linkharbor.WithAPIKey(KeyID, KeySecret),
		linkharbor.WithBaseURL(BaseURL),
		linkharbor.WithHTTPClient(&http.Client{Transport: s.Transport()}),
	}, opts...)
	if client, err := linkharbor.NewClient(opts...); err == nil {
		return client, nil
	}
	// Options are opaque, so another kind of credential shows only as a clash.
	return linkharbor.NewClient(opts[1:]...)
}

// SetPages replaces the pages that are listed. It panics if a Raw is not JSON.
func (s *Server) SetPages(pages ...linkharbor.Page) {
	body, err := json.Marshal(map[string][]linkharbor.Page{"items": append([]linkharbor.Page{}, pages...)})
	if err != nil {
		panic(fmt.Sprintf("linkharbortest: SetPages: %v", err))
	}
	s.locked(func() { s.pages = body })
}

// Handle adds a route, with an http.ServeMux pattern, behind the token check and
// the limits. It may replace "GET /v1/pages". Failures that the service does not
// count, such as a 400, are not counted here either.
func (s *Server) Handle(pattern string, handler http.HandlerFunc) { s.routes.Handle(pattern, handler) }

// SetClockSkew puts the server's clock ahead of the local one, or behind it.
func (s *Server) SetClockSkew(skew time.Duration) { s.locked(func() { s.skew = skew }) }

// SetLatency sets the time of a round trip.
func (s *Server) SetLatency(roundTrip time.Duration) {
	s.SetLatencyFunc(func() time.Duration { return roundTrip / 2 })
}

// SetLatencyFunc draws the time of each leg of a trip. Calls to leg never overlap,
// and it must not call the Server.
func (s *Server) SetLatencyFunc(leg func() time.Duration) { s.locked(func() { s.latency = leg }) }

// SetMaxBodyBytes sets the size above which API requests get 413. The service's
// limit depends on the endpoint; the fake's default is 64 KB.
func (s *Server) SetMaxBodyBytes(n int) { s.locked(func() { s.maxBody = n }) }

// ServeHTTP answers as the service would.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if s.serve(w, r) != nil {
		panic(http.ErrAbortHandler)
	}
}

// serve returns what the client sees in place of a reply.
func (s *Server) serve(w http.ResponseWriter, r *http.Request) error {
	body, err := io.ReadAll(r.Body)
	if err != nil || !s.travel(r) {
		return io.ErrUnexpectedEOF
	}
	r.Body = io.NopCloser(bytes.NewReader(body))
	arrived, reply := time.Now(), httptest.NewRecorder()
	fault := s.takeFault(r)
	applied := false
	if fault == nil || fault.AfterHandling && !fault.Refuse {
		s.answer(reply, r, body)
		applied = reply.Code/100 == 2
	}
	if fault != nil {
		reply = fault.apply(reply)
	}
	s.locked(func() {
		if _, ok := reply.Header()["Date"]; !ok {
			reply.Header().Set("Date", s.now().UTC().Format(http.TimeFormat))
		}
		s.record(Request{At: arrived, Method: r.Method, URI: r.URL.RequestURI(), Header: r.Header.Clone(), Body: body, Status: reply.Code, Applied: applied})
	})
	if fault != nil && fault.Hang {
		<-r.Context().Done()
	}
	if fault != nil && fault.Refuse {
		return &net.OpError{Op: "dial", Net: "tcp", Err: errors.New("connection refused")}
	}
	if reply.Code == 0 || !s.travel(r) {
		return io.ErrUnexpectedEOF
	}
	for name, values := range reply.Header() {
		w.Header()[name] = values
	}
	w.WriteHeader(reply.Code)
	_, _ = reply.Body.WriteTo(w) // the client may have left
	return nil
}

func (s *Server) answer(w *httptest.ResponseRecorder, r *http.Request, body []byte) {
	switch {
	case len(r.URL.RequestURI()) > maxURIBytes:
		fail(w, http.StatusRequestURITooLong, errorBody{Message: "URL too long"}) // the status is the fake's choice
	case r.Method == http.MethodPost && r.URL.Path == tokenPath:
		s.locked(func() { s.exchange(w, body) })
	case r.Method == http.MethodPost && strings.HasPrefix(r.URL.Path, "/v1/ingest/"):
		s.locked(func() { s.receiveIngest(w, r, body) })
	default:
		s.answerAPI(w, r, body)
	}
}

func (s *Server) answerAPI(w *httptest.ResponseRecorder, r *http.Request, body []byte) {
	var undo func()
	var pages []byte
	s.locked(func() { undo, pages = s.admit(w, r, len(body)), s.pages })
	if undo == nil {
		return
	}
	switch _, pattern := s.routes.Handler(r); {
	case pattern == "" && r.Method == http.MethodGet && r.URL.Path == "/v1/pages":
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write(pages) // a recorder cannot fail
	default:
		s.routes.ServeHTTP(w, r)
	}
	if isFree(w) {
		s.locked(undo)
	}
}

// travel waits out one leg, and reports whether the client is still there.
func (s *Server) travel(r *http.Request) bool {
	var leg time.Duration
	if s.locked(func() { leg = s.latency() }); leg > 0 {
		select {
		case <-time.After(leg):
		case <-r.Context().Done():
		}
	}
	return r.Context().Err() == nil
}

func (s *Server) now() time.Time { return time.Now().Add(s.skew) }

func (s *Server) locked(fn func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	fn()
}
