package call

import (
	"time"

	"github.com/linkharbor/linkharbor/internal/card"
	"github.com/linkharbor/linkharbor/internal/job"
	"github.com/linkharbor/linkharbor/internal/roundtrip"
	"github.com/linkharbor/linkharbor/internal/routes"
	"github.com/linkharbor/linkharbor/internal/waitlimit"
)

// Call is what the root package asks a [Chain] for.
type Call struct {
	Request

	// Reuse is for the cache stage.
	Reuse Reuse

	// HasRandomID is for the job stage. It says that this is an ingest event whose id the client made
	// up. The call's own attempts share that id, but a second call would take effect again.
	HasRandomID bool

	// NoRetries is for the retry stage. It says that the caller spaces its own tries.
	NoRetries bool
}

// Reuse says whether a GET may be answered from an equal one, and how old that may be.
type Reuse struct {
	IsAllowed bool
	MaxAge    time.Duration
}

// Request is the part of a call that the stages share. None of them changes it.
type Request struct {
	HTTP roundtrip.Request

	// Decode reads a success. If it is nil, any success will do.
	Decode Decoder

	// State is nil, unless this is an ingest event with a state.
	State *card.Event

	Urgent bool
	NoWait bool
	Cost   int

	// Chain.Run sets the rest.

	route     routes.Route
	waitLimit *waitlimit.Policy

	// item is the item of a bulk job that makes the call. It is nil outside a job.
	item job.Item
}
