package main

// This file sends one row of "linkharbor bulk", and makes of its reply a value for the journal.

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"unicode/utf8"

	"github.com/linkharbor/linkharbor"
)

// maxKeptBytes is the limit that bulk.Map sets for a value, as JSON.
const maxKeptBytes = 1 << 20

// reply is the answer to a row that succeeded, or what -match has found of it. Journals store it as
// JSON, so its keys must stay as they are. A row that the user has settled as landed has none.
type reply struct {
	Status int `json:"status,omitempty"`

	// Digest is that of the row when it was sent.
	Digest string `json:"digest"`

	// IsMatched says that the reply was lost, and that Body is the thing which -match has found.
	IsMatched bool `json:"matched,omitempty"`

	// Body is a string even if it is JSON, so that it comes back from the journal as it was.
	Body string `json:"body,omitempty"`

	// Omitted says why Body is empty although the reply was not.
	Omitted string `json:"omitted,omitempty"`

	// These are only read, from journals of formats 1 and 2. Copies is how many rows had the request. It is
	// not used, but a stored value with an unknown field would be refused. Key is the start of the API key's
	// fingerprint, and Local says that the row went to a server on this machine.
	Copies int    `json:"STATUS,omitempty"`
	Key    string `json:"DIGEST,omitempty"`
	Local  bool   `json:"local,omitempty"`
}

// LandedValue implements rowstate.Row.
func (r *row) LandedValue() []byte {
	return encode(r.found)
}

// sendRow makes the call of a row. If the call succeeds, so does sendRow, whatever the reply's
// body holds: the write has landed, and must not be reported as anything but done.
func (b batch) sendRow(ctx context.Context, r *row) (*reply, error) {
	request := r.call()

	// Asking for JSON, and not for bytes, lets the client tell a proxy's web page from a success.
	var body json.RawMessage
	var response linkharbor.Response
	err := b.client.Do(ctx, request.method, request.path, request.body, &body, linkharbor.Capture(&response))

	// A DELETE that is repeated gets a 404 if an earlier attempt has worked, so that counts as done. A 404 at
	// the first try is more likely a wrong path or id, and stays a failure.
	isRepeat := r.prior.MayHaveRun || response.Attempts > 1
	isDeletedAlready := r.method == http.MethodDelete && isRepeat && errors.Is(err, linkharbor.ErrNotFound)
	succeededWithoutJSON := errors.Is(err, linkharbor.ErrDecode)

	var apiErr *linkharbor.APIError
	if (isDeletedAlready || succeededWithoutJSON) && errors.As(err, &apiErr) {
		body = apiErr.Body()
	} else if err != nil {
		// The job may start the row again after an outage.
		r.prior.MayHaveRun = r.prior.MayHaveRun || errors.Is(err, linkharbor.ErrOutcomeUnknown)
		return nil, err
	}

	answer := reply{Status: response.StatusCode, Digest: r.digest}.withBody(body)
	return &answer, nil
}

// withBody returns r with body, or with the reason why that cannot be kept.
func (r reply) withBody(body []byte) reply {
	if !utf8.Valid(body) {
		r.Omitted = "the reply's body is not UTF-8 text, and was not kept"
		return r
	}

	// The limit is on the encoded value, which escapes make longer than the body.
	whole := r
	whole.Body = string(body)
	if len(encode(whole)) > maxKeptBytes {
		r.Omitted = "the reply's body is too large to keep; the limit is 1 MiB, with escapes"
		return r
	}
	return whole
}

// encode returns value as JSON. Like bulk.Map, and unlike json.Marshal, it leaves the & of a link readable.
func encode[T reply | *reply | string | map[string]string](value T) []byte {
	var encoded bytes.Buffer
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)

	_ = encoder.Encode(value) // Strings and numbers can always be encoded.
	return bytes.TrimSpace(encoded.Bytes())
}
