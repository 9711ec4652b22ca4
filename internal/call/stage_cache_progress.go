package call

import (
	"sync"

	"github.com/linkharbor/linkharbor/internal/retry"
	"github.com/linkharbor/linkharbor/internal/roundtrip"
)

// sharedProgress is how far a shared GET has got, for the calls that stop waiting for it. It is safe
// for concurrent use.
type sharedProgress struct {
	mu         sync.Mutex
	history    history
	isInFlight bool
}

// between records the attempts so far, when another is to follow.
func (p *sharedProgress) between(h history) {
	p.mu.Lock()
	defer p.mu.Unlock()

	p.history = h
	p.isInFlight = false
}

// leaving records that a request is being handed to the transport.
func (p *sharedProgress) leaving() {
	p.mu.Lock()
	defer p.mu.Unlock()

	p.isInFlight = true
}

func (p *sharedProgress) read() (h history, isInFlight bool) {
	p.mu.Lock()
	defer p.mu.Unlock()

	return p.history, p.isInFlight
}

// concludeWith returns the result of a shared GET that has been cut short by f.
func (p *sharedProgress) concludeWith(req *roundtrip.Request, f failure) result {
	h, isInFlight := p.read()
	h.add(req, result{Attempt: retry.Attempt{MayHaveRun: isInFlight}, failure: f})
	return h.conclude(req)
}
