package main

import (
	"context"
	"fmt"
	"log"
	"strconv"
	"time"

	"github.com/linkharbor/linkharbor"
)

// verboseLog prints a line for each exchange, wait and attempt, for "linkharbor api -v".
// It prints only what hooks are told, which includes no secret and no query.
type verboseLog struct {
	// out is a Logger because hooks can run concurrently, and a Logger keeps lines whole.
	out *log.Logger
}

func (v verboseLog) hooks() linkharbor.Hooks {
	return linkharbor.Hooks{
		Exchange:  v.printExchange,
		WaitStart: v.printWait,
		Attempt:   v.printAttempt,
	}
}

func (v verboseLog) printExchange(_ context.Context, exchange linkharbor.Exchange) {
	result := "ok"
	if exchange.Err != nil {
		result = messageOf(exchange.Err)
	}

	v.out.Printf("token exchange: %s, in %v", result, exchange.Duration.Round(time.Millisecond))
}

func (v verboseLog) printWait(_ context.Context, wait linkharbor.Wait) {
	lengthIsKnown := wait.Planned > 0
	if lengthIsKnown {
		v.out.Printf("waiting %v: %s", wait.Planned.Round(time.Millisecond), wait.Cause)
	} else {
		v.out.Printf("waiting: %s", wait.Cause)
	}
}

func (v verboseLog) printAttempt(_ context.Context, attempt linkharbor.Attempt) {
	result := strconv.Itoa(attempt.StatusCode)
	if attempt.Err != nil {
		result = messageOf(attempt.Err)
	}

	budget := ""
	if rate := attempt.Quota.Rate; rate != nil {
		budget = fmt.Sprintf(", %d of %d left this minute", rate.Remaining, rate.Limit)
	}

	took := attempt.Duration.Round(time.Millisecond)
	v.out.Printf("attempt %d: %s %s: %s, in %v%s", attempt.Number, attempt.Method, attempt.URL, result, took, budget)
}
