// Package secret handles values that must never be printed, such as keys and tokens.
//
// [Clean] tidies one as the user gave it. [Fingerprint] makes a name for one that is safe to
// store. [Redactor] strikes them out of text that comes from elsewhere.
package secret

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/linkharbor/linkharbor/internal/wire"
)

// Clean returns value without a byte-order mark or spaces around it. It fails if value is empty,
// is inside quotes, or holds an unprintable character. These are the usual mistakes of copying
// and pasting, and each would otherwise cost a failed exchange.
//
// Its errors call the value name, and never show it.
func Clean(name, value string) (string, error) {
	const byteOrderMark = "\ufeff"

	value = strings.TrimPrefix(value, byteOrderMark)
	value = strings.TrimSpace(value)

	switch {
	case value == "":
		return "", fmt.Errorf("linkharbor: %s is empty", name)
	case isQuoted(value):
		return "", fmt.Errorf("linkharbor: %s is inside quotes; remove them", name)
	case wire.HasControl(value) || !utf8.ValidString(value):
		return "", fmt.Errorf("linkharbor: %s holds a line break or another unprintable character", name)
	default:
		return value, nil
	}
}

// isQuoted reports whether value begins and ends with a quotation mark of any kind.
func isQuoted(value string) bool {
	const quotes = "\"'`“”‘’"

	first, _ := utf8.DecodeRuneInString(value)
	last, _ := utf8.DecodeLastRuneInString(value)
	return strings.ContainsRune(quotes, first) && strings.ContainsRune(quotes, last)
}

// Fingerprint returns a name for values that does not reveal them: 64 hexadecimal digits of
// SHA-256. Token stores use it for their keys, so the result must stay the same in every release.
func Fingerprint(values ...string) string {
	joined := strings.Join(values, "\x00")
	sum := sha256.Sum256([]byte(joined))
	return hex.EncodeToString(sum[:])
}

// Redactor returns a function that replaces each of secrets in a text with "[hidden]". It
// ignores secrets of under 6 bytes, since text that short turns up by chance.
func Redactor(secrets []string) func(string) string {
	const minSecretBytes = 6

	return func(text string) string {
		for _, secret := range secrets {
			if len(secret) >= minSecretBytes {
				text = strings.ReplaceAll(text, secret, "[hidden]")
			}
		}
		return text
	}
}

// InQuery returns the texts by which a server may echo a request's query, for [Redactor]: the whole
// of it and each of its values, both escaped and unescaped. Callers put keys and personal data there.
func InQuery(query string) []string {
	escaped := []string{query}
	for parameter := range strings.SplitSeq(query, "&") {
		_, value, _ := strings.Cut(parameter, "=")
		escaped = append(escaped, parameter, value)
	}

	var texts []string
	for _, text := range escaped {
		unescaped, _ := url.QueryUnescape(text) // Malformed text has no unescaped form to hide.
		texts = append(texts, text, unescaped)
	}

	// A longer text may hold a shorter one, and would not be found once that has been struck out.
	slices.SortFunc(texts, func(a, b string) int { return len(b) - len(a) })
	return texts
}
