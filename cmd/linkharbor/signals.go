package main

// This file handles Ctrl-C and the other signals that ask the command to stop.
//
// The first signal ends the subcommand's context, so that a write which has left can finish and
// be printed. Then the process dies by that signal. An exit code would not do: a shell would take
// it to mean that the command has dealt with Ctrl-C, and would go on with its loop.

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"
	"time"
)

// gracePeriod is how long a request that has left may still take after Ctrl-C. Cutting
// it off at once would leave the outcome of a write unknown.
const gracePeriod = 5 * time.Second

// signalled is the cause of a context that a signal has ended.
type signalled struct {
	signal syscall.Signal
}

func (s signalled) Error() string {
	return "got the signal \"" + s.signal.String() + "\""
}

// catchSignals returns a context that the first signal ends. A second one ends the process at once.
func catchSignals() context.Context {
	caught := make(chan os.Signal, 1)
	signal.Notify(caught, syscall.SIGINT, syscall.SIGTERM)

	// A terminal that closes sends SIGHUP. Under nohup, that must stay ignored.
	if !signal.Ignored(syscall.SIGHUP) {
		signal.Notify(caught, syscall.SIGHUP)
	}

	ctx, cancel := context.WithCancelCause(context.Background())
	go func() {
		first := <-caught
		signal.Stop(caught)
		cancel(signalled{signal: first.(syscall.Signal)})
	}()
	return ctx
}

// signalOf returns the number of the signal that has ended ctx, if one has.
func signalOf(ctx context.Context) (number int, wasSignalled bool) {
	var cause signalled
	if !errors.As(context.Cause(ctx), &cause) {
		return 0, false
	}
	return int(cause.signal), true
}

// raise sends a signal to this process. It returns if that does not end the process, which is
// so on Windows, and if the process was started with the signal ignored.
func raise(number int) {
	self, err := os.FindProcess(os.Getpid())
	if err != nil {
		return
	}
	if err := self.Signal(syscall.Signal(number)); err != nil {
		return
	}

	// The signal may be delivered to another thread, which takes a moment.
	time.Sleep(time.Second)
}

// outliveClosedPipes makes printing to a closed pipe an ordinary error. By default it kills the
// process, which could then neither finish a write nor say that one has landed.
func outliveClosedPipes() {
	signal.Ignore(syscall.SIGPIPE)
}

// announceStop tells the user, once ctx has ended, why the command does not end at once. Call
// the function that it returns when no request is under way any more.
func announceStop(ctx context.Context, stderr io.Writer) (finished func()) {
	announced := make(chan struct{})
	cancel := context.AfterFunc(ctx, func() {
		defer close(announced)
		say(stderr, fmt.Sprintf("\nlinkharbor: stopping; requests that have left get %v to finish\n", gracePeriod))
	})

	return func() {
		if !cancel() {
			<-announced
		}
	}
}
