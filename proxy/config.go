package proxy

import (
	"cmp"
	"errors"
	"log/slog"
	"net"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/linkharbor/linkharbor"
	"github.com/linkharbor/linkharbor/internal/address"
	"github.com/linkharbor/linkharbor/internal/secret"
)

const defaultMaxWait = 2 * time.Minute

// Config configures [New]. The zero Config reads the same environment as [linkharbor.NewClient].
type Config struct {
	// KeyID and KeySecret are the API key. The proxy calls the service with it, and serves only callers
	// who have it too. If both are empty, they come from LH_KEY_ID and LH_KEY_SECRET.
	KeyID     string
	KeySecret string

	// BaseURL is where calls go. The default is LH_BASE_URL, or else the service's own address.
	BaseURL string

	// Addr is where the proxy will be served. If it is set, New refuses a base URL that leads back to it.
	Addr net.Addr

	// MaxWait is the longest that a call waits, whatever it prefers. The default is 2 minutes. Anything
	// under a second has the effect of "Prefer: wait=0".
	MaxWait time.Duration

	// Logger gets a line for each minute with traffic, and for each alert, failed token exchange and
	// write of unknown outcome. By default nothing is logged.
	Logger *slog.Logger

	// ClientOptions are further options for the proxy's client, such as [linkharbor.WithReserve]. The
	// key, the base URL and the longest wait always come from the fields above.
	ClientOptions []linkharbor.Option
}

// completed returns c with its defaults filled in, and its key as the client will send it.
func (c Config) completed() (Config, error) {
	idName, secretName := "the key id", "the key secret"
	if c.KeyID == "" && c.KeySecret == "" {
		idName, secretName = "LH_KEY_ID", "LH_KEY_SECRET"
		c.KeyID, c.KeySecret = os.Getenv(idName), os.Getenv(secretName)
	}

	var err error
	if c.KeyID, err = secret.Clean(idName, c.KeyID); err != nil {
		return Config{}, err
	}
	if c.KeySecret, err = secret.Clean(secretName, c.KeySecret); err != nil {
		return Config{}, err
	}

	c.BaseURL = cmp.Or(c.BaseURL, strings.TrimSpace(os.Getenv("LH_BASE_URL")), address.DefaultBaseURL)
	c.MaxWait = cmp.Or(c.MaxWait, defaultMaxWait)
	c.Logger = cmp.Or(c.Logger, slog.New(slog.DiscardHandler))
	return c, nil
}

func (c Config) newClient(hooks linkharbor.Hooks) (*linkharbor.Client, error) {
	own := []linkharbor.Option{
		linkharbor.WithAPIKey(c.KeyID, c.KeySecret),
		linkharbor.WithBaseURL(c.BaseURL),
		linkharbor.WithMaxWait(c.MaxWait),
		linkharbor.WithHooks(hooks),
	}
	return linkharbor.NewClient(slices.Concat(c.ClientOptions, own)...)
}

// parseBaseURL checks the base URL. It leaves it to the client to say whether plain http is allowed.
func (c Config) parseBaseURL() (*url.URL, error) {
	baseURL, err := address.ParseEndpoint("base URL", strings.TrimSpace(c.BaseURL), true)
	if err != nil {
		return nil, err
	}

	// This happens when the proxy is started again in a shell that has run its "export LH_BASE_URL" line.
	if leadsBack(baseURL, c.Addr) {
		return nil, errors.New("linkharbor: the base URL is the proxy's own address; " +
			"unset LH_BASE_URL for the proxy, and set it only for its callers")
	}
	return baseURL, nil
}

// leadsBack reports whether a request to baseURL would arrive at own, which may be nil.
func leadsBack(baseURL *url.URL, own net.Addr) bool {
	listening, isTCP := own.(*net.TCPAddr)
	if !isTCP {
		return false
	}

	port, err := net.LookupPort("tcp", cmp.Or(baseURL.Port(), baseURL.Scheme))
	if err != nil || port != listening.Port {
		return false
	}

	host := baseURL.Hostname()
	if listening.IP.IsUnspecified() {
		return address.IsThisMachine(host)
	}
	if host == "localhost" {
		return listening.IP.IsLoopback()
	}
	return listening.IP.Equal(net.ParseIP(host))
}
