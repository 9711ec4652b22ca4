package proxy

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/linkharbor/linkharbor"
)

const healthPath = "/-/health"

// Handler is the proxy. Make one with [New], and give it to an [http.Server] with a ReadTimeout. The
// server must have no WriteTimeout, which would count the time that a call waits.
type Handler struct {
	client  *linkharbor.Client
	baseURL *url.URL

	keeper    *doorkeeper
	forwarder *forwarder
	minutes   *minuteLog

	// running ends when Close is called.
	running context.Context
	stop    context.CancelFunc
	closing sync.Once
}

// New returns a proxy with a client of its own. It does no I/O. It returns an error if the key, the
// base URL or an option is missing or invalid.
func New(config Config) (*Handler, error) {
	config, err := config.completed()
	if err != nil {
		return nil, err
	}

	minutes := &minuteLog{logger: config.Logger}
	client, err := config.newClient(linkharbor.Hooks{
		Attempt:  minutes.noteAttempt,
		WaitEnd:  noteWait,
		Exchange: troubleLog{config.Logger}.exchange,
		Alert:    troubleLog{config.Logger}.alert,
	})
	if err != nil {
		return nil, err
	}

	baseURL, err := config.parseBaseURL()
	if err != nil {
		return nil, err
	}

	running, stop := context.WithCancel(context.Background())
	forwarder := &forwarder{
		client:  client,
		maxWait: config.MaxWait,
		minutes: minutes,
		endings: &endings{client: client, logger: config.Logger, minutes: minutes, running: running},
		calls:   semaphore.NewWeighted(maxCalls),
		bytes:   semaphore.NewWeighted(maxHeldBytes),
		running: running,
	}

	return &Handler{
		client:    client,
		baseURL:   baseURL,
		keeper:    newDoorkeeper(config.KeyID, config.KeySecret, baseURL.String()),
		forwarder: forwarder,
		minutes:   minutes,
		running:   running,
		stop:      stop,
	}, nil
}

// Close answers the calls that are waiting, and all later ones, as not sent. It returns once the
// requests in flight have finished and the last minute has been logged. Call it before
// [http.Server.Shutdown], which then only has to wait for the answers to be written.
func (h *Handler) Close() {
	h.closing.Do(func() {
		h.stop()
		h.forwarder.awaitCalls()
		h.minutes.close()
	})
}

// ServeHTTP answers a token exchange or GET /-/health by itself, and makes any other request a call.
func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path == healthPath {
		h.serveHealth(w, r)
		return
	}

	target, refusal := targetOf(h.baseURL, r)
	if refusal != nil {
		refuse(w, r, refusal)
		return
	}

	switch {
	case leadsTo(target, "token"):
		h.keeper.serveExchange(w, r)
	case leadsTo(target, "ingest"):
		refuse(w, r, notForwarded(http.StatusBadRequest,
			"Ingest has a secret of its own. Send it straight to the URL that the dashboard gives."))
	case !h.keeper.admits(r):
		refuse(w, r, unauthorized("The token is missing, wrong or has ended. Get one from this proxy, at POST /v1/token."))
	default:
		h.forwarder.forward(w, r, target)
	}
}

// healthReport is the body of GET /-/health.
type healthReport struct {
	Health linkharbor.Health        `json:"health"`
	Quota  linkharbor.QuotaSnapshot `json:"quota"`
}

func (h *Handler) serveHealth(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodGet && r.Method != http.MethodHead {
		refuse(w, r, wrongMethod(http.MethodGet, http.MethodHead))
		return
	}

	report := healthReport{Health: h.client.Health()}
	report.Quota, _ = h.client.Quota()
	if h.running.Err() != nil {
		report.Health.Err = errors.New("linkharbor: the proxy is stopping")
	}

	status := http.StatusOK
	if report.Health.Err != nil {
		status = http.StatusServiceUnavailable
	}
	writeJSON(w, status, report)
}
