package call

import (
	"log/slog"
	"net/http"
	"net/url"
	"time"

	"github.com/linkharbor/linkharbor/internal/alert"
	"github.com/linkharbor/linkharbor/internal/card"
	"github.com/linkharbor/linkharbor/internal/ratelimit"
	"github.com/linkharbor/linkharbor/internal/retry"
	"github.com/linkharbor/linkharbor/internal/roundtrip"
	"github.com/linkharbor/linkharbor/internal/token"
)

// Config holds the settings that every client has.
type Config struct {
	Errors Errors

	// Transport is nil for a pool of the client's own. Jar may be nil.
	Transport      http.RoundTripper
	Jar            http.CookieJar
	UserAgent      string
	MaxReplyBytes  int64
	AttemptTimeout time.Duration

	Retry     retry.Policy
	RateLimit ratelimit.Config

	Hooks      []Hooks
	Thresholds alert.Thresholds
	Logger     *slog.Logger
}

// API says where the API is, and how a client proves who it is.
type API struct {
	// PagesURL is that of the page list, which is the one read that is known to exist.
	PagesURL url.URL
	TokenURL url.URL

	// Credentials gives the API key. If it is nil, Bearer is sent as it is.
	Credentials token.Credentials
	Bearer      string

	// KeyMayChange says that Credentials is the user's function, which may give another key each time.
	KeyMayChange bool

	// TokenStore may be nil.
	TokenStore token.Store
}

// Ingest is what an ingest client needs besides its Config.
type Ingest struct {
	Secret string

	// SigningKey is empty if bodies are not signed.
	SigningKey string

	Order *card.Order

	// ReadReply reads a 2xx. It fails if that does not say that the event was accepted.
	ReadReply func(*roundtrip.Reply) (card.Reply, error)
}
