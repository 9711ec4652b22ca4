package linkharbortest

// This file reads and builds the JSON objects that a collection holds.

import (
	"encoding/json"
	"io"
	"net/http"
	"strconv"
	"unicode/utf8"
)

// object is a JSON object. Its values stay as they were sent, so no number is rounded.
type object map[string]json.RawMessage

// readFields returns the object in the body of r and reports true, or else writes a refusal to w
// and reports false.
func readFields(w http.ResponseWriter, r *http.Request) (fields object, isValid bool) {
	body, _ := io.ReadAll(r.Body) // The body is in memory by now, so this cannot fail.

	fields, isObject := parseObject(body)
	if !isObject {
		writeError(w, http.StatusBadRequest, errorBody{
			Code:    "invalid_json",
			Message: "The body must be a JSON object",
		})
		return nil, false
	}

	// An item's own id is let through, so that what a GET returned can be sent back.
	sentID, hasID := fields["id"]
	ownID := r.PathValue(itemWildcard)
	keepsOwnID := ownID != "" && string(sentID) == strconv.Quote(ownID)
	if hasID && !keepsOwnID {
		writeError(w, http.StatusUnprocessableEntity, errorBody{
			Code:    "validation_failed",
			Message: `The body must not choose an "id": the collection gives one`,
		})
		return nil, false
	}
	return fields, true
}

// parseObject returns the fields of the JSON object in data. It reports false for any other data.
func parseObject(data []byte) (fields object, isObject bool) {
	if !utf8.Valid(data) {
		return nil, false
	}
	if err := json.Unmarshal(data, &fields); err != nil {
		return nil, false
	}

	// The body "null" is parsed without an error, and leaves the map nil.
	return fields, fields != nil
}

// patched changes stored as the body of a PATCH asks, and returns it.
func patched(stored, patch object) object {
	for name, value := range patch {
		if string(value) == "null" {
			delete(stored, name)
		} else {
			stored[name] = value
		}
	}
	return stored
}

// encodeItem adds id to fields, and returns them as JSON.
func encodeItem(id string, fields object) json.RawMessage {
	fields["id"] = json.RawMessage(strconv.Quote(id))

	body, _ := json.Marshal(fields) // Every field has been parsed as JSON, so this cannot fail.
	return body
}
