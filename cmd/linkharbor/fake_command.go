package main

// This file runs the COMMAND of "linkharbor fake -- COMMAND".

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"syscall"
)

// commandExit is the exit code of a command that has run, and has said for itself what went wrong.
type commandExit int

func (e commandExit) Error() string {
	return fmt.Sprintf("the command exited with %d", int(e))
}

// runCommand runs a program with the variables in env added to its environment. It returns a
// commandExit if the program fails.
func runCommand(ctx context.Context, args, env []string, std streams) error {
	// A signal is passed on, and the program decides when it ends. It may have requests to finish.
	cmd := exec.CommandContext(context.WithoutCancel(ctx), args[0], args[1:]...)
	cmd.Env = slices.Concat(os.Environ(), env)
	cmd.Stdin = std.in
	cmd.Stdout = std.out
	cmd.Stderr = std.err

	signals := notifyOfStopSignals()
	defer signal.Stop(signals)

	if number, wasSignalled := signalOf(ctx); wasSignalled {
		return commandExit(exitBySignal + number)
	}
	if err := cmd.Start(); err != nil {
		return usageError{cause: fmt.Errorf("the command after -- could not be started: %w", err)}
	}

	ended := make(chan error, 1)
	go func() { ended <- cmd.Wait() }()

	for {
		select {
		case sig := <-signals:
			// This fails if the program has just ended, and on Windows, where the console tells it of Ctrl-C.
			_ = cmd.Process.Signal(sig)
		case err := <-ended:
			return exitOf(cmd.ProcessState, err)
		}
	}
}

// exitOf turns the end of a process into the code that a shell would show for it.
func exitOf(state *os.ProcessState, waitErr error) error {
	if state == nil || state.Success() {
		return waitErr
	}

	status, hasStatus := state.Sys().(syscall.WaitStatus)
	if hasStatus && status.Signaled() {
		return commandExit(exitBySignal + int(status.Signal()))
	}
	return commandExit(state.ExitCode())
}

// withoutProxyFor returns the variables that keep requests to host away from the proxy of http_proxy,
// which could not reach it. Go does that for loopback by itself, but curl and Python do not.
func withoutProxyFor(host string) []string {
	var env []string

	for _, name := range []string{"no_proxy", "NO_PROXY"} {
		// Programs differ in which spelling they prefer, and take the other if that one is not set.
		hosts := cmp.Or(os.Getenv(name), os.Getenv("no_proxy"), os.Getenv("NO_PROXY"))

		switch hosts {
		case "":
			hosts = host
		case "*":
			// This means all hosts only if it stands alone.
		default:
			hosts += "," + host
		}
		env = append(env, name+"="+hosts)
	}
	return env
}
