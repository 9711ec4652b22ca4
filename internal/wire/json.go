package wire

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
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
