package wire

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"regexp"
)

// JSONContentType is the content type of the bodies that the service takes.
const JSONContentType = "application/json"

// Object is a JSON object whose fields are read one by one, so that a field of an unexpected type
// spoils no other. A nil Object has no fields.
type Object map[string]json.RawMessage

// ParseObject returns the fields of a JSON object, or nil if data is anything else.
func ParseObject(data []byte) Object {
	var object Object
	if err := json.Unmarshal(data, &object); err != nil {
		return nil
	}
	return object
}

// String returns the value of a field, or "" if the field is missing or is not a string.
func (o Object) String(key string) string {
	var value string
	if err := json.Unmarshal(o[key], &value); err != nil {
		return ""
	}
	return value
}

// Decode is like json.Unmarshal, but a number that is decoded into an any becomes a json.Number,
// so that a large id keeps its digits. If data is not valid JSON, out is left as it was.
func Decode(data []byte, out any) error {
	// A Decoder would accept a value that is followed by garbage. Unmarshal says what is wrong.
	if !json.Valid(data) {
		return json.Unmarshal(data, new(json.RawMessage))
	}

	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	return decoder.Decode(out)
}

// EndsEarly reports whether body is a JSON value that has been cut short. It reports false for an
// empty body, and for one that is malformed in another way.
func EndsEarly(body []byte) bool {
	decoder := json.NewDecoder(bytes.NewReader(body))
	err := decoder.Decode(new(json.RawMessage))
	return errors.Is(err, io.ErrUnexpectedEOF)
}

// jsonString matches one string in valid JSON.
var jsonString = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)

// MapStrings returns valid JSON with each of its strings put through change, which sees them without
// their escapes. All else stays as it was written.
func MapStrings(data json.RawMessage, change func(string) string) json.RawMessage {
	if data == nil {
		return nil
	}

	return jsonString.ReplaceAllFunc(data, func(literal []byte) []byte {
		var text string
		_ = json.Unmarshal(literal, &text) // It is a string of valid JSON.

		changed := change(text)
		if changed == text {
			return literal
		}

		encoded, _ := json.Marshal(changed) // A string always encodes.
		return encoded
	})
}
