package ratelimit

// This file lets the proxy say which of its programs a call is from, so that they take turns.

import (
	"context"
	"time"
)

// Program is one of several that share a Limiter. Of the calls that wait in one lane, those of the
// program that was served longest ago go first. The turn is the program's and not the call's, so a call
// that gives up and asks again loses nothing.
//
// The zero Program is ready for use. It must be used with one Limiter only, whose lock guards it.
type Program struct {
	// lastSerial numbers its latest request among all that the Limiter has let go. lastSent is when that left.
	lastSerial uint64
	lastSent   time.Time
}

// expectsMore reports whether busy programs are to leave budget for more calls like c, as they do for
// urgent ones. That is so for the calls of a light program, with one exception.
func expectsMore(c *call, b *bucket, now time.Time) bool {
	if !c.Light {
		return false
	}

	// A busy program is light for its first few calls too. They come in a burst, while nobody waits for
	// budget, and budget that was kept for more of them would go unused.
	isInBurst := now.Sub(c.program.lastSent) < time.Second
	mayBeBusyProgramStarting := isInBurst && !b.verdict.ForBudget()

	return !mayBeBusyProgramStarting
}

// lastServed is 0 for a nil Program, so calls that have none keep their order of arrival.
func (p *Program) lastServed() uint64 {
	if p == nil {
		return 0
	}
	return p.lastSerial
}

// origin is what a context says of its call.
type origin struct {
	program *Program
	isLight bool
}

type originKey struct{}

// WithProgram returns a context for a call of program. isLight says that the program makes few calls.
// The call then goes ahead of those of busy programs, and is not slowed down.
func WithProgram(ctx context.Context, program *Program, isLight bool) context.Context {
	return context.WithValue(ctx, originKey{}, origin{program: program, isLight: isLight})
}

// originOf returns the zero origin for a call that is not the proxy's.
func originOf(ctx context.Context) origin {
	from, _ := ctx.Value(originKey{}).(origin)
	return from
}
