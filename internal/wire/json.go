package wire

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"maps"
)

// Decode keeps large integers intact, and touches out only if data is whole.
func Decode(data []byte, out any) error {
	if !json.Valid(data) {
		return json.Unmarshal(data, new(json.RawMessage))
	}
	d := json.NewDecoder(bytes.NewReader(data))
	d.UseNumber()
	return d.Decode(out)
}

// EndsEarly reports whether body is the beginning of a JSON value.
func EndsEarly(body []byte) bool {
	return errors.Is(json.NewDecoder(bytes.NewReader(body)).Decode(new(json.RawMessage)), io.ErrUnexpectedEOF)
}

// Amend returns the object raw with the fields that differ between before and now. A
// field that is now empty counts only if it is the only such one, and another is set.
func Amend(raw []byte, before, now map[string]string) ([]byte, error) {
	changes, emptied, set := map[string]string{}, 0, 0
	for name, value := range now {
		if value != before[name] {
			changes[name] = value
		}
		if value != "" {
			set++
		} else if before[name] != "" {
			emptied++
		}
	}
	if emptied > 1 || set == 0 {
		maps.DeleteFunc(changes, func(_, value string) bool { return value == "" })
	}
	object := ParseObject(raw)
	if len(changes) == 0 || object == nil {
		return raw, nil
	}
	for name, value := range changes {
		object[name], _ = json.Marshal(value) // a string always encodes
	}
	return json.Marshal(object)
}
