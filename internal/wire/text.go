package wire

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

// HasControl reports whether text could break out of a header or a log line.
func HasControl(text string) bool { return strings.ContainsFunc(text, unicode.IsControl) }

// IsToken reports whether text can be a method or a header's name.
func IsToken(text string) bool {
	return text != "" && !strings.ContainsFunc(text, func(r rune) bool {
		return r <= ' ' || r > '~' || strings.ContainsRune(`"(),/:;<=>?@[\]{}`, r)
	})
}

// Printable makes foreign text safe for one log line of at most limit
// characters.
func Printable(text string, limit int) string {
	text = strings.TrimSpace(strings.Map(func(r rune) rune {
		if r == utf8.RuneError || !unicode.IsPrint(r) {
			return ' '
		}
		return r
	}, text))
	if cut := Cut(text, limit); cut != text {
		return Cut(cut, limit-1) + "…"
	}
	return text
}

// Cut returns the first limit characters of text.
func Cut(text string, limit int) string {
	for offset := range text {
		if limit--; limit < 0 {
			return text[:offset]
		}
	}
	return text
}
