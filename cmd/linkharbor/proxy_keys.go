package main

// This file reads the file of "linkharbor proxy -keys". Its errors show nothing that the file holds.

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"

	"github.com/linkharbor/linkharbor/internal/secret"
	"github.com/linkharbor/linkharbor/proxy"
)

const (
	maxKeysMiB = 1

	// maxKeys bounds the work for each call, whose token is checked against every key.
	maxKeys = 100
)

// readKeys returns the keys in the named file, or on stdin.
func readKeys(ctx context.Context, name string, stdin io.Reader) ([]proxy.Key, error) {
	text, err := readInput(ctx, name, stdin, maxKeysMiB)

	// The name is left out, since it may be a key that was given in a file's place.
	var pathErr *fs.PathError
	if errors.As(err, &pathErr) {
		return nil, fmt.Errorf("the file cannot be read: %w", pathErr.Err)
	}
	if err != nil {
		return nil, err
	}

	if err := checkUTF8(text); err != nil {
		return nil, err
	}
	return parseKeys(strings.TrimPrefix(string(text), byteOrderMark))
}

// parseKeys reads a key from each line that is not empty or a comment.
func parseKeys(text string) ([]proxy.Key, error) {
	var list secret.KeyList
	var keys []proxy.Key

	for i, line := range strings.Split(text, "\n") {
		line = strings.TrimSpace(line)
		if line == "" || strings.HasPrefix(line, "#") {
			continue
		}

		name := fmt.Sprint("line ", i+1)
		if len(keys) == maxKeys {
			return nil, fmt.Errorf("%s: the proxy takes %d keys at most", name, maxKeys)
		}

		typed, err := splitKey(name, line)
		if err != nil {
			return nil, err
		}
		key, err := list.Add(name, typed)
		if err != nil {
			return nil, err
		}

		keys = append(keys, proxy.Key(key))
	}

	if len(keys) == 0 {
		return nil, errors.New("the file has no key; write id:secret on each line")
	}
	return keys, nil
}

// splitKey returns the two parts of a line. Its errors call the line name.
func splitKey(name, line string) (secret.Key, error) {
	// Quotes around the whole line would not show in either part, so the line is checked first.
	line, err := secret.Clean(name, line)
	if err != nil {
		return secret.Key{}, err
	}

	id, keySecret, hasColon := strings.Cut(line, ":")
	if !hasColon {
		return secret.Key{}, fmt.Errorf("%s has no colon; write id:secret", name)
	}
	if len(strings.Fields(id)) > 1 || len(strings.Fields(keySecret)) > 1 {
		return secret.Key{}, fmt.Errorf("%s has more than id:secret; put a comment on a line of its own", name)
	}
	return secret.Key{ID: id, Secret: keySecret}, nil
}
