package main

import (
	"bytes"
	"encoding/json"
	"maps"
	"math/big"
	"slices"
)

// sameValue reports whether two JSON values mean the same. A service may give back 9.90 as 9.9,
// escape other characters, or put fields in another order. That is no reason for an update.
func sameValue(a, b json.RawMessage) bool {
	if bytes.Equal(a, b) {
		return true
	}

	// Null would decode as the zero value of each type below.
	if string(a) == "null" || string(b) == "null" {
		return false
	}

	if x, y, ok := decodeBoth[string](a, b); ok {
		return x == y
	}
	if x, y, ok := decodeBoth[[]json.RawMessage](a, b); ok {
		return slices.EqualFunc(x, y, sameValue)
	}
	if x, y, ok := decodeBoth[object](a, b); ok {
		return maps.EqualFunc(x, y, sameValue)
	}

	// A float64 would take two large numbers that differ in the last digit for the same.
	x, aIsNumber := new(big.Rat).SetString(string(a))
	y, bIsNumber := new(big.Rat).SetString(string(b))
	return aIsNumber && bIsNumber && x.Cmp(y) == 0
}

func decodeBoth[T any](a, b json.RawMessage) (x, y T, ok bool) {
	errA := json.Unmarshal(a, &x)
	errB := json.Unmarshal(b, &y)
	return x, y, errA == nil && errB == nil
}
