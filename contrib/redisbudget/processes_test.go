package redisbudget_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"log"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"sync"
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

func TestMain(m *testing.M) {
	if socket := os.Getenv("FLEET_MEMBER_SOCKET"); socket != "" {
		member(socket, os.Getenv("FLEET_MEMBER_URL"))
		return
	}
	m.Run()
}

// member calls until its input is closed, and prints a line for each event.
func member(socket, url string) {
	rdb := redis.NewClient(&redis.Options{Network: "unix", Addr: socket})
	client, err := linkharbor.NewClient(
		linkharbor.WithBaseURL(url), linkharbor.WithAPIKey(linkharbortest.KeyID, linkharbortest.KeySecret),
		linkharbor.WithSharedBudget(redisbudget.New(rdb, "fleet")), linkharbor.WithTokenStore(redisbudget.TokenStore(rdb)))
	if err != nil {
		log.Fatal(err)
	}
	client.OnAlert(func(a linkharbor.Alert) { fmt.Println(a.Kind, a.Active) })
	running, stop := context.WithCancel(context.Background())
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin) // any end of input means stop
		stop()
	}()
	for running.Err() == nil {
		if _, err := client.ListPages(context.Background()); err != nil {
			log.Fatal(err)
		}
		fmt.Println("done")
	}
}

type process struct {
	cmd    *exec.Cmd
	input  io.Closer
	reader sync.WaitGroup
	mu     sync.Mutex
	lines  map[string]int
}

func startMember(t *testing.T, socket, url string) *process {
	p := &process{cmd: exec.CommandContext(t.Context(), os.Args[0]), lines: map[string]int{}}
	p.cmd.Env, p.cmd.Stderr = append(os.Environ(), "FLEET_MEMBER_SOCKET="+socket, "FLEET_MEMBER_URL="+url), new(strings.Builder)
	output, err := p.cmd.StdoutPipe()
	require.NoError(t, err)
	p.input, err = p.cmd.StdinPipe()
	require.NoError(t, err)
	require.NoError(t, p.cmd.Start())
	p.reader.Go(func() {
		for lines := bufio.NewScanner(output); lines.Scan(); {
			p.mu.Lock()
			p.lines[lines.Text()]++
			p.mu.Unlock()
		}
	})
	return p
}

func (p *process) count(line string) int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.lines[line]
}

// awaitMore returns when every process has printed line n more times after act.
func awaitMore(t *testing.T, processes []*process, line string, n int, act func()) {
	t.Helper()
	var before []int
	for _, p := range processes {
		before = append(before, p.count(line))
	}
	act()
	for i, p := range processes {
		require.Eventually(t, func() bool { return p.count(line) >= before[i]+n }, 2*time.Minute, 10*time.Millisecond, line)
	}
}

func TestAFleetOfProcessesLosesNoCall(t *testing.T) {
	const down, up = "shared_budget_down true", "shared_budget_down false"
	server, fake := redistest.Start(t), linkharbortest.New()
	rdb := connect(t, server)
	fake.SetLimit(6000)
	fake.SetLatency(20 * time.Millisecond)
	fake.SetClockSkew(time.Until(time.Now().Truncate(time.Minute).Add(time.Second)))
	fake.Spend(3000) // past the burst, so that members hold turns
	web := httptest.NewServer(fake)
	defer web.Close()
	var fleet []*process
	for range 4 {
		fleet = append(fleet, startMember(t, server.Socket, web.URL))
	}
	awaitMore(t, fleet, "done", 10, func() {})

	victim, fleet := fleet[0], fleet[1:]
	awaitMore(t, fleet, "done", 10, func() { require.NoError(t, victim.cmd.Process.Kill()) })
	victim.reader.Wait()
	require.Error(t, victim.cmd.Wait())

	awaitMore(t, fleet, down, 1, server.Kill)
	awaitMore(t, fleet, "done", 10, func() {})
	awaitMore(t, fleet, up, 1, server.Restart)
	awaitMore(t, fleet, "done", 10, func() {})
	assert.NotEmpty(t, rdb.Keys(t.Context(), "linkharbor:v1:{fleet}*").Val(), "sharing has resumed")

	awaitMore(t, fleet, down, 1, func() { require.NoError(t, rdb.ClientPause(t.Context(), time.Second).Err()) })
	done := victim.count("done")
	for _, p := range fleet {
		require.NoError(t, p.input.Close())
		p.reader.Wait()
		require.NoError(t, p.cmd.Wait(), "%s", p.cmd.Stderr)
		done += p.count("done")
	}
	assert.InDelta(t, fake.Stats().Calls, done, 1, "only the killed process may have left a call unfinished")
	assert.Zero(t, fake.Stats().RateLimited)
}
