// Package proxy lets programs in any language share a [linkharbor.Client]. They change their base URL
// to the proxy's address, and so get one token for each key, one budget, safe retries and outage handling.
// The command "linkharbor proxy" serves it, and docs/proxy.md tells callers what they can rely on.
//
// The client does all the deciding. This package checks who calls, hands the request to the client,
// and turns the way in which the call ended into an answer that no caller can misread.
//
// # Keys and tokens
//
// Each key has a client of its own. A caller exchanges one of the keys at POST /v1/token, and nothing of
// that reaches the service. Its token is an expiry time and a random id, signed with that key. So the
// proxy stores no tokens, and a token lasts through a restart but not through a change of key or base URL.
//
// Nothing but a token opens the way to the service, and browsers never add one by themselves. So a
// web page cannot make calls through a proxy on its visitor's machine.
//
// # Programs
//
// A program is a token. The programs of one key take turns in its client's queue, a request each. A light
// one goes first and is not slowed down, but unlike an urgent call it keeps out of outages and of the
// reserve. It is light if it has made at most 30 calls in the last minute, and is not calling back to
// back: at some time in the last 30 s, it had no call under way for a whole second. Without that second
// test, busy programs would pass for light ones when there are so many that each gets few calls through.
//
// The first calls of all tokens count as those of one program, so a new token for each call gains nothing.
//
// # Waiting
//
// "Prefer: wait=0" refuses a call at once if there is no budget, but lets it wait up to a second for a
// token or the first reading of the quota. A fraction of a second, as in "wait=0.4", does the same, but
// with only that much time. Of several waits, the shortest counts. The call of a caller who hangs up
// while it waits is never sent.
//
// The service's 408 is not passed on, since some callers repeat any request after one.
//
// # Limits
//
// A request may have a body of 32 MiB, headers of 64 KiB, and 16 KB of path and query. At most 10,000
// calls are held at once, with 256 MiB of requests and replies among them. A call beyond that is refused
// at once, as not sent. A reply of over 16 KiB that does not fit is dropped, and its caller is answered
// as if it had been lost. A caller has a minute to read its answer.
//
// The page at /-/ has the last three hours. They are kept in memory only.
package proxy
