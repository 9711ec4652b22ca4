package token

import (
	"context"

	"github.com/linkharbor/linkharbor/internal/secret"
)

// Key is an API key. As JSON, it is the body of an exchange.
type Key struct {
	ID     string `json:"key_id"`
	Secret string `json:"key_secret"`
}

// Credentials gives the API key as the user has it, perhaps with stray spaces. A [Source]
// asks again for each renewal, so the key may change while a client runs.
type Credentials func(context.Context) (id, secret string, err error)

// Fixed returns Credentials that always give the same key. It fails if [secret.Clean]
// refuses id or keySecret, and the error then calls them idName and secretName.
func Fixed(idName, id, secretName, keySecret string) (Credentials, error) {
	key, err := cleanKey(idName, id, secretName, keySecret)
	if err != nil {
		return nil, err
	}

	credentials := func(context.Context) (string, string, error) {
		return key.ID, key.Secret, nil
	}
	return credentials, nil
}

// key asks c for the key, and cleans it.
func (c Credentials) key(ctx context.Context) (Key, error) {
	id, keySecret, err := c(ctx)
	if err != nil {
		return Key{}, err
	}
	return cleanKey("the key id", id, "the key secret", keySecret)
}

// cleanKey puts both halves of a key through secret.Clean. The names are for its errors.
func cleanKey(idName, id, secretName, keySecret string) (Key, error) {
	id, err := secret.Clean(idName, id)
	if err != nil {
		return Key{}, err
	}

	keySecret, err = secret.Clean(secretName, keySecret)
	if err != nil {
		return Key{}, err
	}

	return Key{ID: id, Secret: keySecret}, nil
}
