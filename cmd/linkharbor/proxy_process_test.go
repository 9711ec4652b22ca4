//go:build unix

package main

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/linkharbor/linkharbor"
)

func TestSIGTERMRefusesTheProxysWaitingCallsAndFinishesTheRest(t *testing.T) {
	if testing.Short() {
		t.Skip("it runs in real time")
	}

	server := account(t, nil)
	arrived, release := slowRoute(server)
	pinMinuteForProxy(server)
	server.Spend(598)

	p := newProcess(t, "proxy")
	p.Stdout = nil
	printed, err := p.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, p.Start())

	caller := newProxyCaller(t, readProxyURL(t, printed))
	begin := func() <-chan string {
		answer := make(chan string, 1)
		go func() { answer <- caller.send("POST", "/v1/slow?q=private-query") }()
		return answer
	}

	// The first request goes alone, to learn the budget, so the second waits for it.
	inFlight := begin()
	<-arrived
	waiting := begin()
	isQueued := func() bool { return caller.fetch("GET", "/-/health", "").Health.Queued == 1 }
	require.Eventually(t, isQueued, 10*time.Second, time.Millisecond)

	require.NoError(t, p.Process.Signal(syscall.SIGTERM))
	assert.Equal(t, "503 not_sent", <-waiting)
	close(release)
	assert.Equal(t, "200", <-inFlight)

	assert.Equal(t, "exit status 0", p.wait(t))
	assert.Equal(t, 1, server.Stats().Calls)
	assert.Contains(t, p.err.String(), "msg=minute used=599 limit=600 by_proxy=1")
	assert.NotContains(t, p.err.String(), "private-query")
}

func TestSIGTERMLeavesNoWriteInDoubtOnKeptConnections(t *testing.T) {
	if testing.Short() {
		t.Skip("it runs in real time")
	}

	const goroutines = 16

	for range 3 {
		server := account(t, nil)
		server.SetLimit(1_000_000)
		things := server.AddCollection("/v1/example")

		p := newProcess(t, "proxy")
		p.Stdout = nil
		printed, err := p.StdoutPipe()
		require.NoError(t, err)
		require.NoError(t, p.Start())

		client, err := linkharbor.NewClient(linkharbor.WithBaseURL(readProxyURL(t, printed)), linkharbor.WithRetries(0, 0))
		require.NoError(t, err)

		var created atomic.Int64
		lastErrors := make([]error, goroutines)

		var callers sync.WaitGroup
		for i := range lastErrors {
			callers.Go(func() {
				for lastErrors[i] == nil {
					lastErrors[i] = client.Do(t.Context(), "POST", "/v1/example", nil, nil)
					if lastErrors[i] == nil {
						created.Add(1)
					}
				}
			})
		}

		require.Eventually(t, func() bool { return created.Load() > 20*goroutines }, time.Minute, time.Millisecond)
		require.NoError(t, p.Process.Signal(syscall.SIGTERM))
		callers.Wait()

		require.NotErrorIs(t, errors.Join(lastErrors...), linkharbor.ErrOutcomeUnknown)
		assert.Len(t, things.Items(), int(created.Load()))
		assert.Equal(t, "exit status 0", p.wait(t))
	}
}

func TestThePrintedLinesKeepCurlAwayFromAnOfficeProxy(t *testing.T) {
	if testing.Short() {
		t.Skip("it runs in real time")
	}

	if _, err := exec.LookPath("curl"); err != nil {
		t.Skip("curl is not installed")
	}

	account(t, nil)
	officeProxy := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		t.Error("a request has gone to the proxy in http_proxy")
	}))
	defer officeProxy.Close()

	p := newProcess(t, "proxy")
	p.Stdout = nil
	printed, err := p.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, p.Start())

	// The lines come in one write.
	lines := make([]byte, 1024)
	n, err := io.ReadAtLeast(printed, lines, 1)
	require.NoError(t, err)

	shell := exec.CommandContext(t.Context(), "sh", "-uc", string(lines[:n])+`curl -q --silent "$LH_BASE_URL/-/health"; echo "$NO_PROXY"`)
	shell.Env = append(os.Environ(), "http_proxy="+officeProxy.URL, "no_proxy=", "NO_PROXY=intranet.test")
	out, err := shell.CombinedOutput()

	require.NoError(t, err, string(out))
	assert.Contains(t, string(out), `"ok":true`)
	assert.Contains(t, string(out), "127.0.0.1,intranet.test")

	shell = exec.CommandContext(t.Context(), "sh", "-uc", string(lines[:n])+`echo "$no_proxy $NO_PROXY"`)
	shell.Env = []string{"NO_PROXY=*"}
	out, err = shell.CombinedOutput()
	require.NoError(t, err, string(out))
	assert.Equal(t, "* *\n", string(out), "a wildcard must stand alone")

	require.NoError(t, p.Process.Signal(syscall.SIGTERM))
	assert.Equal(t, "exit status 0", p.wait(t))
}
