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

// addDocumentedUser creates the user that docs/fleet.md shows, with moreRules.
func addDocumentedUser(t *testing.T, admin *redis.Client, moreRules ...string) {
	doc, err := os.ReadFile("../../docs/fleet.md")
	require.NoError(t, err)
	match := regexp.MustCompile(`ACL SETUSER linkharbor (.*)`).FindSubmatch(doc)
	require.NotNil(t, match)

	rules := append(strings.Fields(string(match[1])), moreRules...)
	require.NoError(t, admin.ACLSetUser(t.Context(), "linkharbor", rules...).Err())
}

// connectAsDocumented creates that user, and connects as it.
func connectAsDocumented(t *testing.T, server *redistest.Server, moreRules ...string) *redis.Client {
	addDocumentedUser(t, connect(t, server), moreRules...)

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
	assertKeepsAToken(t, rdb, "key")
}

func assertKeepsAToken(t *testing.T, rdb redis.UniversalClient, key string) {
	tokens := redisbudget.TokenStore(rdb)
	require.NoError(t, tokens.Save(t.Context(), key, []byte("value"), time.Minute))

	value, err := tokens.Load(t.Context(), key)
	require.NoError(t, err)
	assert.Equal(t, "value", string(value))
}

func TestADenialIsNamedAndLosesNoCount(t *testing.T) {
	// Whether Redis names a command that a script was denied depends on its version.
	adviceFor := map[string]string{
		"-hgetall":  `allow .*(HGETALL|\+hgetall)`,
		"-hset":     `allow .*(HSET|\+hset)`,
		"-pexpire":  `allow .*(PEXPIRE|\+pexpire)`,
		"-evalsha":  `allow the command with \+evalsha:`,
		"resetkeys": `allow the keys with ~linkharbor:v1:\*:`,
	}

	for rule, advice := range adviceFor {
		t.Run(rule, func(t *testing.T) {
			server := redistest.Start(t)
			askAsAdmin := claimer(t, connect(t, server), "w")
			require.Equal(t, 1, askAsAdmin(0, claim{}).Ticket)

			denied := redisbudget.New(connectAsDocumented(t, server, rule), "w")
			_, err := denied.Claim(t.Context(), claim{Bucket: "user", Now: minute, Limit: 100})

			require.ErrorContains(t, err, "denied by the ACL")
			assert.Regexp(t, advice, err.Error())
			assert.Equal(t, 2, askAsAdmin(0, claim{}).Ticket)
		})
	}
}
