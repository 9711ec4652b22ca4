package proxy

import (
	"cmp"
	"errors"
	"fmt"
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

	// Keys are several API keys of one workspace, in place of KeyID and KeySecret. A caller's calls are
	// made with the key that it has shown, and so have that key's scopes. The log, the page and
	// /-/health name a key by its place in this list, from 1. No two may have the same ID.
	Keys []Key

	// BaseURL is where calls go. The default is LH_BASE_URL, or else the service's own address.
	BaseURL string

	// Addr is where the proxy will be served. If it is set, New refuses a base URL that leads back to it.
	Addr net.Addr

	// MaxWait is the longest that a call waits, whatever it prefers. The default is 2 minutes. Anything
	// under a second has the effect of "Prefer: wait=0".
	MaxWait time.Duration

	// Timeout is how long the service has to answer one request. The default is the client's, 30 s.
	Timeout time.Duration

	// Logger gets a line for each minute with traffic, and for each alert, failed token exchange and
	// write of unknown outcome. By default nothing is logged.
	Logger *slog.Logger

	// ClientOptions are further options for the client of each key, such as [linkharbor.WithReserve]. The
	// key, the base URL and the longest wait always come from the fields above.
	ClientOptions []linkharbor.Option
}

// Key is an API key.
type Key struct {
	ID     string
	Secret string
}

// completed returns c with its defaults filled in, and all its keys in Keys.
func (c Config) completed() (Config, error) {
	if c.Timeout < 0 {
		return Config{}, errors.New("linkharbor: the proxy's Timeout takes no negative time")
	}

	keys, err := c.cleanKeys()
	if err != nil {
		return Config{}, err
	}

	c.Keys = keys
	c.BaseURL = cmp.Or(c.BaseURL, strings.TrimSpace(os.Getenv("LH_BASE_URL")), address.DefaultBaseURL)
	c.MaxWait = cmp.Or(c.MaxWait, defaultMaxWait)
	c.Logger = cmp.Or(c.Logger, slog.New(slog.DiscardHandler))
	return c, nil
}

// cleanKeys returns the keys as the clients will send them, from wherever c has them.
func (c Config) cleanKeys() ([]Key, error) {
	hasOneKey := c.KeyID != "" || c.KeySecret != ""
	hasList := len(c.Keys) > 0

	switch {
	case hasOneKey && hasList:
		return nil, errors.New("linkharbor: give the proxy either KeyID and KeySecret, or Keys")

	case hasList:
		return cleanList(c.Keys)

	case hasOneKey:
		key, err := secret.Key{ID: c.KeyID, Secret: c.KeySecret}.Clean("the key id", "the key secret")
		return []Key{Key(key)}, err

	default:
		key, err := secret.Key{ID: os.Getenv("LH_KEY_ID"), Secret: os.Getenv("LH_KEY_SECRET")}.Clean("LH_KEY_ID", "LH_KEY_SECRET")
		return []Key{Key(key)}, err
	}
}

func cleanList(typed []Key) ([]Key, error) {
	var list secret.KeyList
	var keys []Key

	for i, key := range typed {
		cleaned, err := list.Add(fmt.Sprint("key ", i+1), secret.Key(key))
		if err != nil {
			return nil, err
		}
		keys = append(keys, Key(cleaned))
	}
	return keys, nil
}

func (c Config) newClient(key Key, hooks linkharbor.Hooks) (*linkharbor.Client, error) {
	own := []linkharbor.Option{
		linkharbor.WithAPIKey(key.ID, key.Secret),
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
