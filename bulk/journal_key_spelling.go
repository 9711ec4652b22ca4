package bulk

// This file keeps an item's key the same on every version of Go.
//
// For a byte that is not UTF-8, package json writes U+FFFD, which is called a mark here. Up to Go 1.26 it
// spells that as an escape, and a real U+FFFD as itself. From Go 1.27 it spells both as the character itself.
// A key is made from the spelling of Go 1.26. The other spelling gives an alias, since stored journals have
// keys made from that too.
//
// So the string "caf\xe9" is `"caf\ufffd"` in a key, whichever Go has built the program.

import (
	"bytes"
	"encoding/json"
	"reflect"
	"strings"
	"unicode/utf8"
)

const (
	plainMark   = "\uFFFD"
	escapedMark = `\ufffd`

	// settledMark stands for a real U+FFFD that has been dealt with. JSON never holds this byte.
	settledMark = "\x00"
)

// unescapeMarks takes an escaped backslash as a whole, since "ufffd" after that is only text.
var unescapeMarks = strings.NewReplacer(`\\`, `\\`, escapedMark, plainMark)

// spellingsOf returns item's JSON as Go 1.26 spells it, and the other spellings that a journal may
// have. encoded is what json.Marshal has made of item.
func spellingsOf[T any](item T, encoded []byte) (name []byte, others []string) {
	hasMark := bytes.Contains(encoded, []byte(plainMark)) || bytes.Contains(encoded, []byte(escapedMark))
	if !hasMark {
		return encoded, nil
	}

	// The JSON may not show which marks are real, but the item does.
	texts := textFinder{}.in(reflect.ValueOf(item))

	go127 := string(encoded)
	for _, text := range texts {
		go127 = strings.ReplaceAll(go127, text.spell(escapedMark, plainMark), text.spell(plainMark, plainMark))
	}

	go126 := go127
	for _, text := range texts {
		go126 = strings.Replace(go126, text.spell(plainMark, plainMark), text.spell(escapedMark, settledMark), 1)
	}
	go126 = strings.ReplaceAll(go126, settledMark, plainMark)

	// What a MarshalJSON method makes of its value is not among texts, so its marks are tried both ways.
	allPlain := unescapeMarks.Replace(go127)
	allEscaped := strings.ReplaceAll(go127, plainMark, escapedMark)

	return []byte(go126), []string{string(encoded), go127, allPlain, allEscaped}
}

// spell returns the text as JSON, with forBadByte in place of each byte that is not UTF-8, and
// forRealMark in place of each U+FFFD.
func (m markedText) spell(forBadByte, forRealMark string) string {
	escape := escapeText
	openingQuote := `"`
	closingQuote := `"`

	if m.quotedTwice {
		escape = func(text string) string { return escapeText(escapeText(text)) }
		openingQuote = `"\"`
		closingQuote = `\""`
		forBadByte = escapeText(forBadByte)
	}

	var spelled strings.Builder
	rest := m.text
	for {
		at := strings.IndexRune(rest, utf8.RuneError)
		if at < 0 {
			return openingQuote + spelled.String() + escape(rest) + closingQuote
		}
		spelled.WriteString(escape(rest[:at]))

		_, size := utf8.DecodeRuneInString(rest[at:])
		if size == len(plainMark) {
			spelled.WriteString(forRealMark)
		} else {
			spelled.WriteString(forBadByte)
		}
		rest = rest[at+size:]
	}
}

// escapeText returns text as a JSON string, less its quotes.
func escapeText(text string) string {
	quoted, _ := json.Marshal(text) // A string can always be encoded.
	return string(quoted[1 : len(quoted)-1])
}
