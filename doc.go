// Package linkharbor is an unofficial client for LinkHarbor's rate-limited API.
//
//	client, err := linkharbor.NewClient() // reads LH_KEY_ID and LH_KEY_SECRET
//	pages, err := client.ListPages(ctx)
//
// Make one [Client] per workspace and share it between goroutines.
//
// # Rules
//
//   - The pacer reads X-RateLimit-Remaining and the daily quota headers. It sends
//     at full speed while there is plenty, slows as they shrink, and takes turns
//     with the workspace's other users. See [Urgent] and [NoWait].
//   - One token serves all callers, and is renewed before it ends.
//   - A 429 is repeated after its Retry-After, and a 401 once with a new token. A
//     5xx or a broken connection is repeated only if that is safe; otherwise the
//     error is also [ErrOutcomeUnknown].
//   - A wait that the server orders is served in full, or the call returns at
//     once: see [RetryAt].
//   - At rest a client has no goroutine and no timer, so it needs no Close and
//     works inside testing/synctest.
//
// [Client.Do] and [Client.HTTPClient] reach any endpoint, and [IngestClient] sends
// events and live cards. [Client.OnQuota], [Client.OnAlert] and [Hooks] show what
// goes on. Package linkharbortest is a fake service for tests.
//
// The SDK follows the vendor's public documentation. It has been checked against
// that fake, not against a live account.
package linkharbor
