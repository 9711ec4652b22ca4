package wire

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

// HasControl reports whether text holds a control character, such as a line break. With one, it
// could break out of a header or a log line.
func HasControl(text string) bool {
	return strings.ContainsFunc(text, unicode.IsControl)
}

// IsToken reports whether text is what HTTP's grammar calls a token, and so can be a method or the
// name of a header. It has nothing to do with access tokens.
func IsToken(text string) bool {
	const delimiters = `"(),/:;<=>?@[\]{}`

	for _, r := range text {
		isVisibleASCII := r > ' ' && r <= '~'
		if !isVisibleASCII || strings.ContainsRune(delimiters, r) {
			return false
		}
	}
	return text != ""
}

// Printable makes text from elsewhere safe for one log line. It turns what cannot be printed into
// spaces, and trims both ends. If more than limit characters remain, it cuts them to limit, of
// which the last is "…".
func Printable(text string, limit int) string {
	text = strings.Map(printableOrSpace, text)
	text = strings.TrimSpace(text)

	fits := Cut(text, limit) == text
	if fits {
		return text
	}
	return Cut(text, limit-1) + "…"
}

// printableOrSpace returns r if it can be printed, and otherwise a space. RuneError stands for
// bytes that are not UTF-8.
func printableOrSpace(r rune) rune {
	if r == utf8.RuneError || !unicode.IsPrint(r) {
		return ' '
	}
	return r
}

// Cut returns the first limit characters of text. It counts runes, and so never splits one.
func Cut(text string, limit int) string {
	characters := 0
	for offset := range text {
		if characters >= limit {
			return text[:offset]
		}
		characters++
	}
	return text
}
