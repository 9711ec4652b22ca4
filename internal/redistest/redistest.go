// Package redistest runs a real redis-server on a private socket, for the tests of
// the contrib and bench modules.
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

// Server is a running redis-server that keeps nothing on disk.
type Server struct {
	Socket string
	tb     testing.TB
	args   []string
	cmd    *exec.Cmd
}

// Start runs a server until the test ends. Without redis-server it skips the test.
func Start(tb testing.TB, args ...string) *Server {
	tb.Helper()
	if _, err := exec.LookPath("redis-server"); err != nil {
		tb.Skip("redis-server is not installed")
	}
	dir, err := os.MkdirTemp("", "redis") //nolint:usetesting // TempDir can be too long for a socket
	require.NoError(tb, err)
	s := &Server{Socket: filepath.Join(dir, "s"), tb: tb}
	s.args = append([]string{"--port", "0", "--unixsocket", s.Socket, "--save", "", "--dir", dir}, args...)
	tb.Cleanup(func() {
		s.Kill()
		require.NoError(tb, os.RemoveAll(dir))
	})
	s.Restart()
	return s
}

// Kill ends the server without warning.
func (s *Server) Kill() {
	if s.cmd != nil {
		require.NoError(s.tb, s.cmd.Process.Kill())
		_ = s.cmd.Wait() // it reports the kill
		s.cmd = nil
	}
}

// Restart brings up an empty server on the same socket.
func (s *Server) Restart() {
	s.Kill()
	s.cmd = exec.Command("redis-server", s.args...)
	require.NoError(s.tb, s.cmd.Start())
	require.Eventually(s.tb, func() bool {
		conn, err := net.Dial("unix", s.Socket)
		return err == nil && conn.Close() == nil
	}, 30*time.Second, 10*time.Millisecond, "redis-server did not start")
}
