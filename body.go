package linkharbor

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"reflect"
	"strings"
)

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
		if in.contentType == "" || hasControl(in.contentType) {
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

// decoder takes in a successful reply.
type decoder interface {
	decodeReply(contentType string, body []byte) error
}

func decoderFor(out any) (decoder, error) {
	if v := reflect.ValueOf(out); out != nil && (v.Kind() != reflect.Pointer || v.IsNil()) {
		return nil, fmt.Errorf("linkharbor: out must be nil or a pointer to a value, not %T", out)
	}
	if raw, ok := out.(*[]byte); ok {
		return (*bytesDecoder)(raw), nil
	}
	return jsonDecoder{out}, nil
}

type bytesDecoder []byte

func (d *bytesDecoder) decodeReply(_ string, body []byte) error {
	*d = body
	return nil
}

type jsonDecoder struct{ out any }

func (d jsonDecoder) decodeReply(contentType string, body []byte) error {
	switch {
	case len(bytes.TrimSpace(body)) == 0:
		return nil
	case d.out != nil:
		return decodeJSON(body, d.out)
	case strings.HasPrefix(strings.ToLower(contentType), "text/html"):
		return errors.New("it is a web page") // from a proxy, so the call may not have arrived
	}
	return nil
}

// decodeJSON keeps large integers intact, and touches out only if data is whole.
func decodeJSON(data []byte, out any) error {
	if !json.Valid(data) {
		return json.Unmarshal(data, new(json.RawMessage))
	}
	d := json.NewDecoder(bytes.NewReader(data))
	d.UseNumber()
	return d.Decode(out)
}

// endsEarly reports whether body is the beginning of a JSON value.
func endsEarly(body []byte) bool {
	return errors.Is(json.NewDecoder(bytes.NewReader(body)).Decode(new(json.RawMessage)), io.ErrUnexpectedEOF)
}
