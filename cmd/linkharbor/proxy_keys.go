package main

// This file reads the file of "linkharbor proxy -keys". Its errors show nothing that the file holds.

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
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
	var keys []proxy.Key

	for i, line := range strings.Split(text, "\n") {
		line = strings.TrimSpace(line)
		if line == "" || strings.HasPrefix(line, "#") {
			continue
		}

		key, err := parseKey(line)
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", i+1, err)
		}

		// The older secret would be refused, and refusals bring a lock on all keys nearer.
		hasSameID := func(other proxy.Key) bool { return other.ID == key.ID }
		if slices.ContainsFunc(keys, hasSameID) {
			return nil, fmt.Errorf("line %d: an earlier line has the same id", i+1)
		}
		if len(keys) == maxKeys {
			return nil, fmt.Errorf("line %d: the proxy takes %d keys at most", i+1, maxKeys)
		}

		keys = append(keys, key)
	}

	if len(keys) == 0 {
		return nil, errors.New("the file has no key; write id:secret on each line")
	}
	return keys, nil
}

func parseKey(line string) (proxy.Key, error) {
	line, err := secret.Clean("it", line)
	if err != nil {
		return proxy.Key{}, err
	}

	id, keySecret, hasColon := strings.Cut(line, ":")
	if !hasColon {
		return proxy.Key{}, errors.New("it has no colon; write id:secret")
	}

	id, err = secret.Clean("the id", id)
	if err != nil {
		return proxy.Key{}, err
	}
	keySecret, err = secret.Clean("the secret", keySecret)
	if err != nil {
		return proxy.Key{}, err
	}

	if strings.ContainsAny(id+keySecret, " \t") {
		return proxy.Key{}, errors.New("it has more than id:secret; put a comment on a line of its own")
	}
	return proxy.Key{ID: id, Secret: keySecret}, nil
}
