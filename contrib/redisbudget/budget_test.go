package redisbudget_test

import (
	"net"
	"net/http"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/linkharbor/linkharbor"
	"github.com/linkharbor/linkharbor/contrib/redisbudget"
	"github.com/linkharbor/linkharbor/internal/redistest"
	"github.com/linkharbor/linkharbor/linkharbortest"
)

// Claims carry their own time, so these tests never wait. The fleet as a whole is
// measured in the bench module.
var minute = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC).Local()

type (
	claim = linkharbor.BudgetClaim
	grant = linkharbor.BudgetGrant
)

func connect(t *testing.T, server *redistest.Server) *redis.Client {
	rdb := redis.NewClient(&redis.Options{Network: "unix", Addr: server.Socket})
	t.Cleanup(func() { require.NoError(t, rdb.Close()) })
	return rdb
}

func claimer(t *testing.T, rdb redis.UniversalClient, workspace string) func(second float64, c claim) grant {
	budget := redisbudget.New(rdb, workspace)
	return func(second float64, c claim) grant {
		c.Now, c.Bucket, c.Limit = minute.Add(time.Duration(second*float64(time.Second))), c.Bucket+"user", 100
		g, err := budget.Claim(t.Context(), c)
		assert.NoError(t, err)
		return g
	}
}

func TestAdmissionIsAtomicPerWorkspaceBucketAndWindow(t *testing.T) {
	rdb := connect(t, redistest.Start(t))
	var granted atomic.Int32
	var clients sync.WaitGroup
	for _, name := range []string{"acme", " ACME\n", "Acme"} {
		clients.Go(func() {
			ask := claimer(t, rdb, name)
			for range 100 {
				granted.Add(int32(min(ask(1, claim{SkipQueue: true, Reserve: 10}).Ticket, 1)))
			}
		})
	}
	clients.Wait()
	assert.EqualValues(t, 90, granted.Load())
	ask := claimer(t, rdb, "acme")
	assert.Equal(t, grant{Ticket: 91, Room: 9}, ask(2, claim{SkipQueue: true}), "the reserve")
	assert.Equal(t, 1, ask(2, claim{Bucket: "other-"}).Ticket)
	assert.Equal(t, 1, ask(60, claim{}).Ticket)
	assert.Equal(t, 1, claimer(t, rdb, "acme}:x")(2, claim{}).Ticket)

	keys := rdb.Keys(t.Context(), "*").Val()
	require.NotEmpty(t, keys)
	for _, key := range keys {
		assert.Regexp(t, `^linkharbor:v1:\{[^{}]+\}:`, key)
		assert.Positive(t, rdb.PTTL(t.Context(), key).Val())
	}
}

func TestWaitingClientsGetTurnsInOrder(t *testing.T) {
	ask := claimer(t, connect(t, redistest.Start(t)), "w")
	for range 50 {
		require.Positive(t, ask(10, claim{}).Ticket)
	}
	first, second := ask(10, claim{}), ask(10, claim{})
	assert.True(t, first.Booked && first.Ticket == 0 && second.Next.After(first.Next))
	kept := ask(first.Next.Sub(minute).Seconds(), claim{Turn: first.Next})
	assert.Equal(t, 51, kept.Ticket)
	assert.True(t, kept.Booked && kept.Next.After(second.Next), "the same trip books the next turn")
}

func TestWhatOneClientLearnsReachesTheOthers(t *testing.T) {
	server := redistest.Start(t)
	for name, fault := range map[string]linkharbortest.Fault{
		"a 429": {Status: 429, Header: http.Header{"Retry-After": {"30"}}},
		"Remaining 0": {Status: 200, Body: `{"items":[]}`, Header: http.Header{
			"X-RateLimit-Limit": {"600"}, "X-RateLimit-Remaining": {"0"},
		}},
	} {
		t.Run(name, func(t *testing.T) {
			shared := linkharbor.WithSharedBudget(redisbudget.New(connect(t, server), name))
			fake, first := linkharbortest.Start(t, shared)
			fake.SetClockSkew(time.Until(time.Now().Truncate(time.Minute).Add(10 * time.Second)))
			fake.Inject(fault)
			_, _ = first.ListPages(t.Context(), linkharbor.NoWait()) // the fault decides the result
			second, err := fake.Client(shared)
			require.NoError(t, err)
			_, err = second.ListPages(t.Context(), linkharbor.NoWait())
			require.ErrorIs(t, err, linkharbor.ErrRateLimited)
			assert.Equal(t, 1, fake.Stats().Calls)
		})
	}
}

func TestGarbageIsReportedOnceAndCleared(t *testing.T) {
	rdb := connect(t, redistest.Start(t))
	const bucket = "linkharbor:v1:{w}:user"
	window := bucket + ":" + strconv.FormatInt(minute.Unix()/60, 10)
	for _, command := range [][]any{
		{"SET", bucket, "junk"},
		{"HSET", window, "sent", "junk"},
		{"HSET", window, "sent", "-5"},
		{"HSET", window, "sent", "99999999"},
		{"HSET", bucket, "hold", minute.Add(time.Hour).UnixMilli()},
		{"HSET", bucket, "last", minute.Add(time.Hour).UnixMilli()},
	} {
		require.NoError(t, rdb.Do(t.Context(), command...).Err())
		_, err := redisbudget.New(rdb, "w").Claim(t.Context(), claim{Bucket: "user", Now: minute, Limit: 100})
		require.ErrorContains(t, err, "unreadable", command)
		assert.Equal(t, 1, claimer(t, rdb, "w")(0, claim{}).Ticket)
	}
}

// A cluster refuses a script whose keys are in different slots, even with one node.
func TestKeysWorkOnACluster(t *testing.T) {
	spare, err := net.Listen("tcp", "127.0.0.1:0") // for the cluster bus, which has no socket
	require.NoError(t, err)
	require.NoError(t, spare.Close())
	busPort := strconv.Itoa(spare.Addr().(*net.TCPAddr).Port)
	rdb := connect(t, redistest.Start(t, "--cluster-enabled", "yes", "--bind", "127.0.0.1", "--cluster-port", busPort))
	require.NoError(t, rdb.ClusterAddSlotsRange(t.Context(), 0, 16383).Err())
	require.Eventually(t, func() bool { return rdb.Exists(t.Context(), "a").Err() == nil }, time.Minute, 50*time.Millisecond)
	require.ErrorContains(t, rdb.Exists(t.Context(), "a", "b").Err(), "CROSSSLOT")
	assert.Equal(t, 1, claimer(t, rdb, "}a{b}")(0, claim{Bucket: "{x}"}).Ticket)
}

func TestBadSetUpFailsInNewClient(t *testing.T) {
	rdb := redis.NewClient(&redis.Options{Network: "unix", Addr: t.TempDir()}) // never dialled
	defer func() { require.NoError(t, rdb.Close()) }()
	for _, opt := range []linkharbor.Option{
		linkharbor.WithSharedBudget(redisbudget.New(nil, "w")),
		linkharbor.WithSharedBudget(redisbudget.New(rdb, " ")),
		linkharbor.WithTokenStore(redisbudget.TokenStore(nil)),
		linkharbor.WithSharedBudget(redisbudget.New((*redis.Client)(nil), "w")),
		linkharbor.WithTokenStore(redisbudget.TokenStore((*redis.ClusterClient)(nil))),
	} {
		_, err := linkharbortest.New().Client(opt)
		assert.ErrorContains(t, err, "needs a")
	}
}

func TestClientsShareATokenInRedis(t *testing.T) {
	rdb, fake := connect(t, redistest.Start(t)), linkharbortest.New()
	jobs := func() {
		for range 3 {
			client, err := fake.Client(linkharbor.WithTokenStore(redisbudget.TokenStore(rdb)))
			require.NoError(t, err)
			_, err = client.ListPages(t.Context())
			require.NoError(t, err)
		}
	}
	jobs()
	assert.Equal(t, 1, fake.Stats().Exchanges)
	keys := rdb.Keys(t.Context(), "linkharbor:v1:token:*").Val()
	require.Len(t, keys, 1)
	assert.Positive(t, rdb.PTTL(t.Context(), keys[0]).Val())
	assert.NotContains(t, rdb.Get(t.Context(), keys[0]).Val(), linkharbortest.KeySecret)

	require.NoError(t, rdb.Del(t.Context(), keys[0]).Err())
	require.NoError(t, rdb.LPush(t.Context(), keys[0], "wrong type").Err())
	jobs()
	assert.Equal(t, 2, fake.Stats().Exchanges)
}
