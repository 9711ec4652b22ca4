package main

// This file gives each request a digest, by which it is known in another row or another run.

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
)

// digestOf is stored in journals. If it changed, every row that is done would seem edited.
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

// countCopies tells each row how many of rows have its request.
func countCopies(rows []*row) {
	copies := make(map[string]int, len(rows))
	for _, r := range rows {
		copies[r.digest]++
	}

	for _, r := range rows {
		r.copies = copies[r.digest]
	}
}
