// Package keywatch lets a bulk job learn which API key its client uses, without adding to the client's public
// API. It gives out only fingerprints of keys.
package keywatch

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/linkharbor/linkharbor/internal/secret"
	"github.com/linkharbor/linkharbor/internal/timebox"
	"github.com/linkharbor/linkharbor/internal/token"
)

// Fingerprint tells one key from another, without revealing it. It is stored in journals.
type Fingerprint string

// FingerprintDigits is the length of a Fingerprint, which is in hexadecimal.
const FingerprintDigits = 16

// FingerprintOf returns the fingerprint of a key's id, or of a bearer token.
func FingerprintOf(keyID string) Fingerprint {
	return Fingerprint(secret.Fingerprint(keyID)[:FingerprintDigits])
}

// Watch follows the key of one client. It is safe for concurrent use.
type Watch struct {
	latest atomic.Pointer[Fingerprint]

	// These are zero if the key cannot change.
	credentials token.Credentials
	timeout     time.Duration
}

// Fixed returns the Watch of a key that never changes.
func Fixed(keyID string) *Watch {
	w := new(Watch)
	w.note(keyID)
	return w
}

// Rotating returns the Watch of a key that comes from a function, which may take as long as timeout.
// The client must get its key from [Watch.Credentials].
func Rotating(credentials token.Credentials, timeout time.Duration) *Watch {
	return &Watch{credentials: credentials, timeout: timeout}
}

// Credentials calls the function that was given to [Rotating], and notes the key.
func (w *Watch) Credentials(ctx context.Context) (id, keySecret string, err error) {
	id, keySecret, err = w.credentials(ctx)
	if err != nil {
		return "", "", err
	}

	id, err = secret.Clean("the key id", id)
	if err != nil {
		return "", "", err
	}

	w.note(id)
	return id, keySecret, nil
}

// Refresh asks for the key anew, if it can change.
func (w *Watch) Refresh(ctx context.Context) error {
	if w.credentials == nil {
		return nil
	}

	_, err := timebox.Run(ctx, w.timeout, func(ctx context.Context) (struct{}, error) {
		_, _, err := w.Credentials(ctx)
		return struct{}{}, err
	})
	return err
}

// Latest returns the fingerprint of the key that was seen last. For a [Rotating] key, it must not be called
// before [Watch.Refresh] or [Watch.Credentials] has succeeded.
func (w *Watch) Latest() Fingerprint {
	return *w.latest.Load()
}

func (w *Watch) note(keyID string) {
	fingerprint := FingerprintOf(keyID)
	w.latest.Store(&fingerprint)
}

// Holder carries a Watch inside a public type. Embedded under an unexported name, it adds nothing to
// that type's API.
type Holder struct {
	watch *Watch
}

// Hold returns the Holder of w.
func Hold(w *Watch) Holder {
	return Holder{watch: w}
}

func (h Holder) heldWatch() *Watch {
	return h.watch
}

// Of returns the Watch of a client that embeds a [Holder].
func Of(client interface{ heldWatch() *Watch }) *Watch {
	return client.heldWatch()
}
