package linkharbor

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/url"
	"reflect"
	"strings"

	"github.com/linkharbor/linkharbor/internal/address"
	"github.com/linkharbor/linkharbor/internal/pacer/rule"
	"github.com/linkharbor/linkharbor/internal/roundtrip"
	"github.com/linkharbor/linkharbor/internal/wire"
)

// Path fills each {name} of template with an id, escaped as one segment. It
// refuses an id that is empty, "." or "..", as those would change the endpoint.
func Path[S ~string](template string, ids ...S) (string, error) {
	return address.Fill(template, ids)
}

const maxURIBytes = 16 << 10

func (c *chain) newRequest(method string, target url.URL, opts []CallOption) (*request, error) {
	method = strings.ToUpper(strings.TrimSpace(method))
	if !wire.IsToken(method) {
		return nil, errors.New("linkharbor: the method must be a word such as GET or POST")
	}
	req := &request{
		http: roundtrip.Request{Method: method, URL: target, Timeout: c.timeout, Repeatable: c.policy.Repeats(method)},
		pace: rule.Request{Cost: 1},
	}
	for _, opt := range opts {
		if opt.apply == nil {
			return nil, errors.New("linkharbor: a zero CallOption was given")
		}
		if err := opt.apply(req); err != nil {
			return nil, err
		}
	}
	if size := len(req.http.URL.RequestURI()); size > maxURIBytes {
		return nil, fmt.Errorf("%w: path and query are %d bytes, and the limit is %d", ErrTooLarge, size, maxURIBytes)
	}
	return req, nil
}

// RawBody is a request body that is sent as it is; see [Body].
type RawBody struct {
	contentType string
	data        []byte
}

// Body is an in for [Client.Do] that sends data as it is, on every attempt. For
// multipart, pass the writer's FormDataContentType. Do not change data meanwhile.
func Body(contentType string, data []byte) RawBody {
	return RawBody{strings.TrimSpace(contentType), data}
}

func encode(in any) (RawBody, error) {
	if isOption(in) {
		return RawBody{}, errors.New("linkharbor: a CallOption was given as in; pass nil for in and out before the options")
	}
	switch v := reflect.ValueOf(in); v.Kind() {
	case reflect.Invalid:
		return RawBody{}, nil
	case reflect.Pointer, reflect.Map, reflect.Slice:
		if v.IsNil() {
			return RawBody{}, nil
		}
	default:
	}
	switch in := in.(type) {
	case *RawBody:
		return encode(*in)
	case RawBody:
		if in.contentType == "" || wire.HasControl(in.contentType) {
			return RawBody{}, errors.New("linkharbor: Body needs a content type, such as image/png")
		}
		return in, nil
	case io.Reader, []byte, *[]byte, bytes.Buffer:
		return RawBody{}, fmt.Errorf("linkharbor: a %T cannot be sent as JSON; pass linkharbor.Body(contentType, data)", in)
	}
	data, err := json.Marshal(in)
	if err != nil {
		return RawBody{}, fmt.Errorf("linkharbor: encoding the request: %w", err)
	}
	return RawBody{"application/json", data}, nil
}
