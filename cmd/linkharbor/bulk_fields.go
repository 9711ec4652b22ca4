package main

// This file cuts one line of the FILE of "linkharbor bulk" into its fields.

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/linkharbor/linkharbor/internal/wire"
)

// rowFields are the values of a line, as JSON without white space. One that is missing is nil.
type rowFields struct {
	id, method, path, body json.RawMessage
}

// parseFields walks the object itself. json.Unmarshal would silently keep the last of two equal
// keys, and with the tokens of a json.Decoder a large file takes twice as long to check.
func parseFields(line []byte) (rowFields, error) {
	var compact bytes.Buffer
	if err := json.Compact(&compact, line); err != nil {
		return rowFields{}, fmt.Errorf("it is not one JSON object: %w", err)
	}

	rest, isObject := bytes.CutPrefix(compact.Bytes(), []byte("{"))
	if !isObject {
		return rowFields{}, errors.New("it is not a JSON object")
	}
	rest = bytes.TrimSuffix(rest, []byte("}"))

	var fields rowFields
	for len(rest) > 0 {
		var key, value []byte
		key, rest = cutValue(rest)
		value, rest = cutValue(rest)

		if err := fields.set(strings.ToLower(textOf(key)), value); err != nil {
			return rowFields{}, err
		}
	}
	return fields, nil
}

func (f *rowFields) set(key string, value json.RawMessage) error {
	var field *json.RawMessage

	switch key {
	case "id":
		field = &f.id
	case "method":
		field = &f.method
	case "path":
		field = &f.path
	case "body":
		field = &f.body
	default:
		const maxShown = 40
		return fmt.Errorf("unknown key %q; the keys are id, method, path and body", wire.Cut(key, maxShown))
	}

	if *field != nil {
		return fmt.Errorf("the key %q is there twice", key)
	}
	*field = value
	return nil
}

// cutValue cuts valid JSON at the colon or comma that follows its first value.
func cutValue(text []byte) (value, rest []byte) {
	depth := 0
	inString := false

	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\':
			i++
		case c == '"':
			inString = !inString
		case inString:
			continue
		case c == '{', c == '[':
			depth++
		case c == '}', c == ']':
			depth--
		case depth == 0 && (c == ':' || c == ','):
			return text[:i], text[i+1:]
		}
	}
	return text, nil
}

// textOf returns the string in value, without the spaces around it. It returns "" if value is
// missing or is not a string.
func textOf(value json.RawMessage) string {
	if !bytes.HasPrefix(value, []byte(`"`)) {
		return ""
	}

	hasEscape := bytes.IndexByte(value, '\\') >= 0
	if !hasEscape {
		return strings.TrimSpace(string(value[1 : len(value)-1]))
	}

	var text string
	_ = json.Unmarshal(value, &text) // This cannot fail, since value has been parsed.
	return strings.TrimSpace(text)
}
