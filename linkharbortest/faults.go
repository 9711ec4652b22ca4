package linkharbortest

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Fault replaces the replies to some requests. They are not counted and carry no
// quota headers but those in Header, unless AfterHandling is set.
type Fault struct {
	// Path selects requests by their exact path, or by a pattern as for
	// [Server.Handle], such as "POST /v1/links/{id}". Empty selects all but token exchanges.
	Path string
	// Times is how many requests it affects: all if negative, and one if 0, unless For is set.
	Times int

	Status int // 0 drops the connection
	Header http.Header
	Body   string
	// Hang holds the request until the client gives up.
	Hang bool
	// AfterHandling lets the request take effect first, as when a reply gets lost.
	AfterHandling bool

	// Method selects requests by their method too.
	Method string
	// After lets that many of the selected requests pass first.
	After int
	// For ends the fault that long after Inject or, with After, after its first request.
	For time.Duration
	// Countdown adds a Retry-After that counts down to the end of For.
	Countdown bool
	// Refuse fails the request as a closed port does. Only [Server.Transport] can do
	// that: over a real connection, the request is dropped.
	Refuse bool
}

// GatewayPage is a gateway's HTML page in place of the service's reply, once.
func GatewayPage(status int) Fault {
	return Fault{
		Status: status, Header: http.Header{"Content-Type": {"text/html"}},
		Body: fmt.Sprintf("<html><body><h1>%d %s</h1></body></html>", status, http.StatusText(status)),
	}
}

// Outage takes the whole service down for d, the token exchange and ingest too. A
// gateway answers with status, or connections are refused if that is 0.
func Outage(d time.Duration, status int) Fault {
	f := GatewayPage(status)
	f.Path, f.For, f.Refuse = "/{path...}", max(d, 1), status == 0
	return f
}

// Maintenance is an [Outage] whose 503s say when it will end.
func Maintenance(d time.Duration) Fault {
	f := Outage(d, http.StatusServiceUnavailable)
	f.Countdown = true
	return f
}

// Inject adds faults. The first that selects a request applies to it. Like Handle, it
// panics on a malformed pattern.
func (s *Server) Inject(faults ...Fault) {
	for _, f := range faults {
		armed := arm(f)
		s.locked(func() { s.faults = append(s.faults, armed) })
	}
}

// ClearFaults removes the faults that are left.
func (s *Server) ClearFaults() { s.locked(func() { s.faults = nil }) }

type armedFault struct {
	Fault
	pattern *http.ServeMux // nil unless Path is one
	ends    time.Time      // zero without For, or before it has begun
}

func arm(f Fault) *armedFault {
	a := &armedFault{Fault: f}
	a.Path, a.Method = strings.TrimSpace(f.Path), strings.TrimSpace(f.Method)
	if method, path, found := strings.Cut(a.Path, " "); found && !strings.Contains(method, "/") {
		a.Path, a.Method = strings.TrimSpace(path), method
	}
	if a.Path != "" && a.Path[0] != '/' {
		a.Path = "/" + a.Path
	}
	if strings.Contains(a.Path, "{") || strings.HasSuffix(a.Path, "/") && !strings.HasPrefix(strings.TrimSpace(f.Path), "/") {
		a.pattern = http.NewServeMux()
		a.pattern.Handle(a.Path, http.NotFoundHandler())
	}
	if f.Times == 0 {
		if a.Times = 1; f.For > 0 {
			a.Times = -1
		}
	}
	if f.For > 0 && f.After <= 0 {
		a.ends = time.Now().Add(f.For)
	}
	return a
}

func (a *armedFault) selects(r *http.Request) bool {
	switch {
	case a.Method != "" && !strings.EqualFold(a.Method, r.Method):
		return false
	case a.pattern != nil:
		_, matched := a.pattern.Handler(r)
		return matched != ""
	}
	return a.Path == r.URL.Path || a.Path == "" && r.URL.Path != tokenPath
}

// takeFault returns a copy of the fault that applies to r, or nil.
func (s *Server) takeFault(r *http.Request) *armedFault {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now()
	s.faults = slices.DeleteFunc(s.faults, func(a *armedFault) bool { return a.Times == 0 || !a.ends.IsZero() && !now.Before(a.ends) })
	for _, a := range s.faults {
		if !a.selects(r) {
			continue
		}
		if a.After > 0 {
			a.After--
			continue
		}
		if a.Times--; a.For > 0 && a.ends.IsZero() {
			a.ends = now.Add(a.For)
		}
		taken := *a
		return &taken
	}
	return nil
}

func (a *armedFault) apply(handled *httptest.ResponseRecorder) *httptest.ResponseRecorder {
	reply := httptest.NewRecorder()
	for name, values := range handled.Header() {
		reply.Header()[name] = values
	}
	reply.Header().Del("Content-Type")
	if json.Valid([]byte(a.Body)) {
		reply.Header().Set("Content-Type", "application/json")
	}
	for name, values := range a.Header {
		reply.Header()[http.CanonicalHeaderKey(name)] = slices.Clone(values)
	}
	if a.Countdown && a.For > 0 {
		reply.Header().Set("Retry-After", strconv.Itoa(wholeSeconds(time.Until(a.ends))))
	}
	reply.Body.WriteString(a.Body)
	if reply.Code = a.Status; a.Hang || a.Refuse {
		reply.Code = 0
	}
	return reply
}
