package linkharbortest

import (
	"cmp"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"slices"
)

// Fault replaces the replies to some requests. They are not counted and carry no
// quota headers but those in Header, unless AfterHandling is set.
type Fault struct {
	// Path selects requests by their exact path. Empty selects all but token exchanges.
	Path string
	// Times is how many requests it affects: one if 0, and all if negative.
	Times int

	Status int // 0 drops the connection
	Header http.Header
	Body   string
	// Hang holds the request until the client gives up.
	Hang bool
	// AfterHandling lets the request take effect first, as when a reply gets lost.
	AfterHandling bool
}

// Inject adds faults. The first that selects a request applies to it.
func (s *Server) Inject(faults ...Fault) {
	s.locked(func() {
		for _, f := range faults {
			f.Times = cmp.Or(f.Times, 1)
			s.faults = append(s.faults, &f)
		}
	})
}

// ClearFaults removes the faults that are left.
func (s *Server) ClearFaults() { s.locked(func() { s.faults = nil }) }

func (s *Server) takeFault(r *http.Request) *Fault {
	s.mu.Lock()
	defer s.mu.Unlock()
	for i, f := range s.faults {
		if f.Path == r.URL.Path || f.Path == "" && r.URL.Path != tokenPath {
			if f.Times--; f.Times == 0 {
				s.faults = slices.Delete(s.faults, i, i+1)
			}
			return f
		}
	}
	return nil
}

func (f *Fault) apply(handled *httptest.ResponseRecorder) *httptest.ResponseRecorder {
	reply := httptest.NewRecorder()
	for name, values := range handled.Header() {
		reply.Header()[name] = values
	}
	reply.Header().Del("Content-Type")
	if json.Valid([]byte(f.Body)) {
		reply.Header().Set("Content-Type", "application/json")
	}
	for name, values := range f.Header {
		reply.Header()[http.CanonicalHeaderKey(name)] = slices.Clone(values)
	}
	reply.Body.WriteString(f.Body)
	if reply.Code = f.Status; f.Hang {
		reply.Code = 0
	}
	return reply
}
