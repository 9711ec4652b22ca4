package linkharbor

import (
	"log/slog"
	"net/http"
	"time"

	"github.com/linkharbor/linkharbor/internal/activity"
	"github.com/linkharbor/linkharbor/internal/pacer"
	"github.com/linkharbor/linkharbor/internal/pacer/minute"
	"github.com/linkharbor/linkharbor/internal/retry"
	"github.com/linkharbor/linkharbor/internal/serverclock"
	"github.com/linkharbor/linkharbor/internal/token"
)

const (
	defaultUserAgent      = "linkharbor-go"
	defaultMaxReplyBytes  = 32 << 20
	defaultMaxInFlight    = 16
	defaultBrakeThreshold = 0.5
	defaultAttemptTimeout = 30 * time.Second
)

// settings is what a client is built from. The options write to it, and then each part of the
// client takes from it what it needs.
type settings struct {
	// credentialOption is the name of the option that gave the credentials. It is empty if
	// they are to come from the environment.
	credentialOption string
	credentials      token.Credentials // gives the API key; nil if bearer is used
	bearer           string            // a fixed key or an ingest secret, which is sent as it is
	tokenStore       TokenStore        // may be nil

	ingestURL  string
	signingKey string

	baseURL       string // empty unless WithBaseURL was given
	allowHTTP     bool
	httpClient    *http.Client // only its Transport, Jar and Timeout are used
	userAgent     string
	maxReplyBytes int64

	// clock estimates the server's time. The send stage feeds it, and the pacer reads it.
	clock *serverclock.Clock

	// activity is what Health reports. The stages feed it.
	activity *activity.Tracker

	retry retry.Policy
	pacer pacer.Config

	hooks      []Hooks
	logger     *slog.Logger
	thresholds AlertThresholds
}

func defaultSettings() *settings {
	return &settings{
		httpClient:    new(http.Client),
		userAgent:     defaultUserAgent,
		maxReplyBytes: defaultMaxReplyBytes,
		clock:         new(serverclock.Clock),
		activity:      new(activity.Tracker),
		retry:         retry.Default(),
		pacer: pacer.Config{
			MaxInFlight: defaultMaxInFlight,
			Minute:      minute.Config{Brake: defaultBrakeThreshold},
		},
		logger:     slog.New(slog.DiscardHandler),
		thresholds: DefaultAlertThresholds(),
	}
}

// waitReporter returns what the stages tell of their waits.
func (s *settings) waitReporter() waitReporter {
	return waitReporter{hooks: s.hooks, activity: s.activity}
}

// attemptTimeout returns the time limit of an attempt, for calls that give none of their own.
func (s *settings) attemptTimeout() time.Duration {
	if s.httpClient.Timeout > 0 {
		return s.httpClient.Timeout
	}
	return defaultAttemptTimeout
}
