package main

// This file reads the body that the flag -d of "linkharbor api" gives.

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"strings"

	"github.com/linkharbor/linkharbor"
)

const maxBodyMiB = 32

// readBody returns the JSON that value stands for. value is the JSON itself, "@" and the
// name of a file, or "@-" for stdin.
func readBody(ctx context.Context, value string, stdin io.Reader) (*linkharbor.RawBody, error) {
	data, err := readSource(ctx, value, stdin)
	if err != nil {
		return nil, fmt.Errorf("-d: %w", err)
	}
	if err := checkUTF8(data); err != nil {
		return nil, fmt.Errorf("-d: %w", err)
	}
	data = trimText(data)

	// Unlike json.Valid, Unmarshal says what is wrong. Its result is not used, because the
	// user's own bytes are to be sent.
	var parsed json.RawMessage
	if err := json.Unmarshal(data, &parsed); err != nil {
		return nil, fmt.Errorf("-d needs JSON in UTF-8, or @ and a file's name: %w", err)
	}
	return jsonBody(data), nil
}

// readSource returns the bytes of value itself, or of the file or input that it names.
func readSource(ctx context.Context, value string, stdin io.Reader) ([]byte, error) {
	name, namesSource := strings.CutPrefix(strings.TrimSpace(value), "@")
	if !namesSource {
		return []byte(value), nil
	}
	return readInput(ctx, name, stdin, maxBodyMiB)
}
