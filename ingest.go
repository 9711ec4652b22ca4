package linkharbor

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"

	"golang.org/x/sync/semaphore"

	"github.com/linkharbor/linkharbor/internal/address"
	"github.com/linkharbor/linkharbor/internal/roundtrip"
	"github.com/linkharbor/linkharbor/internal/secret"
)

// IngestClient sends events and live cards to one ingest URL. It needs no API
// key, and is safe for concurrent use.
type IngestClient struct {
	chain *chain
	hooks hookList
	url   *url.URL
	sign  func(body []byte) string // nil without a signing key
	// stateTurn lets one state through at a time, first come first served, so that a
	// retry never lands after a newer state.
	stateTurn *semaphore.Weighted
}

// IngestReply is the server's answer to an [Event].
type IngestReply struct {
	OK        bool   `json:"ok"`
	EventID   ID     `json:"event_id"`  // the server's own number, not Event.ID
	Duplicate bool   `json:"duplicate"` // Event.ID was seen before, perhaps from a retry
	EventType string `json:"event_type"`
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
	c := &IngestClient{chain: newChain(s, newFixedBearer(s.bearer), newSendStage(s)), hooks: s.hooks, url: target, stateTurn: semaphore.NewWeighted(1)}
	if key := []byte(s.signingKey); len(key) > 0 {
		c.sign = func(body []byte) string {
			mac := hmac.New(sha256.New, key)
			mac.Write(body)
			return "sha256=" + hex.EncodeToString(mac.Sum(nil))
		}
	}
	return c, nil
}

// Send delivers an event, a state or both. Its id makes repeats harmless, so a 5xx
// is retried. Events with a State go one at a time, in the order of the calls.
func (c *IngestClient) Send(ctx context.Context, event Event, opts ...CallOption) (*IngestReply, error) {
	req, err := c.chain.newRequest(http.MethodPost, *c.url, opts)
	if err != nil {
		return nil, err
	}
	body, hasState, err := event.encode()
	if err != nil {
		return nil, err
	}
	reply := new(IngestReply)
	req.http.ContentType, req.http.Body, req.http.Repeatable, req.decode = "application/json", body, true, reply
	if c.sign != nil {
		req.setHeader("X-LinkHarbor-Signature", c.sign(body))
	}
	if hasState {
		if err := c.takeStateTurn(ctx); err != nil {
			return nil, err
		}
		defer c.stateTurn.Release(1)
	}
	if err := c.chain.run(ctx, req).err; err != nil {
		return nil, err
	}
	return reply, nil
}

func (c *IngestClient) takeStateTurn(ctx context.Context) error {
	if c.stateTurn.TryAcquire(1) {
		return nil
	}
	waiting := c.hooks.begin(ctx, WaitInFlight, 0)
	err := c.stateTurn.Acquire(ctx, 1)
	waiting.end(ctx)
	if err != nil {
		return fmt.Errorf("linkharbor: waiting for an earlier state to be sent: %w", err)
	}
	return nil
}

func (r *IngestReply) decodeReply(reply *roundtrip.Reply) error {
	if err := json.Unmarshal(reply.Body, r); err != nil {
		return err
	}
	if !r.OK {
		return errNotAccepted
	}
	return nil
}
