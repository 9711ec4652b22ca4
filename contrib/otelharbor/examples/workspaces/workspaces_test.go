package workspaces_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/linkharbor/linkharbor"
	"github.com/linkharbor/linkharbor/contrib/otelharbor/examples/workspaces"
	"github.com/linkharbor/linkharbor/linkharbortest"
)

const secret = "key-secret"

// service is a Pool in front of a fake. Each workspace's key id is its name.
type service struct {
	*workspaces.Pool
	t       *testing.T
	fake    *linkharbortest.Server
	refused []string
}

func newService(t *testing.T, names ...string) *service {
	store, err := linkharbor.FileTokenStore(t.TempDir())
	require.NoError(t, err)

	s := &service{t: t, fake: linkharbortest.New()}
	onRefused := func(name string, err error) {
		assert.ErrorIs(t, err, linkharbor.ErrUnauthorized)
		s.refused = append(s.refused, name)
	}
	s.Pool = workspaces.NewPool(onRefused,
		linkharbor.WithTokenStore(store),
		linkharbor.WithBaseURL(linkharbortest.BaseURL),
		linkharbor.WithHTTPClient(&http.Client{Transport: s.fake.Transport()}),
	)

	for _, name := range names {
		s.join(name, name)
	}
	return s
}

func (s *service) join(name, keyID string) {
	s.fake.AddKey(keyID, secret)
	require.NoError(s.t, s.Add(name, keyID, secret))
}

func (s *service) call(name string) error {
	client, ok := s.Client(name)
	require.True(s.t, ok, "%s has no client", name)

	_, err := client.ListPages(s.t.Context())
	return err
}

func (s *service) scrape() string {
	page := httptest.NewRecorder()
	promhttp.HandlerFor(s, promhttp.HandlerOpts{}).ServeHTTP(page, httptest.NewRequest("GET", "/metrics", nil))

	require.Equal(s.t, http.StatusOK, page.Code, page.Body.String())
	return page.Body.String()
}

// values scrapes, and returns each workspace's value of the series that begins with the given pattern.
func (s *service) values(pattern string) map[string]string {
	line := regexp.MustCompile(`(?m)^` + pattern + `.*workspace="([^"]+)"\} (\S+)$`)

	values := map[string]string{}
	for _, match := range line.FindAllStringSubmatch(s.scrape(), -1) {
		values[match[1]] = match[2]
	}
	return values
}

const (
	remaining   = `linkharbor_rate_remaining\{`
	goodCalls   = `http_client_request_duration_seconds_count\{http_request_method="GET",http_response_status_code="200"`
	lockAlert   = `linkharbor_alert_active\{kind="key_locked"`
	refuseAlert = `linkharbor_alert_active\{kind="key_refused"`
)

func TestEachWorkspacesMetricsStayTrue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newService(t, "a", "b", "c")

		// The fake has one budget for all keys, so each client sees another figure.
		for _, name := range []string{"a", "a", "b", "c"} {
			require.NoError(t, s.call(name))
		}
		assert.Equal(t, map[string]string{"a": "598", "b": "597", "c": "596"}, s.values(remaining))
		assert.Equal(t, map[string]string{"a": "2", "b": "1", "c": "1"}, s.values(goodCalls))

		// One customer leaves, and another's key is revoked.
		s.Drop("c")
		s.fake.RevokeKey("b")
		require.ErrorIs(t, s.call("b"), linkharbor.ErrUnauthorized)
		assert.Equal(t, []string{"b"}, s.refused)
		assert.NotRegexp(t, `workspace="[bc]"`, s.scrape())

		// Another program at this address keeps trying wrong keys. A newcomer needs a token, and is
		// locked out. A client that has one goes on.
		for range 4 {
			stranger, err := s.fake.Client(linkharbor.WithAPIKey("stranger", secret))
			require.NoError(t, err)
			_, err = stranger.ListPages(t.Context())
			require.Error(t, err)
		}
		s.join("d", "d")
		require.ErrorIs(t, s.call("d"), linkharbor.ErrKeyLocked)
		require.NoError(t, s.call("a"))

		time.Sleep(9 * time.Minute)
		assert.Equal(t, map[string]string{"d": "1"}, s.values(lockAlert))

		// The lock ends, though no call has shown that.
		time.Sleep(time.Minute)
		assert.Equal(t, map[string]string{"d": "0"}, s.values(lockAlert))

		// The revoked key is replaced.
		s.join("b", "new key of b")
		require.NoError(t, s.call("b"))
		require.NoError(t, s.call("d"))
		assert.Equal(t, map[string]string{"a": "3", "b": "1", "d": "1"}, s.values(goodCalls))
		assert.Empty(t, s.values(refuseAlert))
	})
}

func TestFiveRevokedKeysOfFortyCostFiveClients(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var names []string
		for n := range 40 {
			names = append(names, fmt.Sprint("w", n))
		}
		revoked, good := names[:5], names[5:]

		s := newService(t, names...)
		for _, name := range revoked {
			s.fake.RevokeKey(name)
			require.ErrorIs(t, s.call(name), linkharbor.ErrUnauthorized)
		}
		for _, name := range good {
			require.ErrorIs(t, s.call(name), linkharbor.ErrKeyLocked)
		}
		assert.Equal(t, revoked, s.refused)
		assert.Len(t, s.values(lockAlert), 35)

		time.Sleep(10 * time.Minute)
		for _, name := range good {
			require.NoError(t, s.call(name))
		}
		assert.Len(t, s.values(remaining), 35)
	})
}

func TestTheRefusalOfAReplacedClientDoesNotDropTheNewOne(t *testing.T) {
	s := newService(t, "a")
	old, _ := s.Client("a")
	s.join("a", "new key of a")
	s.fake.RevokeKey("a")

	_, err := old.ListPages(t.Context())

	require.ErrorIs(t, err, linkharbor.ErrUnauthorized)
	assert.Empty(t, s.refused)
	assert.NoError(t, s.call("a"))
	assert.Empty(t, s.values(refuseAlert))
}

func TestTheManualShowsThisRecipe(t *testing.T) {
	manual, err := os.ReadFile("../../../../docs/workspaces.md")
	if os.IsNotExist(err) {
		t.Skip("the manual is not part of this module")
	}
	require.NoError(t, err)

	recipe, err := os.ReadFile("workspaces.go")
	require.NoError(t, err)
	assert.True(t, strings.Contains(string(manual), "```go\n"+string(recipe)+"```"), "paste workspaces.go into the manual")
}
