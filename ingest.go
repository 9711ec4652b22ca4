package linkharbor

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"

	"github.com/linkharbor/linkharbor/internal/address"
	"github.com/linkharbor/linkharbor/internal/latest"
	"github.com/linkharbor/linkharbor/internal/roundtrip"
	"github.com/linkharbor/linkharbor/internal/secret"
)

// IngestClient sends events and live cards to one ingest URL. It needs no API
// key, and is safe for concurrent use.
type IngestClient struct {
	chain *chain
	url   *url.URL
	order *latest.Order
}

// IngestReply is the server's answer to an [Event].
type IngestReply struct {
	OK        bool   `json:"ok"`
	EventID   ID     `json:"event_id"`  // the server's own number, not Event.ID
	Duplicate bool   `json:"duplicate"` // Event.ID was seen before, perhaps from a retry
	EventType string `json:"event_type"`
	// Superseded says that a newer state went out first, so this event was delivered without its own.
	Superseded bool `json:"-"`
}

// WithIngest sets the URL and secret that the dashboard shows. The default is
// LH_INGEST_URL and LH_INGEST_SECRET; empty values fail.
func WithIngest(url, secret string) Option {
	return credentialOption("WithIngest", func(s *settings) error { return s.setIngest("the ingest URL", url, "the ingest secret", secret) })
}

// WithSigningKey signs each ingest body with HMAC-SHA256.
func WithSigningKey(key string) Option {
	return Option{func(s *settings) (err error) {
		s.signingKey, err = secret.Clean("the signing key", key)
		return err
	}}
}

func (s *settings) setIngest(urlName, url, secretName, bearer string) (err error) {
	if s.ingestURL, err = secret.Clean(urlName, url); err != nil {
		return err
	}
	s.bearer, err = secret.Clean(secretName, bearer)
	return err
}

// NewIngestClient takes the options of [NewClient], but for those about API keys
// and the base URL. It does no I/O.
func NewIngestClient(opts ...Option) (*IngestClient, error) {
	s, err := newSettings(opts)
	switch {
	case err != nil:
	case s.credentialOption != "" && s.ingestURL == "", s.baseURL != "", s.tokenStore != nil:
		err = errors.New("linkharbor: an ingest client takes its URL and secret from WithIngest, and no API key, base URL or token store")
	case s.ingestURL == "":
		err = s.setIngest("LH_INGEST_URL", os.Getenv("LH_INGEST_URL"), "LH_INGEST_SECRET", os.Getenv("LH_INGEST_SECRET"))
	}
	if err != nil {
		return nil, err
	}
	target, err := address.ParseEndpoint("ingest URL", s.ingestURL, s.allowHTTP)
	if err != nil {
		return nil, err
	}
	if !strings.Contains(strings.ToLower(target.Path), "/ingest/") {
		return nil, errors.New("linkharbor: the ingest URL must end in /v1/ingest/{id}; copy all of it from the dashboard")
	}
	order := new(latest.Order)
	return &IngestClient{chain: newIngestChain(s, order), url: target, order: order}, nil
}

// Send delivers an event, a state or both. Its id makes repeats harmless, so a 5xx
// is retried. The state of the latest call is the one that stays on the page: it waits
// at most a second for an older request, whose event then goes on without its state.
func (c *IngestClient) Send(ctx context.Context, event Event, opts ...CallOption) (*IngestReply, error) {
	event.ID = cmp.Or(strings.TrimSpace(event.ID), rand.Text())
	req, err := c.newRequest(event, opts)
	if err != nil {
		return nil, notSent(err)
	}
	reply := new(IngestReply)
	req.decode = reply
	if err := c.chain.run(ctx, req).err; errors.Is(err, ErrOutcomeUnknown) {
		return nil, &eventError{err, event.ID}
	} else if err != nil {
		return nil, err
	}
	reply.Superseded = req.card != nil && req.card.superseded
	return reply, nil
}

func (c *IngestClient) newRequest(event Event, opts []CallOption) (*request, error) {
	req, err := c.chain.newRequest(http.MethodPost, *c.url, opts)
	if err != nil {
		return nil, err
	}
	req.http.ContentType, req.http.Repeatable = "application/json", true
	if req.http.Body, err = event.encode(); err != nil || isNil(event.State) {
		return req, err
	}
	req.card = &card{number: c.order.Next()}
	req.card.eventAlone, err = event.withoutState().encode()
	return req, err
}

// EventID returns the id of the event whose Send ended in [ErrOutcomeUnknown]. Sent
// again with that ID, the event takes effect once.
func EventID(err error) (string, bool) {
	var e *eventError
	if !errors.As(err, &e) {
		return "", false
	}
	return e.id, true
}

type eventError struct {
	err error
	id  string
}

func (e *eventError) Error() string { return fmt.Sprintf("%v (event id %q)", e.err, e.id) }

func (e *eventError) Unwrap() error { return e.err }

func (r *IngestReply) decodeReply(reply *roundtrip.Reply) error {
	if err := json.Unmarshal(reply.Body, r); err != nil {
		return err
	}
	if !r.OK {
		return errNotAccepted
	}
	return nil
}
