package main

// This file gives each request a digest, by which it is known in another row or another run.

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"

	"github.com/linkharbor/linkharbor/internal/rowstate"
)

// digestOf returns a short hash of a request. Journals store it, so if the way it is made changed, every row
// that is done would seem edited.
func digestOf(method, path string, body []byte) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%s\n%s\n%s", method, path, canonical(body)))
	return hex.EncodeToString(sum[:8])
}

// canonical returns body with its keys sorted and its strings escaped in one way. A file that has
// only been through a tool such as jq is then not taken to be edited.
func canonical(body []byte) []byte {
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.UseNumber()

	// The body's type is the user's. Decoding fails only if there is none.
	var value any
	if err := decoder.Decode(&value); err != nil {
		return body
	}

	encoded, _ := json.Marshal(value) // What was decoded can be encoded.
	return encoded
}

// JournalDigest implements rowstate.Row.
func (r *row) JournalDigest() rowstate.Digest {
	return rowstate.Digest(r.digest)
}
