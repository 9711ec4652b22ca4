package bulk

// This file turns the values of Step and Map into the JSON that is kept, and back.

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"

	"github.com/linkharbor/linkharbor/internal/wire"
)

// maxValueSize bounds the JSON of one value, in bytes.
const maxValueSize = 1 << 20

// errNotKept matches every error of encodeValue.
var errNotKept = errors.New("a value must be JSON of at most 1 MiB")

// encodeValue returns value as one line of JSON, and what a later run will read from that.
func encodeValue[R any](value R) (kept []byte, readBack R, err error) {
	kept, err = marshal(value)
	if err != nil {
		return nil, readBack, fmt.Errorf("%w: %w", errNotKept, err)
	}
	if len(kept) > maxValueSize {
		return nil, readBack, fmt.Errorf("%w, and this has %d bytes", errNotKept, len(kept))
	}

	readBack, err = decodeValue[R](kept)
	if err != nil {
		return nil, readBack, fmt.Errorf("%w: %w", errNotKept, err)
	}
	return kept, readBack, nil
}

// decodeValue reads a value that was kept. With an error it returns the zero value.
//
// A number in an interface value becomes a json.Number, as in Client.Do. A float64 would round
// a large id.
func decodeValue[R any](kept []byte) (R, error) {
	// A field that R no longer has may have been renamed. Its new name would silently be empty.
	decoder := json.NewDecoder(bytes.NewReader(kept))
	decoder.DisallowUnknownFields()
	decoder.UseNumber()

	var value R
	err := decoder.Decode(&value)
	if err == nil {
		return value, nil
	}

	// A type with its own MarshalJSON may write more fields than it reads.
	var lenient R
	if wire.Decode(kept, &lenient) == nil {
		again, marshalErr := marshal(lenient)
		if marshalErr == nil && saySame(again, kept) {
			return lenient, nil
		}
	}

	var zero R
	return zero, fmt.Errorf("the value that was kept does not fit %v: %w", reflect.TypeFor[R](), err)
}

// noValue is what the journal of a Map keeps for an item that Settle declared Landed.
const noValue = "null"

// decodeItemValue reads what Map has kept for an item, which is noValue if Settle declared it Landed.
func decodeItemValue[R any](kept []byte) (R, error) {
	// Not every type can be decoded from null.
	if string(kept) == noValue {
		var zero R
		return zero, nil
	}
	return decodeValue[R](kept)
}

// saySame reports whether a and b are the same JSON, however they spell it. Another version of Go
// may have written one of them.
func saySame(a, b []byte) bool {
	// The values' type is the user's.
	var first, second any

	err := errors.Join(wire.Decode(a, &first), wire.Decode(b, &second))
	return err == nil && reflect.DeepEqual(first, second)
}

// marshal is json.Marshal without the escapes for HTML, which would make "<" six bytes long.
// It passes a pointer, so that a MarshalJSON with a pointer receiver is used too.
func marshal[R any](value R) ([]byte, error) {
	var buffer bytes.Buffer
	encoder := json.NewEncoder(&buffer)
	encoder.SetEscapeHTML(false)

	err := encoder.Encode(&value)
	return bytes.TrimSuffix(buffer.Bytes(), []byte("\n")), err
}
