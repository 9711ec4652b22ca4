package main

// This file reads one line of the FILE of "linkharbor bulk".

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/linkharbor/linkharbor"
	"github.com/linkharbor/linkharbor/internal/wire"
)

var (
	rowKeys = []string{"id", "method", "path", "body"}

	// The client takes any word for a method. In a file, an unusual one is a typing mistake that
	// may have been copied to every row.
	rowMethods = []string{
		http.MethodGet, http.MethodHead, http.MethodOptions,
		http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete,
	}
)

// row is one request of the file.
type row struct {
	// id identifies the row in the journal and in flags. The number 7 and the string "7" are the
	// same id, since tools that rewrite a file often turn one into the other.
	id string

	// writtenID is the id as the file has it. Results repeat that, so they can be joined to the file.
	writtenID json.RawMessage

	call call

	// digest is a hash of the request, by which a later run can tell that the row was edited.
	digest string
}

// parseRow reads a line, and fails unless client could send its request.
func parseRow(line []byte, client *linkharbor.Client) (*row, error) {
	fields, err := parseFields(line)
	if err != nil {
		return nil, err
	}

	id, err := parseID(fields["id"])
	if err != nil {
		return nil, err
	}
	method, err := parseMethod(fields["method"])
	if err != nil {
		return nil, err
	}
	path := textOf(fields["path"])
	if path == "" {
		return nil, errors.New(`it needs a "path", such as "/v1/example"`)
	}

	request := call{method: method, path: path}
	body := compactBody(fields["body"])
	if body != nil {
		request.body = jsonBody(body)
	}
	if err := request.validate(client); err != nil {
		return nil, err
	}

	return &row{id: id, writtenID: fields["id"], call: request, digest: digestOf(method, path, body)}, nil
}

// parseFields returns the values in a line by their keys, which it puts in lower case. It walks
// the object itself, because json.Unmarshal would silently keep the last of two equal keys.
func parseFields(line []byte) (map[string]json.RawMessage, error) {
	var whole json.RawMessage
	if err := json.Unmarshal(line, &whole); err != nil {
		return nil, fmt.Errorf("it is not one JSON object: %w", err)
	}

	decoder := json.NewDecoder(bytes.NewReader(line))
	opening, err := decoder.Token()
	if err != nil || opening != json.Delim('{') {
		return nil, errors.New("it is not a JSON object")
	}

	fields := map[string]json.RawMessage{}
	for decoder.More() {
		key, value, err := nextField(decoder)
		if err != nil {
			return nil, err
		}

		if !slices.Contains(rowKeys, key) {
			const maxShown = 40
			return nil, fmt.Errorf("unknown key %q; the keys are id, method, path and body", wire.Cut(key, maxShown))
		}
		if fields[key] != nil {
			return nil, fmt.Errorf("the key %q is there twice", key)
		}
		fields[key] = value
	}
	return fields, nil
}

// nextField reads a key and its value from a decoder that is inside an object.
func nextField(decoder *json.Decoder) (key string, value json.RawMessage, err error) {
	token, err := decoder.Token()
	if err != nil {
		return "", nil, err
	}
	key, _ = token.(string) // In JSON, a key is always a string.

	if err := decoder.Decode(&value); err != nil {
		return "", nil, err
	}
	return strings.ToLower(strings.TrimSpace(key)), value, nil
}

func parseID(value json.RawMessage) (string, error) {
	if id := textOf(value); id != "" {
		return id, nil
	}

	// A json.Number keeps every digit of a long id. It stays empty for null.
	var number json.Number
	if err := json.Unmarshal(value, &number); err != nil || number == "" {
		return "", errors.New(`it needs an "id", which is a string or a number`)
	}
	return number.String(), nil
}

// parseMethod has no default. A DELETE that lacked its method would be sent as a GET, and be "done".
func parseMethod(value json.RawMessage) (string, error) {
	method := cleanMethod(textOf(value))
	if !slices.Contains(rowMethods, method) {
		return "", fmt.Errorf(`it needs a "method", which is one of %s`, strings.Join(rowMethods, ", "))
	}
	return method, nil
}

// textOf returns the string in value, without the spaces around it. It returns "" if value is
// missing or is not a string.
func textOf(value json.RawMessage) string {
	var text string
	if err := json.Unmarshal(value, &text); err != nil {
		return ""
	}
	return strings.TrimSpace(text)
}

// compactBody returns value without its white space. It returns nil if value is missing or null,
// which both mean no body.
func compactBody(value json.RawMessage) []byte {
	if value == nil || string(value) == "null" {
		return nil
	}

	var compact bytes.Buffer
	_ = json.Compact(&compact, value) // This cannot fail, since value has been parsed.
	return compact.Bytes()
}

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
