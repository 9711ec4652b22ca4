package redisbudget_test

import (
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/linkharbor/linkharbor/contrib/redisbudget"
	"github.com/linkharbor/linkharbor/internal/redistest"
)

// connectAsDocumented creates the user that docs/fleet.md shows, with moreRules, and connects as it.
func connectAsDocumented(t *testing.T, server *redistest.Server, moreRules ...string) *redis.Client {
	doc, err := os.ReadFile("../../docs/fleet.md")
	require.NoError(t, err)
	match := regexp.MustCompile(`ACL SETUSER linkharbor (.*)`).FindSubmatch(doc)
	require.NotNil(t, match)

	rules := append(strings.Fields(string(match[1])), moreRules...)
	require.NoError(t, connect(t, server).ACLSetUser(t.Context(), "linkharbor", rules...).Err())

	rdb := redis.NewClient(&redis.Options{
		Network:  "unix",
		Addr:     server.Socket,
		Username: "linkharbor",
		Password: "your-password",
	})
	t.Cleanup(func() { require.NoError(t, rdb.Close()) })
	return rdb
}

func TestTheDocumentedACLIsEnough(t *testing.T) {
	server := redistest.Start(t)
	rdb := connectAsDocumented(t, server)

	require.NoError(t, connect(t, server).Set(t.Context(), "linkharbor:v1:{w}:user", "junk", 0).Err())
	_, err := redisbudget.New(rdb, "w").Claim(t.Context(), claim{Bucket: "user", Now: minute, Limit: 100})
	require.ErrorContains(t, err, "has been cleared")
	assert.Equal(t, 1, claimer(t, rdb, "w")(0, claim{}).Ticket)

	tokens := redisbudget.TokenStore(rdb)
	require.NoError(t, tokens.Save(t.Context(), "key", []byte("value"), time.Minute))
	value, err := tokens.Load(t.Context(), "key")
	require.NoError(t, err)
	assert.Equal(t, "value", string(value))
}

func TestADenialIsNamedAndLosesNoCount(t *testing.T) {
	for _, rule := range []string{"-hgetall", "-hset", "-pexpire", "-evalsha", "resetkeys"} {
		t.Run(rule, func(t *testing.T) {
			server := redistest.Start(t)
			askAsAdmin := claimer(t, connect(t, server), "w")
			require.Equal(t, 1, askAsAdmin(0, claim{}).Ticket)

			denied := redisbudget.New(connectAsDocumented(t, server, rule), "w")
			_, err := denied.Claim(t.Context(), claim{Bucket: "user", Now: minute, Limit: 100})

			require.ErrorContains(t, err, "denied by the ACL")
			require.ErrorContains(t, err, "HGETALL")
			assert.Equal(t, 2, askAsAdmin(0, claim{}).Ticket)
		})
	}
}
