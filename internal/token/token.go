// Package token keeps one access token fresh for all of a client's calls, and avoids
// exchanges that would fail.
//
// An exchange trades the API key for a token, which lives about 15 minutes. After a
// number of failed exchanges, the service locks out the key and the whole IP address for
// a while. So a client with a wrong key must not keep asking.
//
// The work is done in two layers:
//
//   - A [Cache] holds the token in use. When that is missing or near its end, the Cache
//     asks its [Provider] for another, once for all the calls that want it.
//   - A [Source] is that Provider. It looks in the [Store], if there is one, and makes
//     an exchange only if nothing that it remembers forbids it.
//
// When there is no token, an [ExchangeFailure] says why. A Source remembers three kinds:
//
//   - A refusal means that the service has rejected one key. That key is not tried again for a
//     cool-down, which is a minute at first and doubles up to an hour.
//   - A lock-out means that the service has blocked the IP address. No key is tried for as long as
//     the service said.
//   - A temporary failure, such as a 503 or a timeout, starts one backoff for all calls.
//
// A Store lets other processes, and later runs, use the same tokens and learn of the same
// refusals and lock-outs. [Dir] is a Store of files.
package token

import (
	"cmp"
	"strings"
	"sync/atomic"
	"time"
)

const (
	// bearerPrefix comes before the token in the Authorization header.
	bearerPrefix = "Bearer "

	// documentedLife is how long a token lives if the reply does not say.
	documentedLife = 15 * time.Minute

	// minLife leaves time to try a token once, however slow its exchange was.
	minLife = 2 * time.Second

	// refreshLead is how long before its end a token is renewed.
	refreshLead = time.Minute
)

// Token is an access token. Its times are on the wall clock, because the monotonic clock
// can stand still while the machine is suspended.
type Token struct {
	// Header is the value of the Authorization header.
	Header string

	// refreshAt is when to start getting the next token. This one works until expiresAt.
	refreshAt time.Time
	expiresAt time.Time

	// served says that the service has accepted this token at least once.
	served atomic.Bool
}

// New returns the token that an exchange brought. life is the reply's expires_in, or 0 if
// it gave none. sent and received are when the request left and when its reply came.
func New(value string, life time.Duration, sent, received time.Time) *Token {
	life = cmp.Or(life, documentedLife)

	// The service may have started the token's life as soon as the request left.
	left := max(life-received.Sub(sent), minLife)

	// Round(0) drops the reading of the monotonic clock.
	expiresAt := received.Round(0).Add(left)

	// A token with a short life is renewed halfway through, and not at once.
	lead := min(refreshLead, left/2)

	return &Token{
		Header:    bearerPrefix + value,
		refreshAt: expiresAt.Add(-lead),
		expiresAt: expiresAt,
	}
}

// Served records that the service has accepted t.
func (t *Token) Served() {
	t.served.Store(true)
}

// value returns the token as the service gave it.
func (t *Token) value() string {
	return strings.TrimPrefix(t.Header, bearerPrefix)
}

// validAt reports whether t can be sent at now. A nil Token cannot.
func (t *Token) validAt(now time.Time) bool {
	return t != nil && now.Before(t.expiresAt)
}

// freshAt reports whether t is valid at now, and not yet due for renewal.
func (t *Token) freshAt(now time.Time) bool {
	return t.validAt(now) && now.Before(t.refreshAt)
}
