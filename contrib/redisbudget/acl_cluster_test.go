package redisbudget_test

import (
	"net"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/linkharbor/linkharbor/contrib/redisbudget"
	"github.com/linkharbor/linkharbor/internal/redistest"
)

// node is one server of a cluster on loopback.
type node struct {
	admin   *redis.Client
	id      string
	port    string
	busPort string
}

// sparePorts returns two ports that are free on loopback.
func sparePorts(t *testing.T) (ports [2]string) {
	for i := range ports {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		require.NoError(t, err)
		defer func() { require.NoError(t, listener.Close()) }()

		ports[i] = strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
	}
	return ports
}

func startNode(t *testing.T) node {
	ports := sparePorts(t)
	server := redistest.Start(t, "--cluster-enabled", "yes", "--bind", "127.0.0.1", "--port", ports[0], "--cluster-port", ports[1])
	admin := connect(t, server)

	id, err := admin.Do(t.Context(), "cluster", "myid").Text()
	require.NoError(t, err)
	return node{admin: admin, id: id, port: ports[0], busPort: ports[1]}
}

// startCluster returns a cluster of two nodes, of which the first has every slot.
func startCluster(t *testing.T) (full, empty node) {
	full = startNode(t)
	empty = startNode(t)
	require.NoError(t, full.admin.ClusterAddSlotsRange(t.Context(), 0, 16383).Err())
	require.NoError(t, full.admin.Do(t.Context(), "cluster", "meet", "127.0.0.1", empty.port, empty.busPort).Err())

	for _, member := range []node{full, empty} {
		isReady := func() bool {
			return strings.Contains(member.admin.ClusterInfo(t.Context()).Val(), "cluster_state:ok")
		}
		require.Eventually(t, isReady, time.Minute, 50*time.Millisecond)
	}
	return full, empty
}

func TestTheDocumentedACLOnACluster(t *testing.T) {
	full, empty := startCluster(t)

	connectWith := func(t *testing.T, moreRules ...string) *redis.ClusterClient {
		for _, member := range []node{full, empty} {
			require.NoError(t, member.admin.ACLDelUser(t.Context(), "linkharbor").Err())
			addDocumentedUser(t, member.admin, moreRules...)
		}

		rdb := redis.NewClusterClient(&redis.ClusterOptions{
			Addrs:    []string{"127.0.0.1:" + full.port},
			Username: "linkharbor",
			Password: "your-password",
		})
		t.Cleanup(func() { require.NoError(t, rdb.Close()) })
		return rdb
	}

	t.Run("is enough", func(t *testing.T) {
		rdb := connectWith(t)

		assert.Equal(t, 1, claimer(t, rdb, "w")(0, claim{}).Ticket)
		assertKeepsAToken(t, rdb, "key")

		// go-redis goes on without some of its commands, so only Redis knows of every denial.
		for _, denial := range full.admin.ACLLog(t.Context(), 100).Val() {
			isOptional := strings.HasPrefix(denial.Object, "client|")
			assert.True(t, isOptional, "%s was denied", denial.Object)
		}
	})

	t.Run("is enough while a slot moves", func(t *testing.T) {
		slot := full.admin.ClusterKeySlot(t.Context(), "linkharbor:v1:token:moving").Val()
		require.NoError(t, empty.admin.Do(t.Context(), "cluster", "setslot", slot, "importing", full.id).Err())
		require.NoError(t, full.admin.Do(t.Context(), "cluster", "setslot", slot, "migrating", empty.id).Err())

		assertKeepsAToken(t, connectWith(t), "moving")
	})

	t.Run("names the command that is denied, and no other", func(t *testing.T) {
		denied := redisbudget.New(connectWith(t, "-cluster|slots"), "w")

		_, err := denied.Claim(t.Context(), claim{Bucket: "user", Now: minute, Limit: 100})

		require.ErrorContains(t, err, "allow the command with +cluster|slots:")
		assert.NotContains(t, err.Error(), "HGETALL")
	})
}
