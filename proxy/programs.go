package proxy

// This file tells the programs apart, and says which of them are light. The client's queue does the rest.

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/linkharbor/linkharbor/internal/ratelimit"
)

const (
	// lightCalls is the most calls that a light program has made in the last minute.
	lightCalls = 30

	// A light program does not call back to back either. At least once in maxRun, it has no call
	// under way for minPause.
	minPause = time.Second
	maxRun   = 30 * time.Second

	// maxPrograms bounds the memory. Further programs count as one.
	maxPrograms = 10_000
)

// programs holds the programs that have lately called with one key. It is safe for concurrent use.
type programs struct {
	mu      sync.Mutex
	byID    map[string]*program
	sweptAt time.Time

	// firstCalls has the first call of every token. A script that gets a new token for each call is
	// then one busy program, and not a great many light ones.
	firstCalls program
}

type program struct {
	// turn is its place in the order in which the rate limiter serves programs.
	turn ratelimit.Program

	// recent holds the times of its latest calls, oldest first.
	recent []time.Time

	// activeCalls counts its calls that have not ended, and lastEnd is when one last did. runStart is when
	// its last pause ended.
	activeCalls int
	lastEnd     time.Time
	runStart    time.Time
}

// begin counts a call, and returns a context that tells the client whose it is. Call end when the call has ended.
func (p *programs) begin(ctx context.Context, id string) (_ context.Context, end func()) {
	p.mu.Lock()
	defer p.mu.Unlock()

	now := time.Now()
	p.forgetIdle(now)

	prog, isKnown := p.byID[id]
	if !isKnown {
		// The token's own record is for its later calls. This first one counts in firstCalls.
		p.add(id, now)
		prog = &p.firstCalls
	}

	prog.begin(now)
	return ratelimit.WithProgram(ctx, &prog.turn, prog.isLight(now)), func() { p.end(prog) }
}

func (p *programs) end(prog *program) {
	p.mu.Lock()
	defer p.mu.Unlock()

	prog.activeCalls--
	prog.lastEnd = time.Now()
}

func (p *programs) add(id string, now time.Time) {
	if p.byID == nil {
		p.byID = map[string]*program{}
	}

	// The id is part of a header, and without a clone would keep all of that in memory.
	if len(p.byID) < maxPrograms {
		p.byID[strings.Clone(id)] = &program{recent: []time.Time{now}}
	}
}

// forgetIdle drops the programs whose tokens must have expired. It looks once a minute at most.
func (p *programs) forgetIdle(now time.Time) {
	if now.Sub(p.sweptAt) < time.Minute {
		return
	}

	p.sweptAt = now
	maps.DeleteFunc(p.byID, func(_ string, prog *program) bool {
		lastCall := prog.recent[len(prog.recent)-1]
		return now.Sub(lastCall) > tokenLife
	})
}

func (p *program) begin(now time.Time) {
	hasPaused := p.activeCalls == 0 && now.Sub(p.lastEnd) >= minPause
	if hasPaused {
		p.runStart = now
	}
	p.activeCalls++

	// Keep lightCalls+1 times, which is enough to tell whether it has made too many calls.
	if len(p.recent) > lightCalls {
		p.recent = slices.Delete(p.recent, 0, 1)
	}
	p.recent = append(p.recent, now)
}

// isLight reports whether the program makes few calls by its own choice. One that never pauses makes few
// only for lack of budget, as each does when dozens are busy.
func (p *program) isLight(now time.Time) bool {
	makesFewCalls := len(p.recent) <= lightCalls || now.Sub(p.recent[0]) >= time.Minute
	return makesFewCalls && now.Sub(p.runStart) < maxRun
}
