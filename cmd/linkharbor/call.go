package main

// This file holds what "linkharbor api" and "linkharbor bulk" both need to make calls.

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/linkharbor/linkharbor"
	"github.com/linkharbor/linkharbor/internal/roundtrip"
)

// windowsPath matches a path that begins with a drive, such as C:/Program Files.
var windowsPath = regexp.MustCompile(`^\s*[A-Za-z]:[/\\]`)

// call is one call that the user asks for.
type call struct {
	method  string // in upper case
	path    string
	body    *linkharbor.RawBody // nil for none
	headers []linkharbor.CallOption
}

func cleanMethod(typed string) string {
	return strings.ToUpper(strings.TrimSpace(typed))
}

func jsonBody(data []byte) *linkharbor.RawBody {
	body := linkharbor.Body("application/json", data)
	return &body
}

func (c call) isWrite() bool {
	return !roundtrip.IsRead(c.method)
}

// validate returns an error if client could never send the call, for example because its path
// still holds a placeholder. It sends nothing.
//
// The SDK has no function for this. But Do looks at its arguments before it looks at its
// context. So with a context that has ended, any error but the context's is about them.
func (c call) validate(client *linkharbor.Client) error {
	if err := checkNotWindowsPath(c.path); err != nil {
		return err
	}

	err := client.Do(endedContext(), c.method, c.path, c.body, nil, c.headers...)
	if errors.Is(err, context.Canceled) {
		return nil
	}
	return err
}

// endedContext returns a context that has been cancelled, with which nothing is ever sent.
func endedContext() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	return ctx
}

// checkNotWindowsPath refuses what Git Bash makes of an argument that begins with a slash. It
// turns /v1/pages into C:/Program Files/Git/v1/pages.
func checkNotWindowsPath(path string) error {
	if !windowsPath.MatchString(path) {
		return nil
	}

	// The query is left out of the message, as it is out of all others.
	path, _, _ = strings.Cut(path, "?")

	suggestion := "v1/pages"
	_, afterVersion, hasVersion := strings.Cut(strings.ReplaceAll(path, `\`, "/"), "/v1/")
	if hasVersion {
		suggestion = "v1/" + afterVersion
	}
	return fmt.Errorf("%q is a Windows path, which Git Bash makes of one that begins with a slash; "+
		"leave that slash out, as in %q", path, suggestion)
}
