// Package linkharbor is an unofficial client for LinkHarbor's rate-limited API.
//
//	client, err := linkharbor.NewClient() // reads LH_KEY_ID and LH_KEY_SECRET
//	pages, err := client.ListPages(ctx)
//
// Make one [Client] per workspace and share it between goroutines. It needs no Close.
//
//   - It reads the quota headers, slows as they shrink, and leaves the workspace's
//     other users what they are likely to need. See [Urgent] and [NoWait].
//   - One token serves all callers, and is renewed before it ends.
//   - It repeats what is safe to repeat, and holds calls unsent through an outage.
//     [ErrNotSent], [ErrOutcomeUnknown] and [RetryAt] say what to do about the rest.
//
// [Client.Do] and [Client.HTTPClient] reach any endpoint, and [IngestClient] sends
// events and live cards. [Client.OnQuota], [Client.OnAlert] and [Hooks] show what
// goes on. Package bulk runs jobs of many calls, and linkharbortest is a fake service.
//
// The SDK follows the vendor's public documentation. It has been checked against
// that fake, not against a live account.
package linkharbor
