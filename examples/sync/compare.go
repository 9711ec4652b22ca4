package main

// This file decides whether a thing already is as its row asks.

import (
	"bytes"
	"encoding/json"
	"math/big"
	"slices"
)

// schema holds the fields that any row has, each with the fields inside it. The elements of a list
// share one schema. All other fields are the service's, and are not compared.
type schema map[string]schema

func schemaOf(rows []row) schema {
	s := schema{}
	for _, r := range rows {
		s.addFields(r.fields)
	}
	return s
}

func (s schema) addFields(fields object) {
	for name, value := range fields {
		if s[name] == nil {
			s[name] = schema{}
		}
		s[name].addValue(value)
	}
}

func (s schema) addValue(value json.RawMessage) {
	if fields, isObject := decode[object](value); isObject {
		s.addFields(fields)
	}

	if elements, isList := decode[[]json.RawMessage](value); isList {
		for _, element := range elements {
			s.addValue(element)
		}
	}
}

// differences returns the fields in which held must change, with their new values.
func (s schema) differences(wanted, held object) object {
	fields := object{}
	for name, inner := range s {
		value, isWanted := wanted[name]

		// The row may lack an object that the thing has. That is no difference if only the service's
		// fields are in it, in which case it matches an empty object.
		lacksObject := !isWanted && len(inner) > 0
		if lacksObject && inner.matches(json.RawMessage("{}"), held[name]) {
			continue
		}

		if !inner.matches(orNull(value), orNull(held[name])) {
			fields[name] = orNull(value)
		}
	}
	return fields
}

// matches reports whether held means the same as wanted. A service may give back 9.90 as 9.9,
// escape other characters, or put fields in another order. That is no reason for an update.
func (s schema) matches(wanted, held json.RawMessage) bool {
	if bytes.Equal(wanted, held) {
		return true
	}

	if x, y, ok := decodeBoth[string](wanted, held); ok {
		return x == y
	}
	if x, y, ok := decodeBoth[[]json.RawMessage](wanted, held); ok {
		return slices.EqualFunc(x, y, s.matches)
	}
	if x, y, ok := decodeBoth[object](wanted, held); ok {
		return len(s.differences(x, y)) == 0
	}

	// A float64 would take two large numbers that differ in the last digit for the same.
	x, wantedIsNumber := new(big.Rat).SetString(string(wanted))
	y, heldIsNumber := new(big.Rat).SetString(string(held))
	return wantedIsNumber && heldIsNumber && x.Cmp(y) == 0
}

// orNull makes a missing field the same as one that is null.
func orNull(value json.RawMessage) json.RawMessage {
	if value == nil {
		return json.RawMessage("null")
	}
	return value
}

// decodable are the kinds of JSON value that can be spelled in several ways, numbers apart.
type decodable interface {
	string | []json.RawMessage | object
}

// decode reports false unless value is a T.
func decode[T decodable](value json.RawMessage) (decoded T, ok bool) {
	err := json.Unmarshal(value, &decoded)

	// Null decodes as any type.
	return decoded, err == nil && string(value) != "null"
}

func decodeBoth[T decodable](a, b json.RawMessage) (x, y T, ok bool) {
	x, aFits := decode[T](a)
	y, bFits := decode[T](b)
	return x, y, aFits && bFits
}
