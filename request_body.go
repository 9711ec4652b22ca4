package linkharbor

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"reflect"
	"strings"

	"github.com/linkharbor/linkharbor/internal/wire"
)

// RawBody is a request body that is sent as it is. Make one with [Body].
type RawBody struct {
	contentType string
	data        []byte
}

// Body returns a value for the in of [Client.Do] that sends data as it is, and not as JSON.
// For a multipart form, contentType is the writer's FormDataContentType.
//
// Every attempt sends data again, so do not change it until the call returns. Do returns an error
// if contentType is empty or holds a control character.
func Body(contentType string, data []byte) RawBody {
	return RawBody{contentType: strings.TrimSpace(contentType), data: data}
}

// encodeBody returns the body to send for the in of Client.Do. The zero RawBody means none.
func encodeBody(method string, in any) (RawBody, error) {
	if isCallOption(in) {
		return RawBody{}, errors.New(
			"linkharbor: a CallOption was given as in; pass nil for in and out before the options")
	}
	if meansNoBody(in) {
		return emptyBody(method), nil
	}

	switch in := in.(type) {
	case RawBody:
		return validRawBody(in)
	case *RawBody:
		return validRawBody(*in)
	case io.Reader, []byte, *[]byte, bytes.Buffer:
		// encoding/json would turn these into {} or base64, which is not what the caller meant.
		return RawBody{}, fmt.Errorf(
			"linkharbor: a %T cannot be sent as JSON; pass linkharbor.Body(contentType, data)", in)
	default:
		return encodeJSON(in)
	}
}

// emptyBody returns what to send when the caller has no body. The service takes {} for none.
//
// Over HTTP/2, net/http tells that a request was turned away unprocessed only if it has a body.
// Without one, a POST or PATCH would end unknown whenever the server retires a connection.
func emptyBody(method string) RawBody {
	if method != http.MethodPost && method != http.MethodPatch {
		return RawBody{}
	}
	return RawBody{contentType: wire.JSONContentType, data: []byte("{}")}
}

// meansNoBody reports whether in is nil, or a nil pointer, map or slice. As JSON, each of
// those would be the body "null".
func meansNoBody(in any) bool {
	if in == nil {
		return true
	}

	value := reflect.ValueOf(in)
	switch value.Kind() {
	case reflect.Pointer, reflect.Map, reflect.Slice:
		return value.IsNil()
	default:
		return false
	}
}

// validRawBody returns body, or an error if its content type cannot be sent.
func validRawBody(body RawBody) (RawBody, error) {
	if body.contentType == "" || wire.HasControl(body.contentType) {
		return RawBody{}, errors.New("linkharbor: Body needs a content type, such as image/png")
	}
	return body, nil
}

func encodeJSON(in any) (RawBody, error) {
	data, err := json.Marshal(in)
	if err != nil {
		return RawBody{}, fmt.Errorf("linkharbor: encoding the request: %w", err)
	}
	return RawBody{contentType: wire.JSONContentType, data: data}, nil
}
