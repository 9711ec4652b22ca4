// Package proxy lets programs in any language share one [linkharbor.Client]. They change their base
// URL to the proxy's address, and so get one token, one paced queue, safe retries and outage handling.
// The command "linkharbor proxy" serves it, and docs/proxy.md tells callers what they can rely on.
//
// The client does all the deciding. This package checks who calls, hands the request to the client,
// and turns the way in which the call ended into an answer that no caller can misread.
//
// # Tokens
//
// A caller exchanges the proxy's own API key at POST /v1/token, and nothing of that reaches the
// service. Its token is an expiry time, signed with the key. So the proxy stores no tokens, and a token
// lasts through a restart but not through a change of key or base URL.
//
// Nothing but a token opens the way to the service, and browsers never add one by themselves. So a
// web page cannot make calls through a proxy on its visitor's machine.
//
// # Waiting
//
// "Prefer: wait=0" refuses a call at once if there is no budget, but lets it wait up to a second for a
// token or the first reading of the quota. A caller who hangs up while it waits is never sent. An upstream
// 408 is not passed on, since some callers repeat any request after one.
//
// # Limits
//
// A request may have a body of 32 MiB, headers of 64 KiB, and 16 KB of path and query. At most 10,000
// calls are held at once, with 256 MiB of headers and bodies among them. A call beyond that is refused
// at once, as not sent.
package proxy
