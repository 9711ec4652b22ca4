//go:build unix

package main

import (
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestSIGTERMRefusesTheProxysWaitingCallsAndFinishesTheRest(t *testing.T) {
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
