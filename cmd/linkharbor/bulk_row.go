package main

// This file reads one line of the FILE of "linkharbor bulk".

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/linkharbor/linkharbor"
	"github.com/linkharbor/linkharbor/internal/retry"
	"github.com/linkharbor/linkharbor/internal/rowstate"
)

// rowMethods are the methods that a row may have. The client takes any word for a method, but in a file an
// unusual one is a typing mistake, which may have been copied to every row.
var rowMethods = []string{
	http.MethodGet, http.MethodHead, http.MethodOptions,
	http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete,
}

// row is one request of the file.
type row struct {
	// index is the row's place among the rows.
	index int

	// id identifies the row in the journal and in flags. The number 7 and the string "7" are the
	// same id, since tools that rewrite a file often turn one into the other.
	id string

	// writtenID is the id as the file has it. Results repeat that, so they can be joined to the file.
	writtenID json.RawMessage

	method string
	path   string
	body   json.RawMessage // nil for none

	// digest is a hash of the request, by which a later run can tell that the row was edited.
	digest string

	// prior is what the journal says of the row's earlier runs.
	prior rowstate.State

	// found is what -match has found of an unknown row, and matchErr why it could not tell. Both may be nil.
	found    *reply
	matchErr error
}

func (r *row) call() call {
	request := call{method: r.method, path: r.path}
	if r.body != nil {
		request.body = jsonBody(r.body)
	}
	return request
}

// isSafeToRepeat reports whether sending the row twice has the same effect as sending it once.
func (r *row) isSafeToRepeat() bool {
	return retry.IsIdempotent(r.method)
}

// rowParser reads the lines of one file.
type rowParser struct {
	client *linkharbor.Client

	// lastValid is the latest call that the client has accepted.
	lastValid call
}

// parse reads a line, and fails unless the client could send its request.
func (p *rowParser) parse(line []byte) (*row, error) {
	fields, err := parseFields(line)
	if err != nil {
		return nil, err
	}

	id, err := parseID(fields.id)
	if err != nil {
		return nil, err
	}
	method, err := parseMethod(fields.method)
	if err != nil {
		return nil, err
	}
	path := textOf(fields.path)
	if path == "" {
		return nil, errors.New(`it needs a "path", such as "/v1/example"`)
	}

	body := fields.body
	if string(body) == "null" {
		body = nil
	}

	return p.newRow(id, fields.id, call{method: method, path: path}, body)
}

// newRow fails unless the client could send a request to target, which has a method and a path.
func (p *rowParser) newRow(id string, writtenID json.RawMessage, target call, body json.RawMessage) (*row, error) {
	// Rows mostly share their method and path, so those are checked only when they change. The body needs no
	// check, since the client takes any JSON.
	isLikeLast := target.method == p.lastValid.method && target.path == p.lastValid.path
	if !isLikeLast {
		if err := target.validate(p.client); err != nil {
			return nil, err
		}
		p.lastValid = target
	}

	// With the strings of lastValid, rows that are alike share their memory.
	return &row{
		id:        id,
		writtenID: writtenID,
		method:    p.lastValid.method,
		path:      p.lastValid.path,
		body:      body,
		digest:    digestOf(target.method, target.path, body),
	}, nil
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
