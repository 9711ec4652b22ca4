// Package call carries out a client's calls. The root package builds a [Call], has a [Chain] run it,
// and turns the [Result] into its public types. This package knows none of those.
//
// A call goes down a chain of stages, and its result comes back up. Each stage is in a file named like
// stage_send.go, and knows only the next. The first three see the whole call:
//
//	job        tells a bulk job of its items' writes
//	cache      answers a GET that has MaxAge from an equal one
//	retry      makes the attempts, decides whether another follows, and ends the call
//
// The others see one attempt, and report what came of it:
//
//	check      sends the client's own GETs: health checks, and reads of the daily quota
//	observe    tells hooks and subscribers about the attempt
//	decode     reads a success into the caller's value
//	admit      waits at the circuit breaker, for a token and for the rate limiter
//	supersede  puts the newest state into an event (only for ingest)
//	sign       signs the body (only for ingest)
//	send       makes one HTTP round trip
package call
