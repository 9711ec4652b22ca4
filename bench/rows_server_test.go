package bench

import (
	"fmt"
	"net/http"
	"strings"
	"sync"

	"github.com/linkharbor/linkharbor/linkharbortest"
)

// badReply is what the call of a bad item always gets.
type badReply struct {
	status int
	code   string // the service's error code, if it has one for this
	// ofGateway makes it an HTML page, from a gateway that keeps the request from the service.
	ofGateway bool
}

var (
	own500         = badReply{status: http.StatusInternalServerError}
	gateway502     = badReply{status: http.StatusBadGateway, ofGateway: true}
	missingFeature = badReply{status: http.StatusForbidden, code: "feature_not_available"}
	missingScope   = badReply{status: http.StatusForbidden, code: "insufficient_scope"}
	refusedToken   = badReply{status: http.StatusUnauthorized}
	noSuchRow      = badReply{status: http.StatusNotFound}
)

// write answers as the service itself does.
func (b badReply) write(reply http.ResponseWriter) {
	body := `{"message":"this row cannot be handled"}`
	if b.code != "" {
		body = fmt.Sprintf(`{"error":%q,"message":"this row cannot be handled"}`, b.code)
	}

	reply.Header().Set("Content-Type", "application/json")
	reply.WriteHeader(b.status)
	_, _ = fmt.Fprint(reply, body) // into a recorder
}

// isLookup reports whether a request to a row only asks if the job has written it.
func (j *rowJob) isLookup(method string) bool { return j.inSteps && method == http.MethodGet }

// serveRows gives the fake the job's route, and breaks the bad rows and the polled route.
func (w *world) serveRows() {
	badPaths := map[string]bool{}
	for item := range w.calls {
		if w.rows.isBad(item) {
			badPaths[w.rows.path(item)] = true
		}
	}

	var written sync.Map
	w.fake.Handle(rowsRoute, func(reply http.ResponseWriter, req *http.Request) {
		path := req.URL.Path

		switch {
		case w.rows.isLookup(req.Method):
			if _, exists := written.Load(path); !exists {
				noSuchRow.write(reply)
			}
		case badPaths[path]:
			w.rows.badReply.write(reply)
		default:
			written.Store(path, true)
		}
	})

	if w.rows.badReply.ofGateway {
		for path := range badPaths {
			w.breakAtGateway(endpoint{w.rows.method, path}, w.rows.badReply.status)
		}
	}
	if polled := w.rows.polled; polled != nil {
		w.breakAtGateway(endpoint{http.MethodGet, polled.path}, polled.status)
	}
}

func (w *world) breakAtGateway(broken endpoint, status int) {
	fault := linkharbortest.GatewayPage(status)
	fault.Method = broken.method
	fault.Path = broken.path
	fault.Times = -1
	w.fake.Inject(fault)
}

// countRepeatedWrites counts the requests that repeat a write which may have landed.
func (w *world) countRepeatedWrites() int {
	if w.rows.isRepeatable() {
		return 0
	}

	repeats := 0
	mayHaveLanded := map[string]bool{}
	for _, req := range w.fake.Requests() {
		if !strings.HasPrefix(req.URI, rowsPrefix) {
			continue
		}

		if w.rows.isLookup(req.Method) {
			if req.Status == http.StatusNotFound {
				delete(mayHaveLanded, req.URI)
			}
			continue
		}

		if mayHaveLanded[req.URI] {
			repeats++
		}

		wasTurnedAway := req.Status == http.StatusTooManyRequests || req.Status == http.StatusUnauthorized
		neverConnected := req.Status == 0 && w.outage != nil && w.outage.fault.Refuse
		if !wasTurnedAway && !neverConnected {
			mayHaveLanded[req.URI] = true
		}
	}
	return repeats
}

func (w *world) countRowsSent() int {
	sent := map[string]bool{}
	for _, req := range w.fake.Requests() {
		if strings.HasPrefix(req.URI, rowsPrefix) {
			sent[req.URI] = true
		}
	}
	return len(sent)
}
