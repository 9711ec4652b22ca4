package call

// This file remembers whether a client's key and settings work, for Health and for alerts.

import (
	"sync"
	"time"

	"github.com/linkharbor/linkharbor/internal/outcome"
	"github.com/linkharbor/linkharbor/internal/retry"
)

// setupMemory is how long Health reports an error that the next call may find mended.
const setupMemory = time.Minute

// setupStatus is safe for concurrent use. The zero value knows of no error.
//
// Health and alerts forget differently. A process that is not ready gets no traffic, and so makes no call
// that could show a mended key. So each error lapses for Health, at the latest when the client would try
// again. The alert for a refused key does not lapse, since time does not mend a key.
type setupStatus struct {
	// keyMayChange says that the user's function gives the key. A new one would be tried at once.
	keyMayChange bool

	mu sync.Mutex

	// latest is the failure that was found last, at foundAt. It holds until lapsesAt. Its err is nil if a
	// request has got through since.
	latest   failure
	foundAt  time.Time
	lapsesAt time.Time

	// refusal is the latest refusal of the key. It is nil if a request has got through since.
	refusal error
}

// setupErrors is what is wrong at one moment. Each error may be nil.
type setupErrors struct {
	// current is why a call would fail now, as the client is set up.
	current error

	refusal error
	lock    error
}

// record updates s with the result of an attempt. hasFixedKey says that requests carry the key itself.
func (s *setupStatus) record(res *result, hasFixedKey bool) {
	s.mu.Lock()
	defer s.mu.Unlock()

	// A 401 that is not final is routine: a new token will cure it.
	isFinal401 := res.class == outcome.Unauthorized && res.Kind == retry.Final

	// A 401 is about the key only if it answered a request that carried the key. A 401 to a token may be
	// about this one endpoint. If the call's own request was not sent, the 401 is the token exchange's.
	isOfExchange := !res.Sent
	carriedKey := hasFixedKey || isOfExchange
	if isFinal401 && carriedKey {
		s.refusal = res.withoutCall()
	}

	if isFinal401 || res.class == outcome.KeyLocked || res.class == outcome.Misconfigured {
		s.latest = res.failure
		s.foundAt = time.Now()
		s.lapsesAt = s.lapseOf(res.failure)
		return
	}

	// A request that left before the failure was found, such as a slow upload, proves nothing.
	gotThrough := res.Sent && showsServiceUp(res) && res.class != outcome.Unauthorized
	if gotThrough && !res.reply.Sent.Before(s.foundAt) {
		s.latest = failure{}
		s.refusal = nil
	}
}

// lapseOf returns when Health stops reporting a failure that has just been found.
func (s *setupStatus) lapseOf(f failure) time.Time {
	soon := time.Now().Add(setupMemory)

	holdsBackExchanges := f.class != outcome.Misconfigured && !f.retryAt.IsZero()
	if !holdsBackExchanges {
		return soon
	}

	newKeyWouldHelp := s.keyMayChange && f.class == outcome.Unauthorized
	if newKeyWouldHelp && soon.Before(f.retryAt) {
		return soon
	}
	return f.retryAt
}

func (s *setupStatus) currentErrors() setupErrors {
	s.mu.Lock()
	defer s.mu.Unlock()

	errs := setupErrors{refusal: s.refusal}
	if s.latest.err == nil || !time.Now().Before(s.lapsesAt) {
		return errs
	}

	errs.current = s.latest.withoutCall()
	if s.latest.class == outcome.KeyLocked {
		errs.lock = errs.current
	}
	return errs
}
