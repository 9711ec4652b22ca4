package redisbudget_test

import (
	"context"
	"net"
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

const roundTrip = 90 * time.Millisecond

// distantConn is a connection on which each command takes a roundTrip.
type distantConn struct {
	net.Conn
}

func (c distantConn) Write(p []byte) (int, error) {
	time.Sleep(roundTrip)
	return c.Conn.Write(p)
}

// connectFromAfar returns a client that drops a connection when a command's deadline comes.
func connectFromAfar(t *testing.T, server *redistest.Server) *redis.Client {
	rdb := redis.NewClient(&redis.Options{
		Network:               "unix",
		Addr:                  server.Socket,
		ContextTimeoutEnabled: true,
		Dialer: func(ctx context.Context, network, address string) (net.Conn, error) {
			time.Sleep(roundTrip)
			conn, err := new(net.Dialer).DialContext(ctx, network, address)
			return distantConn{conn}, err
		},
	})
	t.Cleanup(func() { require.NoError(t, rdb.Close()) })
	return rdb
}

func TestADistantRedisComesIntoUse(t *testing.T) {
	rdb := connectFromAfar(t, redistest.Start(t))
	_, client := linkharbortest.Start(t, linkharbor.WithSharedBudget(redisbudget.New(rdb, "w")))

	// The first claim cannot connect in time, so the alert is raised before it clears.
	inUse, markInUse := context.WithCancel(t.Context())
	defer markInUse()
	client.OnAlert(func(alert linkharbor.Alert) {
		if alert.Kind == linkharbor.AlertSharedBudgetDown && !alert.Active {
			markInUse()
		}
	})

	require.Eventually(t, func() bool {
		_, err := client.ListPages(t.Context())
		return err == nil && inUse.Err() != nil
	}, 30*time.Second, 250*time.Millisecond)
}

func TestATokenReachesADistantRedisAfterTheClientStopsWaiting(t *testing.T) {
	tokens := redisbudget.TokenStore(connectFromAfar(t, redistest.Start(t)))

	hurried, cancel := context.WithTimeout(t.Context(), roundTrip)
	defer cancel()
	require.NoError(t, tokens.Save(hurried, "key", []byte("value"), time.Minute))

	value, err := tokens.Load(hurried, "key")
	require.NoError(t, err)
	assert.Equal(t, "value", string(value))
}
