package call

import (
	"bytes"
	"errors"
	"fmt"
	"reflect"

	"github.com/linkharbor/linkharbor/internal/roundtrip"
	"github.com/linkharbor/linkharbor/internal/wire"
)

// Decoder reads a successful reply into the caller's value.
type Decoder interface {
	DecodeReply(*roundtrip.Reply) error
}

// ErrNotAccepted is what a decoder returns for a 2xx whose body does not report a success.
var ErrNotAccepted = errors.New(`it does not say "ok"`)

// DecoderFor returns the decoder for the out of Client.Do.
func DecoderFor(out any) (Decoder, error) {
	if out == nil {
		return discardDecoder{}, nil
	}

	value := reflect.ValueOf(out)
	pointsToValue := value.Kind() == reflect.Pointer && !value.IsNil()
	if !pointsToValue {
		return nil, fmt.Errorf("linkharbor: out must be nil or a pointer to a value, not %T", out)
	}

	if raw, ok := out.(*[]byte); ok {
		return bytesDecoder{out: raw}, nil
	}
	return jsonDecoder{out: out}, nil
}

// wantsJSON reports whether d reads the reply as JSON. Only then is JSON that ends early a failure.
func wantsJSON(d Decoder) bool {
	switch d.(type) {
	case nil, discardDecoder, bytesDecoder:
		return false
	default:
		return true
	}
}

// jsonDecoder decodes the reply into the value that out points to.
type jsonDecoder struct {
	out any
}

func (d jsonDecoder) DecodeReply(reply *roundtrip.Reply) error {
	if isBlank(reply.Body) {
		return nil
	}
	return wire.Decode(reply.Body, d.out)
}

// bytesDecoder gives the caller the reply's body as it came.
type bytesDecoder struct {
	out *[]byte
}

func (d bytesDecoder) DecodeReply(reply *roundtrip.Reply) error {
	*d.out = reply.Body
	return nil
}

// discardDecoder is for a caller who does not want the reply.
type discardDecoder struct{}

func (discardDecoder) DecodeReply(reply *roundtrip.Reply) error {
	// A web page comes from a proxy, so the request may never have reached the service.
	if !isBlank(reply.Body) && reply.IsWebPage() {
		return errors.New("it is a web page")
	}
	return nil
}

func isBlank(body []byte) bool {
	return len(bytes.TrimSpace(body)) == 0
}
