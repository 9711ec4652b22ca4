//go:build unix

package main

// These tests send signals to the command as a process. process_test.go has the means for that.

import (
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const slowPost = `{"id":"slow","method":"POST","path":"/v1/slow"}`

// signalAndSettle sends sig, and leaves the process time to die of it.
func (p *process) signalAndSettle(t *testing.T, sig syscall.Signal) {
	require.NoError(t, p.Process.Signal(sig))
	time.Sleep(echoPeriod)
}

func TestOtherSecondSignalsLeaveTheStopGraceful(t *testing.T) {
	if testing.Short() {
		t.Skip("it runs in real time")
	}

	for _, signals := range [][2]syscall.Signal{
		{syscall.SIGHUP, syscall.SIGHUP},
		{syscall.SIGTERM, syscall.SIGTERM},
		{syscall.SIGTERM, syscall.SIGINT},
		{syscall.SIGINT, syscall.SIGHUP},
	} {
		t.Run(fmt.Sprint(signals), func(t *testing.T) {
			skipIfIgnored(t, signals[0])
			file := newBatchFile(t, slowPost, post("b"))
			arrived, release := slowRoute(file.server)
			p := newProcess(t, "bulk", "-workers", "1", file.path)
			notice := p.watchStderr(t)
			require.NoError(t, p.Start())

			<-arrived
			require.NoError(t, p.Process.Signal(signals[0]))
			notice("stopping")
			p.signalAndSettle(t, signals[1])
			close(release)

			assert.Equal(t, "signal: "+signals[0].String(), p.wait(t))
			assert.Equal(t, "done not_started", outcomesIn(t, p.out.String()))
		})
	}
}

func TestASecondCtrlCEndsItAtOnce(t *testing.T) {
	skipIfIgnored(t, syscall.SIGINT)
	file := newBatchFile(t, slowPost)
	arrived, _ := slowRoute(file.server)
	p := newProcess(t, "bulk", file.path)
	notice := p.watchStderr(t)
	require.NoError(t, p.Start())

	<-arrived
	require.NoError(t, p.Process.Signal(syscall.SIGINT))
	notice("stopping")
	require.NoError(t, p.Process.Signal(syscall.SIGINT))

	assert.Equal(t, "signal: interrupt", p.wait(t))
	assert.Empty(t, p.out.String(), "after the grace period it would have printed a result")
}

func TestOneCtrlCThatArrivesTwiceIsNoSecond(t *testing.T) {
	skipIfIgnored(t, syscall.SIGINT)
	file := newBatchFile(t, slowPost)
	arrived, release := slowRoute(file.server)
	p := newProcess(t, "bulk", file.path)
	notice := p.watchStderr(t)
	require.NoError(t, p.Start())

	<-arrived
	require.NoError(t, p.Process.Signal(syscall.SIGINT))

	// Without a pause, the system would join the two.
	time.Sleep(time.Millisecond)
	require.NoError(t, p.Process.Signal(syscall.SIGINT))
	notice("stopping")
	close(release)

	assert.Equal(t, "signal: interrupt", p.wait(t))
	assert.Equal(t, "done", outcomesIn(t, p.out.String()))
}

func TestASignalThatIsInheritedAsIgnoredStaysSo(t *testing.T) {
	for name, sig := range map[string]syscall.Signal{"INT": syscall.SIGINT, "HUP": syscall.SIGHUP} {
		t.Run(name, func(t *testing.T) {
			file := newBatchFile(t, slowPost, post("b"))
			arrived, release := slowRoute(file.server)

			shell, err := exec.LookPath("sh")
			require.NoError(t, err)

			p := newProcess(t, "bulk", "-workers", "1", file.path)
			p.Path = shell
			p.Args = append([]string{"sh", "-c", `trap "" ` + name + `; exec "$0" "$@"`}, p.Args...)
			require.NoError(t, p.Start())

			<-arrived
			p.signalAndSettle(t, sig)
			close(release)

			assert.Equal(t, "exit status 0", p.wait(t))
			assert.Equal(t, "done done", outcomesIn(t, p.out.String()))
		})
	}
}

func TestASignalEndsTheCheckOfALargeBatch(t *testing.T) {
	file := newBatchFile(t)

	var rows []byte
	for i := range 200_000 {
		rows = fmt.Appendf(rows, `{"id":%d,"method":"POST","path":"/v1/example","body":{}}`+"\n", i)
	}
	require.NoError(t, os.WriteFile(file.path, rows, 0o600))

	p := newProcess(t, "bulk", file.path)
	notice := p.watchStderr(t)
	require.NoError(t, p.Start())

	notice("checking")
	require.NoError(t, p.Process.Signal(syscall.SIGTERM))
	notice("stopped while checking; nothing was sent")

	assert.Equal(t, "signal: terminated", p.wait(t))
	assert.Empty(t, file.server.Requests())
	assert.NoFileExists(t, file.path+".journal")
}
