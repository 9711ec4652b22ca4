// Package linkharbortest is a fake LinkHarbor service. It lets you test how your code
// meets a 429, an expired token or an outage, with no account and no waiting.
//
//	fake, client := linkharbortest.Start(t)
//	fake.Spend(600) // Another program has used the whole minute.
//	pages, err := client.ListPages(ctx)
//
// The client reaches the fake in memory, so under testing/synctest a minute takes no
// time. The fake is also an [net/http.Handler]. For real HTTP, give the result of [New]
// to httptest.NewServer, and use [KeyID] and [KeySecret].
//
// # How a request is answered
//
// A [Server] stands for one workspace. It first looks for a [Fault] that applies to the
// request, and if it finds one, the fault decides the reply. Otherwise:
//
//   - POST /v1/token exchanges a key for a token that lives 15 minutes.
//   - POST to [IngestPath] takes an event, given [IngestSecret] or a good signature.
//   - Any other request needs a token, and counts against the minute's limit and against
//     the [DailyQuota], if there is one. It then goes to a route from [Server.Handle], to
//     a [Collection], or to the built-in GET /v1/pages. A path that has no route gets a 404.
//
// Token exchanges and ingest have no rate limit. [Server.Requests] and [Server.Stats]
// tell afterwards what arrived and how it was answered.
//
// # What the fake rests on
//
// The fake follows the vendor's documents, and has not been compared with a live account. It uses none of the
// client's pacing or parsing code, so a mistake in the client is not mirrored here. Where the documents are
// silent, the fake makes a choice of its own, and the client depends on none of those:
//
//   - A wrong key gets a 401 with no code.
//   - Five wrong keys in ten minutes lock out token exchanges for ten minutes, with a 403.
//   - A URL over 16 KB gets a 414.
//   - A key that is used from too many addresses gets a 403 with no code.
//   - An ingest event whose name or id is too long gets a 422.
//   - An ingest event with a wrong secret gets a 401, even if it is signed.
//
// Tokens, the minute's limit and the error codes come from LinkHarbor's help page on rate limits.
// Ingest comes from docs/INGEST_API.md in the vendor's repository linkharbor/integrations. The daily
// quota comes from a second service's help page. Its reset in Unix seconds, its nested errors and
// quota_exceeded come from the public SDKs of My Geocode, whose headers match that page.
package linkharbortest

// The addresses and credentials that a new [Server] accepts.
const (
	// BaseURL is the fake's address. It can be reached only through [Server.Transport].
	BaseURL = "https://linkharbor.test"

	// KeyID is the id of the one API key that a new Server knows.
	KeyID = "test-key-id"
	// KeySecret is the secret of that key.
	KeySecret = "test-key-secret"

	// IngestPath is the path of the fake's one ingest URL.
	IngestPath = "/v1/ingest/test"
	// IngestSecret is the bearer that IngestPath accepts.
	IngestSecret = "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
)
