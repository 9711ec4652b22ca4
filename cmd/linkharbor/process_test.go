//go:build unix

package main

// These tests run the command as a process, to see how it takes signals and closed pipes.

import (
	"bufio"
	"errors"
	"net/http"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	fake "github.com/linkharbor/linkharbor/linkharbortest"
)

// asCommand is the variable that makes the test binary act as the command.
const asCommand = "LINKHARBOR_TEST_AS_COMMAND"

func TestMain(m *testing.M) {
	if os.Getenv(asCommand) != "" {
		main()
	}
	os.Exit(m.Run())
}

// process is a run of the command in a process of its own.
type process struct {
	*exec.Cmd
	out, err strings.Builder
}

func newProcess(t *testing.T, args ...string) *process {
	self, err := os.Executable()
	require.NoError(t, err)

	p := &process{Cmd: exec.CommandContext(t.Context(), self, args...)}
	p.Env = append(os.Environ(), asCommand+"=1")
	p.Stdout = &p.out
	p.Stderr = &p.err
	return p
}

// wait returns how the process ended, such as "exit status 5" or "signal: interrupt".
func (p *process) wait(t *testing.T) string {
	var exit *exec.ExitError
	if err := p.Wait(); !errors.As(err, &exit) {
		require.NoError(t, err)
	}
	return p.ProcessState.String()
}

// slowRoute serves POST /v1/slow. A request announces itself on arrived, and is answered when
// release is closed.
func slowRoute(server *fake.Server) (arrived, release chan struct{}) {
	arrived = make(chan struct{}, 100)
	release = make(chan struct{})

	server.Handle("POST /v1/slow", func(w http.ResponseWriter, r *http.Request) {
		arrived <- struct{}{}
		select {
		case <-release:
			_, _ = w.Write([]byte(`{"id":"7"}`))
		case <-r.Context().Done():
		}
	})
	return arrived, release
}

func TestASignalLetsAWriteFinishAndThenKills(t *testing.T) {
	if testing.Short() {
		t.Skip("it runs in real time")
	}

	for _, sig := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP} {
		t.Run(sig.String(), func(t *testing.T) {
			arrived, release := slowRoute(account(t, nil))
			p := newProcess(t, "api", "-d", "{}", "/v1/slow")
			notice := p.watchStderr(t)
			skipIfIgnored(t, sig)
			require.NoError(t, p.Start())

			<-arrived
			require.NoError(t, p.Process.Signal(sig))
			notice("stopping")
			close(release)

			assert.Equal(t, "signal: "+sig.String(), p.wait(t))
			assert.Equal(t, `{"id":"7"}`+"\n", p.out.String())
		})
	}
}

func TestASignalEndsTheWaitForInput(t *testing.T) {
	server := account(t, nil)
	pipe := filepath.Join(t.TempDir(), "pipe")
	require.NoError(t, syscall.Mkfifo(pipe, 0o600))

	p := newProcess(t, "api", "-d", "@"+pipe, "/v1/echo")
	require.NoError(t, p.Start())

	// This returns once the command has opened the other end.
	input, err := os.OpenFile(pipe, os.O_WRONLY, 0)
	require.NoError(t, err)
	require.NoError(t, p.Process.Signal(syscall.SIGTERM))

	assert.Equal(t, "signal: terminated", p.wait(t))
	assert.Contains(t, p.err.String(), "nothing was sent")
	assert.Empty(t, server.Requests())
	require.NoError(t, input.Close())
}

func TestAWriteOutlivesAClosedPipe(t *testing.T) {
	account(t, nil)
	p := newProcess(t, "api", "-d", "{}", "/v1/echo")
	p.Stdout = closedPipe(t)
	require.NoError(t, p.Start())

	assert.Equal(t, "exit status 5", p.wait(t))
	assert.Contains(t, p.err.String(), "the write landed")
}

func TestBulkPrintsItsResultsAndDiesByTheSignal(t *testing.T) {
	file := newBatchFile(t, post("a"), `{"id":"b","method":"POST","path":"/v1/slow"}`, post("c"))
	arrived, release := slowRoute(file.server)
	p := newProcess(t, "bulk", "-workers", "1", file.path)
	notice := p.watchStderr(t)
	require.NoError(t, p.Start())

	<-arrived
	second := file.run()
	assert.Equal(t, exitUsage, second.code, "the journal is in use")
	assert.Equal(t, second, file.run("-dry-run"))

	require.NoError(t, p.Process.Signal(syscall.SIGTERM))
	notice("stopping")
	close(release)

	assert.Equal(t, "signal: terminated", p.wait(t))
	assert.Equal(t, "done done not_started", outcomesIn(t, p.out.String()))
	assert.Equal(t, "done done done", outcomesIn(t, file.run().out))
	assert.Equal(t, 3, file.server.Stats().Calls)
}

func TestBulkDoublesNothingAfterAKill(t *testing.T) {
	file := newBatchFile(t, post("a"), `{"id":"b","method":"POST","path":"/v1/slow"}`, post("c"))
	arrived, _ := slowRoute(file.server)
	p := newProcess(t, "bulk", "-workers", "1", file.path)
	require.NoError(t, p.Start())

	<-arrived
	require.NoError(t, p.Process.Kill())
	require.Equal(t, "signal: killed", p.wait(t))

	got := file.run()
	assert.Equal(t, exitUnknown, got.code)
	assert.Equal(t, "done unknown done", outcomesIn(t, got.out))
	assert.Len(t, file.things.Items(), 2)
	assert.Empty(t, arrived)
}

func TestBulkOutlivesClosedPipes(t *testing.T) {
	file := newBatchFile(t, post("a"), post("b"))
	p := newProcess(t, "bulk", file.path)
	p.Stdout = closedPipe(t)
	p.Stderr = closedPipe(t)
	require.NoError(t, p.Start())

	assert.Equal(t, "exit status 5", p.wait(t))
	assert.Len(t, file.things.Items(), 2)
}

func TestBulkNeedsAJournalsNameForAPipe(t *testing.T) {
	account(t, nil)
	pipe := filepath.Join(t.TempDir(), "pipe")
	require.NoError(t, syscall.Mkfifo(pipe, 0o600))

	got := command(t, "", "bulk", pipe)

	assert.Equal(t, exitUsage, got.code)
	assert.Contains(t, got.err, "-journal")
}

func TestASignalIsTheFakesOrdinaryEnd(t *testing.T) {
	p := newProcess(t, "fake")
	p.Stdout = nil
	printed, err := p.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, p.Start())

	_, err = printed.Read(make([]byte, 1))
	require.NoError(t, err)
	require.NoError(t, p.Process.Signal(syscall.SIGTERM))

	assert.Equal(t, "exit status 0", p.wait(t))
}

// watchStderr returns a function that waits until the process has printed a line with text.
func (p *process) watchStderr(t *testing.T) func(text string) {
	p.Stderr = nil
	pipe, err := p.StderrPipe()
	require.NoError(t, err)
	lines := bufio.NewScanner(pipe)

	return func(text string) {
		for lines.Scan() {
			if strings.Contains(lines.Text(), text) {
				return
			}
		}
		t.Fatalf("the process did not print %q", text)
	}
}

// skipIfIgnored skips a test that runs under nohup or in the background, where the command
// inherits an ignored signal and cannot die by it.
func skipIfIgnored(t *testing.T, sig syscall.Signal) {
	if signal.Ignored(sig) {
		t.Skipf("%v is ignored", sig)
	}
}

// closedPipe returns a pipe that nobody reads from any more.
func closedPipe(t *testing.T) *os.File {
	reader, writer, err := os.Pipe()
	require.NoError(t, err)
	require.NoError(t, reader.Close())

	t.Cleanup(func() { _ = writer.Close() })
	return writer
}
