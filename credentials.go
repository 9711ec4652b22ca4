package linkharbor

import (
	"context"
	"crypto/sha256"
	"fmt"
	"strings"
	"unicode/utf8"
)

type credentialsFunc func(context.Context) (id, secret string, err error)

func fixedKey(idName, id, secretName, secret string) (credentialsFunc, error) {
	id, err := cleanSecret(idName, id)
	if err != nil {
		return nil, err
	}
	if secret, err = cleanSecret(secretName, secret); err != nil {
		return nil, err
	}
	return func(context.Context) (string, string, error) { return id, secret, nil }, nil
}

// cleanSecret catches the mistakes of copying and pasting before they cost a
// failed exchange. Its errors never show the value.
func cleanSecret(name, value string) (string, error) {
	const quotes = "\"'`“”‘’"
	value = strings.TrimSpace(strings.TrimPrefix(value, "\ufeff"))
	first, _ := utf8.DecodeRuneInString(value)
	last, _ := utf8.DecodeLastRuneInString(value)
	switch {
	case value == "":
		return "", fmt.Errorf("linkharbor: %s is empty", name)
	case strings.ContainsRune(quotes, first) && strings.ContainsRune(quotes, last):
		return "", fmt.Errorf("linkharbor: %s is inside quotes; remove them", name)
	case hasControl(value) || !utf8.ValidString(value):
		return "", fmt.Errorf("linkharbor: %s holds a line break or another unprintable character", name)
	}
	return value, nil
}

// fingerprint names values without revealing them.
func fingerprint(values ...string) string {
	return fmt.Sprintf("%x", sha256.Sum256([]byte(strings.Join(values, "\x00"))))
}
