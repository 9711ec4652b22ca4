package main

import (
	"os"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// startAsProcessOne starts p in namespaces of its own, as a container does.
func (p *process) startAsProcessOne(t *testing.T) {
	if testing.Short() {
		t.Skip("it starts a process")
	}

	p.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWPID,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
	}
	if err := p.Start(); err != nil {
		t.Skipf("namespaces are not allowed here: %v", err)
	}
}

func TestProcessOneExitsWithTheCodeOfItsSignal(t *testing.T) {
	for sig, want := range map[syscall.Signal]string{
		syscall.SIGHUP:  "exit status 129",
		syscall.SIGINT:  "exit status 130",
		syscall.SIGTERM: "exit status 143",
	} {
		t.Run(sig.String(), func(t *testing.T) {
			skipIfIgnored(t, sig)
			file := newBatchFile(t, slowPost, post("b"))
			arrived, release := slowRoute(file.server)
			p := newProcess(t, "bulk", "-workers", "1", file.path)
			notice := p.watchStderr(t)
			p.startAsProcessOne(t)

			<-arrived
			require.NoError(t, p.Process.Signal(sig))
			notice("stopping")
			close(release)

			assert.Equal(t, want, p.wait(t))
			assert.Equal(t, "done not_started", outcomesIn(t, p.out.String()))
		})
	}
}

func TestProcessOneExitsWith130AtASecondCtrlC(t *testing.T) {
	skipIfIgnored(t, syscall.SIGINT)
	arrived, _ := slowRoute(account(t, nil))
	p := newProcess(t, "api", "-d", "{}", "/v1/slow")
	notice := p.watchStderr(t)
	p.startAsProcessOne(t)

	<-arrived
	require.NoError(t, p.Process.Signal(syscall.SIGINT))
	notice("stopping")
	require.NoError(t, p.Process.Signal(syscall.SIGINT))

	assert.Equal(t, "exit status 130", p.wait(t))
}
