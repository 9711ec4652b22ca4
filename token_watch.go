package linkharbor

import (
	"context"

	"github.com/linkharbor/linkharbor/internal/keywatch"
)

// keyHolder lets a job see which key a Client uses, so that its journal can refuse another.
type keyHolder = keywatch.Holder

// watchKey returns the holder for a client with the settings s. If the key can rotate, it wraps the user's
// function in s, so that the holder sees each key that the function returns.
func watchKey(s *settings) keyHolder {
	if s.credentials == nil {
		return keywatch.Hold(keywatch.Fixed(s.bearer))
	}

	if s.keyMayChange {
		watch := keywatch.Rotating(s.credentials, s.chain.AttemptTimeout)
		s.credentials = watch.Credentials
		return keywatch.Hold(watch)
	}

	keyID, _, _ := s.credentials(context.Background()) // A fixed key has been checked, and cannot fail.
	return keywatch.Hold(keywatch.Fixed(keyID))
}
