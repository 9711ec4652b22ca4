package proxy

import (
	"context"
	"net/http"
	"net/url"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
)

const (
	pagePath   = "/-/"
	healthPath = "/-/health"
)

// Handler is the proxy. Make one with [New], and give it to an [http.Server] with a ReadTimeout. The
// server must have no WriteTimeout, which would count the time that a call waits.
type Handler struct {
	upstreams []*upstream
	baseURL   *url.URL
	started   time.Time

	authenticator *authenticator
	forwarder     *forwarder
	minutes       *minuteLog

	// running ends when Close is called.
	running context.Context
	stop    context.CancelFunc
	closing sync.Once
}

// New returns a proxy with a client for each key. It does no I/O; see [Handler.CheckKeys]. It returns an
// error if a key, the base URL or an option is missing or invalid.
func New(config Config) (*Handler, error) {
	config, err := config.completed()
	if err != nil {
		return nil, err
	}

	minutes := &minuteLog{logger: config.Logger}

	upstreams := make([]*upstream, len(config.Keys))
	for i := range upstreams {
		upstreams[i], err = newUpstream(config, i, minutes)
		if err != nil {
			return nil, err
		}
	}

	baseURL, err := config.parseBaseURL()
	if err != nil {
		return nil, err
	}

	running, stop := context.WithCancel(context.Background())
	forwarder := &forwarder{
		baseURL:        baseURL,
		maxWait:        config.MaxWait,
		timeout:        config.Timeout,
		minutes:        minutes,
		failureReplies: &failureReplies{logger: config.Logger, minutes: minutes, running: running},
		calls:          semaphore.NewWeighted(maxCalls),
		bytes:          semaphore.NewWeighted(maxHeldBytes),
		running:        running,
	}

	return &Handler{
		upstreams:     upstreams,
		baseURL:       baseURL,
		started:       time.Now(),
		authenticator: &authenticator{baseURL: baseURL.String(), upstreams: upstreams},
		forwarder:     forwarder,
		minutes:       minutes,
		running:       running,
		stop:          stop,
	}, nil
}

// Close answers the calls that are waiting, and all later ones, as not sent. It returns once the
// requests in flight have finished and the last minute has been logged. From then on, each answer
// closes its connection.
//
// A caller cannot tell what became of a write that it sent just as its connection was closed. So close
// the listener first, then call Close, and let a second pass before [http.Server.Shutdown]. Busy callers
// have all had such an answer by then.
func (h *Handler) Close() {
	h.closing.Do(func() {
		h.stop()
		h.forwarder.awaitCalls()
		h.minutes.close()
	})
}

// ServeHTTP answers a token exchange, GET /-/ and GET /-/health by itself, and makes any other request
// a call.
func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	h.forwarder.endKeepAliveIfStopping(w)

	switch r.URL.Path {
	case pagePath:
		serveReadOnly(w, r, h.servePage)
	case healthPath:
		serveReadOnly(w, r, h.serveHealth)
	default:
		h.serveAPI(w, r)
	}
}

func serveReadOnly(w http.ResponseWriter, r *http.Request, serve func(http.ResponseWriter)) {
	if r.Method != http.MethodGet && r.Method != http.MethodHead {
		refuse(w, r, wrongMethod(http.MethodGet, http.MethodHead))
		return
	}
	serve(w)
}

// serveAPI answers a request that is meant for the service.
func (h *Handler) serveAPI(w http.ResponseWriter, r *http.Request) {
	target, refusal := targetOf(h.baseURL, r)
	if refusal != nil {
		refuse(w, r, refusal)
		return
	}

	from, hasToken := h.authenticator.identify(r)

	switch {
	case leadsTo(target, "token"):
		h.authenticator.serveExchange(w, r)
	case leadsTo(target, "ingest"):
		refuse(w, r, notForwarded(http.StatusBadRequest,
			"Ingest has a secret of its own. Send it straight to the URL that the dashboard gives."))
	case !hasToken:
		refuse(w, r, unauthorized("The token is missing, wrong or has ended. Get one from this proxy, at POST /v1/token. "+
			"Its status page, at "+pagePath+", needs none."))
	default:
		h.forwarder.forward(w, r, &call{caller: from, method: methodOf(r), target: target})
	}
}
