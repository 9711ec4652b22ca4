// Package secret handles values that must never be printed.
package secret

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/linkharbor/linkharbor/internal/wire"
)

// Clean catches the mistakes of copying and pasting before they cost a
// failed exchange. Its errors never show the value.
func Clean(name, value string) (string, error) {
	const quotes = "\"'`“”‘’"
	value = strings.TrimSpace(strings.TrimPrefix(value, "\ufeff"))
	first, _ := utf8.DecodeRuneInString(value)
	last, _ := utf8.DecodeLastRuneInString(value)
	switch {
	case value == "":
		return "", fmt.Errorf("linkharbor: %s is empty", name)
	case strings.ContainsRune(quotes, first) && strings.ContainsRune(quotes, last):
		return "", fmt.Errorf("linkharbor: %s is inside quotes; remove them", name)
	case wire.HasControl(value) || !utf8.ValidString(value):
		return "", fmt.Errorf("linkharbor: %s holds a line break or another unprintable character", name)
	}
	return value, nil
}

// Fingerprint names values without revealing them.
func Fingerprint(values ...string) string {
	return fmt.Sprintf("%x", sha256.Sum256([]byte(strings.Join(values, "\x00"))))
}

// Redactor returns a function that strikes secrets out of foreign text.
func Redactor(secrets []string) func(string) string {
	const minSecret = 6 // shorter text turns up by chance
	return func(text string) string {
		for _, secret := range secrets {
			if len(secret) >= minSecret {
				text = strings.ReplaceAll(text, secret, "[hidden]")
			}
		}
		return text
	}
}
