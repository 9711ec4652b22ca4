package linkharbor

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"os"
	"strings"

	"github.com/linkharbor/linkharbor/internal/address"
	"github.com/linkharbor/linkharbor/internal/call"
	"github.com/linkharbor/linkharbor/internal/card"
	"github.com/linkharbor/linkharbor/internal/secret"
	"github.com/linkharbor/linkharbor/internal/wire"
)

// IngestClient sends events and live cards to one ingest URL. You need one only to show a card on
// a page, or to fire push rules. Make one with [NewIngestClient].
// It needs no API key and no Close, and is safe for concurrent use.
type IngestClient struct {
	chain  *call.Chain
	config *call.Config // gives each call its defaults
	url    *url.URL
	order  *card.Order
}

// NewIngestClient returns a client for one ingest URL. It does no I/O. By default the URL and its
// secret come from the environment variables LH_INGEST_URL and LH_INGEST_SECRET; see [WithIngest].
//
// It takes the options of [NewClient], except [WithAPIKey], [WithCredentials], [WithBearerToken],
// [WithBaseURL] and [WithTokenStore]. It returns an error for those, for an invalid option, and if
// the URL or the secret is missing or malformed. It refuses the placeholder URL that ends in /ingest/0.
func NewIngestClient(opts ...Option) (*IngestClient, error) {
	s, err := newSettings(opts)
	if err != nil {
		return nil, err
	}

	hasOtherCredential := s.credentialOption != "" && s.ingestURL == ""
	if hasOtherCredential || s.baseURL != "" || s.tokenStore != nil {
		return nil, errors.New("linkharbor: an ingest client takes its URL and secret from WithIngest, " +
			"and no API key, base URL or token store")
	}

	if s.ingestURL == "" {
		if err := s.setIngestFromEnvironment(); err != nil {
			return nil, err
		}
	}

	target, err := address.ParseEndpoint("ingest URL", s.ingestURL, s.allowHTTP)
	if err != nil {
		return nil, err
	}
	if err := checkIngestPath(target.Path); err != nil {
		return nil, err
	}

	order := new(card.Order)
	ingest := call.Ingest{Secret: s.bearer, SigningKey: s.signingKey, Order: order, ReadReply: readIngestReply}
	return &IngestClient{chain: call.NewIngestChain(s.chain, ingest), config: &s.chain, url: target, order: order}, nil
}

// checkIngestPath refuses the path of a URL that cannot be the one from the dashboard.
func checkIngestPath(path string) error {
	_, id, isIngestPath := strings.Cut(strings.ToLower(path), "/ingest/")
	if !isIngestPath {
		return errors.New("linkharbor: the ingest URL must end in /v1/ingest/{id}; copy all of it from the dashboard")
	}

	// The vendor's sample settings have the id 0, and manuals write it as {id} or <id>.
	id, _, _ = strings.Cut(id, "/")
	isPlaceholder := id == "0" || strings.ContainsAny(id, "{}<>")
	if isPlaceholder {
		return errors.New("linkharbor: the ingest URL ends in a placeholder; copy your own from the dashboard")
	}
	return nil
}

// WithIngest sets the URL and secret of an [IngestClient], as the dashboard shows them. By default
// they come from the environment variables LH_INGEST_URL and LH_INGEST_SECRET.
//
// Spaces around the values are dropped. A value that is inside quotes or holds a control
// character is an error. So is an empty one, which never falls back to the environment.
func WithIngest(url, secret string) Option {
	return credentialOption("WithIngest", func(s *settings) error {
		return s.setIngest("the ingest URL", url, "the ingest secret", secret)
	})
}

// WithSigningKey has an [IngestClient] sign each body with HMAC-SHA256, in the header
// X-LinkHarbor-Signature. By default bodies are not signed. A key that is empty, is inside quotes
// or holds a control character is an error.
func WithSigningKey(key string) Option {
	return Option{apply: func(s *settings) error {
		cleanKey, err := secret.Clean("the signing key", key)
		if err != nil {
			return err
		}

		s.signingKey = cleanKey
		return nil
	}}
}

func (s *settings) setIngestFromEnvironment() error {
	ingestURL := os.Getenv("LH_INGEST_URL")
	ingestSecret := os.Getenv("LH_INGEST_SECRET")
	return s.setIngest("LH_INGEST_URL", ingestURL, "LH_INGEST_SECRET", ingestSecret)
}

// setIngest cleans and stores the ingest URL and secret. The names are what an error calls them.
func (s *settings) setIngest(urlName, ingestURL, secretName, ingestSecret string) error {
	cleanURL, err := secret.Clean(urlName, ingestURL)
	if err != nil {
		return err
	}
	cleanSecret, err := secret.Clean(secretName, ingestSecret)
	if err != nil {
		return err
	}

	s.ingestURL = cleanURL
	s.bearer = cleanSecret
	return nil
}

// Send delivers an event, a state or both. The event's id makes a repeat harmless, so the call is
// repeated after a 5xx or a network failure.
//
// The state that was given last, here or to [LiveCard.Set], is the one that stays on the page. An
// event that a newer state overtakes is sent with that state, and its reply says Superseded. If it
// has no Name and no Data, it is not sent at all once the newer state has landed. So a state can reach
// the page with another event, even if its own call fails.
//
// A new state waits for a request with an older one, and cancels it after a second, or longer if the
// server has been slow. The older call then tries again. A request that was given up on may still
// reach the server late. Only the next state or heartbeat then puts the card right.
//
// An event that breaks the limits of [Event] is not sent, and the error matches [ErrValidation] or
// [ErrTooLarge]. A wrong secret or signature gives [ErrUnauthorized]. If the error matches
// [ErrOutcomeUnknown], [EventID] returns the id with which to send the event again. Give that repeat
// the present state, and if its reply says Duplicate, send that state again by itself.
func (c *IngestClient) Send(ctx context.Context, event Event, opts ...CallOption) (*IngestReply, error) {
	event.ID = strings.TrimSpace(event.ID)
	needsID := event.ID == ""
	if needsID {
		event.ID = rand.Text()
	}

	req, err := c.newEventRequest(event, needsID, opts)
	if err != nil {
		return nil, call.NotSent(http.MethodPost, c.url.EscapedPath(), err)
	}

	reply, err := c.deliver(ctx, req)
	if errors.Is(err, ErrOutcomeUnknown) {
		return nil, &eventError{err: err, id: event.ID}
	}
	return reply, err
}

// newRequest builds a request to the ingest URL, without its body.
func (c *IngestClient) newRequest(opts []CallOption) (*request, error) {
	req, err := newRequest(c.config, http.MethodPost, *c.url, opts)
	if err != nil {
		return nil, err
	}

	req.HTTP.ContentType = wire.JSONContentType
	req.HTTP.Repeatable = true
	return req, nil
}

// newEventRequest builds the request for an event that has an ID. If the event is valid and has a
// state, that becomes the client's newest state here.
func (c *IngestClient) newEventRequest(event Event, hasRandomID bool, opts []CallOption) (*request, error) {
	req, err := c.newRequest(opts)
	if err != nil {
		return nil, err
	}

	req.HasRandomID = hasRandomID

	var state json.RawMessage
	if event.hasState() {
		state, err = encodeCard(event.State)
		if err != nil {
			return nil, err
		}
	}

	fields := event.fields()
	req.HTTP.Body, err = card.EncodeEvent(fields, state)
	if err != nil {
		return nil, err
	}

	if event.hasState() {
		number := c.order.GiveBySend(state)
		req.State = &card.Event{Number: number, Fields: fields, HasRandomID: hasRandomID, HasOnlyState: event.hasOnlyState()}
	}
	return req, nil
}

// deliver carries out the call for an event's request.
func (c *IngestClient) deliver(ctx context.Context, req *request) (*IngestReply, error) {
	reply := new(IngestReply)
	req.Decode = (*ingestReplyDecoder)(reply)

	res := req.run(ctx, c.chain)
	if res.Err == nil && !res.WasNeedless {
		reply.Superseded = req.State != nil && req.State.LastCarried != req.State.Number
		return reply, nil
	}

	// An event that has only a state has done its work once that state or a newer one is on the page,
	// however its own call ended.
	landed := c.order.Read().Landed
	if req.State == nil || !req.State.IsSettledBy(landed) {
		return nil, res.Err
	}

	return &IngestReply{
		OK:         true,
		EventID:    ID(landed.Reply.EventID),
		EventType:  landed.Reply.EventType,
		Superseded: landed.Number != req.State.Number,
	}, nil
}
