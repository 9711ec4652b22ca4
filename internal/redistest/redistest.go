// Package redistest runs a real redis-server for the tests of the contrib and bench modules.
//
// Each server is a child process that listens only on a Unix socket in a temporary folder, so tests
// need no free port and cannot reach each other's data. A test can kill and restart its server, to see
// how a client copes.
package redistest

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

const (
	// startTimeout is how long a server may take to accept connections.
	startTimeout = 30 * time.Second

	// startPoll is the time between two tries to connect to a server that is starting.
	startPoll = 10 * time.Millisecond
)

// Server is a redis-server that keeps nothing on disk. Its methods fail the test if they go wrong.
type Server struct {
	// Socket is the path of the Unix socket that the server listens on.
	Socket string

	tb   testing.TB
	args []string

	// cmd is nil while the server is not running.
	cmd *exec.Cmd
}

// Start runs a server until the test ends, and returns once it accepts connections. args are added to
// its command line. If redis-server is not installed, Start skips the test.
func Start(tb testing.TB, args ...string) *Server {
	tb.Helper()

	if _, err := exec.LookPath("redis-server"); err != nil {
		tb.Skip("redis-server is not installed")
	}

	dir, err := os.MkdirTemp("", "redis") //nolint:usetesting // The path of TempDir can be too long for a socket.
	require.NoError(tb, err)

	socket := filepath.Join(dir, "s")
	baseArgs := []string{
		"--port", "0", // Do not listen on TCP.
		"--unixsocket", socket,
		"--save", "", // Write no snapshots.
		"--dir", dir,
	}
	s := &Server{Socket: socket, tb: tb, args: append(baseArgs, args...)}

	tb.Cleanup(func() {
		s.Kill()
		require.NoError(tb, os.RemoveAll(dir))
	})

	s.Restart()
	return s
}

// Kill ends the server without warning, as a crash would. It does nothing if the server is not running.
func (s *Server) Kill() {
	if s.cmd == nil {
		return
	}

	require.NoError(s.tb, s.cmd.Process.Kill())

	// The error of Wait only says that the process was killed.
	_ = s.cmd.Wait()
	s.cmd = nil
}

// Restart kills the server if it is running, and starts an empty one on the same socket. It returns
// once that accepts connections.
func (s *Server) Restart() {
	s.Kill()

	s.cmd = exec.Command("redis-server", s.args...)
	require.NoError(s.tb, s.cmd.Start())

	require.Eventually(s.tb, s.acceptsConnections, startTimeout, startPoll, "redis-server did not start")
}

func (s *Server) acceptsConnections() bool {
	conn, err := net.Dial("unix", s.Socket)
	if err != nil {
		return false
	}

	closeErr := conn.Close()
	return closeErr == nil
}
