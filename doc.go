// Package linkharbor is an unofficial client for LinkHarbor's rate-limited API.
//
//	client, err := linkharbor.NewClient() // reads LH_KEY_ID and LH_KEY_SECRET
//	client.OnQuota(func(q linkharbor.QuotaSnapshot) { slog.Info("quota", "now", q) })
//	pages, err := client.ListPages(ctx)
//
// Make one [Client] for each workspace, and use it from all goroutines. It needs no Close.
//
// The SDK follows the vendor's public documentation. It has been tested against a fake of
// the service, and not against a live account.
//
// # What a client does for you
//
//   - It reads the quota headers of each reply, and slows down as the budget shrinks. It leaves
//     the workspace's other users what they are likely to need. See [Urgent] and [NoWait].
//   - It exchanges the API key for one token that serves all callers, and renews the token
//     before it ends.
//   - It repeats what is safe to repeat, and holds calls unsent while the service is down. To tell
//     an outage from a bad request, it sends a GET of its own that is known to work.
//
// # The basics
//
// [Client.ListPages] lists the workspace's pages, [List] reads any other list, and [Client.Do]
// reaches any endpoint.
// [Client.OnQuota] and [Client.Quota] tell how much of the minute's budget is left. An [Option]
// configures a whole client, and a [CallOption] one call.
//
// A call's context covers all of it, waits included. The client may make several attempts at a
// call. It stops waiting a little before the deadline, to leave time for the request.
//
// Match the error of a call with [errors.Is]. One error can match several sentinels, because
// they answer different questions:
//
//   - Why did the call fail? See [ErrRateLimited], [ErrUnavailable] and the others beside them.
//     If the server answered, [errors.As] finds an [*APIError].
//   - Did it take effect? [ErrNotSent] says that it did not, and [ErrOutcomeUnknown] that a
//     write may have.
//
// [RetryAt] says when to try again, if that is known. [Client.Health] says whether anything is
// wrong, and why calls are slow right now.
//
// Package bulk runs jobs of many calls. Package linkharbortest is the fake service, for your
// own tests.
//
// # Only if you need them
//
//   - Alerts, logs and metrics: [Client.OnAlert], [WithLogger] and [Hooks].
//   - Another HTTP library: [Client.HTTPClient]. Another language: package proxy.
//   - Live cards and push rules: [IngestClient].
//   - A daily quota, which LinkHarbor is not known to send: [DailyQuota].
//   - Dozens of busy processes on one workspace: [SharedBudget].
package linkharbor
