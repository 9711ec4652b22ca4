package secret

import (
	"fmt"
	"slices"
)

// Key is an API key.
type Key struct {
	ID     string
	Secret string
}

// Clean applies [Clean] to both parts of the key. Its errors call those by the given names.
func (k Key) Clean(idName, secretName string) (Key, error) {
	id, err := Clean(idName, k.ID)
	if err != nil {
		return Key{}, err
	}

	keySecret, err := Clean(secretName, k.Secret)
	if err != nil {
		return Key{}, err
	}
	return Key{ID: id, Secret: keySecret}, nil
}

// KeyList checks the keys of one list, one after another. The zero value is ready for use.
type KeyList struct {
	ids []string
}

// Add returns the next key, cleaned. Its errors call the key name, and show no part of it.
//
// It refuses an id that has come before. One of the two secrets could be an old one, and each failed
// exchange brings a lock on all keys nearer.
func (l *KeyList) Add(name string, typed Key) (Key, error) {
	key, err := typed.Clean("the id of "+name, "the secret of "+name)
	if err != nil {
		return Key{}, err
	}
	if slices.Contains(l.ids, key.ID) {
		return Key{}, fmt.Errorf("linkharbor: %s repeats the id of an earlier key", name)
	}

	l.ids = append(l.ids, key.ID)
	return key, nil
}
