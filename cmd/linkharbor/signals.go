package main

// This file handles Ctrl-C and the other signals that ask the command to stop.
//
// The first signal ends the subcommand's context, so that a write which has left can finish and
// be printed. Then the process dies by that signal. An exit code would not do: a shell would take
// it to mean that the command has dealt with Ctrl-C, and would go on with its loop.
//
// Only a second Ctrl-C ends the process at once. Other signals often come twice with no hurry
// meant: a terminal that closes sends SIGHUP twice, and timeout does the same with SIGTERM.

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

// echoPeriod is how long after a signal another one is taken for its echo. A program that signals
// both a process and its group, as timeout does, or that passes Ctrl-C on, delivers it twice.
const echoPeriod = 100 * time.Millisecond

// signalled is the cause of a context that a signal has ended.
type signalled struct {
	signal syscall.Signal
}

func (s signalled) Error() string {
	return "got the signal \"" + s.signal.String() + "\""
}

// catchSignals returns a context that the first signal ends.
func catchSignals() context.Context {
	ctx, cancel := context.WithCancelCause(context.Background())
	go watchSignals(notifyOfStopSignals(), cancel)
	return ctx
}

// notifyOfStopSignals returns a channel that gets the signals which ask the command to stop.
func notifyOfStopSignals() chan os.Signal {
	stopSignals := []os.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP}
	caught := make(chan os.Signal, len(stopSignals))

	for _, sig := range stopSignals {
		// What the parent has ignored stays so: SIGHUP under nohup, and SIGINT after a script's "&".
		if !signal.Ignored(sig) {
			signal.Notify(caught, sig)
		}
	}
	return caught
}

// watchSignals calls stop for the first signal, and ends the process at a second Ctrl-C.
func watchSignals(caught <-chan os.Signal, stop context.CancelCauseFunc) {
	var firstCtrlC time.Time

	for sig := range caught {
		isCtrlC := sig == syscall.SIGINT
		if isCtrlC && firstCtrlC.IsZero() {
			firstCtrlC = time.Now()
		}

		isSecondCtrlC := isCtrlC && time.Since(firstCtrlC) >= echoPeriod
		if isSecondCtrlC {
			raise(int(syscall.SIGINT))
			os.Exit(exitBySignal + int(syscall.SIGINT))
		}

		stop(signalled{signal: sig.(syscall.Signal)})
	}
}

// signalOf returns the number of the signal that has ended ctx, if one has.
func signalOf(ctx context.Context) (number int, wasSignalled bool) {
	var cause signalled
	if !errors.As(context.Cause(ctx), &cause) {
		return 0, false
	}
	return int(cause.signal), true
}

// raise makes this process die by a signal. It returns where that cannot be done: on Windows, and
// in process 1 of a container.
func raise(number int) {
	// The kernel shields process 1 from the signal. Go's runtime would then exit with 2, which
	// tells a script that nothing was sent.
	if os.Getpid() == 1 {
		return
	}

	signal.Reset(syscall.Signal(number))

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

		// Wait out echoPeriod first, so that a Ctrl-C typed after this notice counts.
		time.Sleep(echoPeriod)
		say(stderr, fmt.Sprintf("\nlinkharbor: stopping; requests that have left get %v to finish\n", gracePeriod))
	})

	return func() {
		if !cancel() {
			<-announced
		}
	}
}

// unlessStopped returns what work does, or fails as soon as ctx ends. work is then left behind,
// to end with the process, so it must send nothing and change nothing.
func unlessStopped[T any](ctx context.Context, activity string, work func() (T, error)) (T, error) {
	type result struct {
		value T
		err   error
	}

	finished := make(chan result, 1)
	go func() {
		value, err := work()
		finished <- result{value: value, err: err}
	}()

	select {
	case res := <-finished:
		return res.value, res.err
	case <-ctx.Done():
		var zero T
		return zero, fmt.Errorf("stopped while %s; nothing was sent", activity)
	}
}
