package main

// This file reads the body that the flag -d of "linkharbor api" gives.

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/linkharbor/linkharbor"
)

const (
	maxBodyBytes = 32 << 20

	// Some editors start a UTF-8 file with this mark, which JSON does not allow.
	byteOrderMark = "\ufeff"
)

// readBody returns the JSON that value stands for. value is the JSON itself, "@" and the
// name of a file, or "@-" for stdin.
func readBody(value string, stdin io.Reader) (*linkharbor.RawBody, error) {
	data, err := readSource(value, stdin)
	if err != nil {
		return nil, fmt.Errorf("-d: %w", err)
	}

	data = bytes.TrimPrefix(data, []byte(byteOrderMark))
	data = bytes.TrimSpace(data)

	// Unlike json.Valid, Unmarshal says what is wrong. Its result is not used, because the
	// user's own bytes are to be sent.
	var parsed json.RawMessage
	if err := json.Unmarshal(data, &parsed); err != nil {
		return nil, fmt.Errorf("-d needs JSON in UTF-8, or @ and a file's name: %w", err)
	}

	body := linkharbor.Body("application/json", data)
	return &body, nil
}

// readSource returns the bytes of value itself, or of the file or input that it names.
func readSource(value string, stdin io.Reader) ([]byte, error) {
	name, namesSource := strings.CutPrefix(strings.TrimSpace(value), "@")
	if !namesSource {
		return readLimited(strings.NewReader(value))
	}
	if name == "-" {
		return readLimited(stdin)
	}

	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	// The file is only read, so an error from Close changes nothing.
	defer func() { _ = file.Close() }()

	return readLimited(file)
}

// readLimited reads all of source, and fails if that is more than maxBodyBytes.
func readLimited(source io.Reader) ([]byte, error) {
	// One byte more is enough to tell that the source is too long.
	data, err := io.ReadAll(io.LimitReader(source, maxBodyBytes+1))
	if err != nil {
		return nil, err
	}
	if len(data) > maxBodyBytes {
		return nil, errors.New("the body is over 32 MiB")
	}
	return data, nil
}
