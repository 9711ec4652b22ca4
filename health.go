package linkharbor

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/linkharbor/linkharbor/internal/call"
)

// Health says how a client is doing at one moment, for a readiness check or a debug page. It prints
// on one line, logs through slog and marshals to JSON, and shows no secret.
type Health struct {
	// Err is nil unless something is wrong. A wait for budget does not count as wrong.
	//
	// It matches [ErrUnavailable] in an outage, while an endpoint is down, and when all requests have
	// gone unanswered for 10 s, even if their callers gave up first. It matches [ErrUnauthorized]
	// or [ErrKeyLocked] while the key is refused or locked. It is also set if the client cannot work
	// as it is set up, as when its credentials cannot be read.
	//
	// It clears with no call, so that a process which is taken out of service comes back. A refused
	// or locked key clears when the client would try a key again, and all else within a few minutes.
	// Only a live card's refusal stays until a state is delivered, since the card keeps trying.
	Err error

	// Queued counts the calls that are waiting, for whatever cause. Calls that share a GET through
	// [MaxAge] count as one.
	Queued int

	// InFlight counts the requests that have left and not ended, including token exchanges and health checks.
	InFlight int

	// WaitingFor is the cause that has held calls up for longest, and WaitingSince is when it began
	// to. If no call waits, WaitingSince is zero, and WaitingFor names an outage or a 429 that would
	// hold up the next call, if there is one.
	WaitingFor   WaitCause
	WaitingSince time.Time

	// LastAnswer is when a request last got an answer, whatever its status. It is zero if none has.
	LastAnswer time.Time
}

// Health says whether anything is wrong, and why calls are slow right now. It sends nothing.
func (c *Client) Health() Health {
	return newHealth(c.chain.Health())
}

// Health says whether anything is wrong, and why calls are slow right now. It sends nothing.
func (c *IngestClient) Health() Health {
	health := newHealth(c.chain.Health())
	if health.Err == nil {
		health.Err = c.order.Read().Refusal
	}
	return health
}

// Waiting says what holds the client's calls back at this moment. It is the WaitingFor of
// [Client.Health], but is empty if calls wait only for replies that are under way.
func (c *Client) Waiting() WaitCause {
	cause := c.Health().WaitingFor
	if cause == WaitProbe || cause == WaitInFlight {
		return ""
	}
	return cause
}

func newHealth(h call.Health) Health {
	return Health{
		Err:          h.Err,
		Queued:       h.Queued,
		InFlight:     h.InFlight,
		WaitingFor:   WaitCause(h.WaitingFor),
		WaitingSince: h.WaitingSince,
		LastAnswer:   h.LastAnswer,
	}
}

// String returns the health on one line. For example:
//
//	ok; 12 queued (budget_empty for 8s), 0 in flight, last answer 8s ago
func (h Health) String() string {
	var line strings.Builder

	if h.Err == nil {
		line.WriteString("ok")
	} else {
		// An error from a user's own function may have several lines.
		line.WriteString(strings.Join(strings.Fields(h.Err.Error()), " "))
	}

	fmt.Fprintf(&line, "; %d queued", h.Queued)
	if h.WaitingFor != "" && h.Queued > 0 {
		fmt.Fprintf(&line, " (%s for %v)", h.WaitingFor, roundedAge(h.WaitingSince))
	}
	fmt.Fprintf(&line, ", %d in flight", h.InFlight)

	if h.LastAnswer.IsZero() {
		line.WriteString(", no answer yet")
	} else {
		fmt.Fprintf(&line, ", last answer %v ago", roundedAge(h.LastAnswer))
	}
	return line.String()
}

func roundedAge(t time.Time) time.Duration {
	return time.Since(t).Round(time.Second / 10)
}

// LogValue implements [slog.LogValuer]. It gives one group, with the keys of [Health.MarshalJSON].
func (h Health) LogValue() slog.Value {
	attrs := []slog.Attr{
		slog.Bool("ok", h.Err == nil),
		errorAttr(h.Err),
		slog.Int("queued", h.Queued),
		slog.Int("in_flight", h.InFlight),
	}

	if h.WaitingFor != "" {
		attrs = append(attrs, slog.String("waiting_for", string(h.WaitingFor)))
	}
	if !h.WaitingSince.IsZero() {
		attrs = append(attrs, slog.Time("waiting_since", h.WaitingSince))
	}
	if !h.LastAnswer.IsZero() {
		attrs = append(attrs, slog.Time("last_answer", h.LastAnswer))
	}
	return slog.GroupValue(attrs...)
}

// MarshalJSON implements [json.Marshaler]. It gives an object with the keys ok, queued and in_flight.
// It adds error, which is the text of Err, and waiting_for, waiting_since and last_answer if they are set.
func (h Health) MarshalJSON() ([]byte, error) {
	fields := struct {
		OK           bool      `json:"ok"`
		Error        string    `json:"error,omitempty"`
		Queued       int       `json:"queued"`
		InFlight     int       `json:"in_flight"`
		WaitingFor   WaitCause `json:"waiting_for,omitempty"`
		WaitingSince time.Time `json:"waiting_since,omitzero"`
		LastAnswer   time.Time `json:"last_answer,omitzero"`
	}{
		OK:           h.Err == nil,
		Queued:       h.Queued,
		InFlight:     h.InFlight,
		WaitingFor:   h.WaitingFor,
		WaitingSince: h.WaitingSince,
		LastAnswer:   h.LastAnswer,
	}

	if h.Err != nil {
		fields.Error = h.Err.Error()
	}
	return json.Marshal(fields)
}
