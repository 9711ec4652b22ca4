package linkharbor

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"reflect"

	"github.com/linkharbor/linkharbor/internal/errs"
	"github.com/linkharbor/linkharbor/internal/retry"
	"github.com/linkharbor/linkharbor/internal/roundtrip"
	"github.com/linkharbor/linkharbor/internal/wire"
)

// errNotAccepted is a decoder's word that a 2xx reports no success.
var errNotAccepted = errors.New(`it does not say "ok"`)

// decodeStage hands a success to the caller. It is below the retry stage, so that
// JSON which was cut short can be asked for again.
type decodeStage struct{ next stage }

func (s *decodeStage) do(ctx context.Context, req *request) result {
	res := s.next.do(ctx, req)
	if res.err != nil {
		return res
	}
	return decodeInto(req, res)
}

func decodeInto(req *request, res result) result {
	if req.decode == nil {
		return res
	}
	err := req.decode.decodeReply(res.reply)
	if err == nil {
		return res
	}
	e := req.describe(res.reply, res.resetAt)
	e.cause, res.err, res.apiErr, res.MayHaveRun = err, e, e, true
	switch {
	case wire.EndsEarly(res.reply.Body):
		res.Class = retry.Transient
	case !res.reply.IsWebPage() && !errors.Is(err, errNotAccepted):
		e.cause = errs.Mark(fmt.Errorf("the call succeeded, and only decoding failed: %w", err), ErrDecode)
	}
	return res
}

func decoderFor(out any) (decoder, error) {
	if isOption(out) {
		return nil, errors.New("linkharbor: a CallOption was given as out; pass nil for in and out before the options")
	}
	if v := reflect.ValueOf(out); out != nil && (v.Kind() != reflect.Pointer || v.IsNil()) {
		return nil, fmt.Errorf("linkharbor: out must be nil or a pointer to a value, not %T", out)
	}
	if raw, ok := out.(*[]byte); ok {
		return (*bytesDecoder)(raw), nil
	}
	return jsonDecoder{out}, nil
}

// wantsJSON is false for a decoder that takes any bytes.
func wantsJSON(d decoder) bool {
	switch d := d.(type) {
	case nil, *bytesDecoder:
		return false
	case jsonDecoder:
		return d.out != nil
	}
	return true
}

type bytesDecoder []byte

func (d *bytesDecoder) decodeReply(r *roundtrip.Reply) error {
	*d = r.Body
	return nil
}

type jsonDecoder struct{ out any }

func (d jsonDecoder) decodeReply(r *roundtrip.Reply) error {
	switch {
	case len(bytes.TrimSpace(r.Body)) == 0:
		return nil
	case d.out != nil:
		return wire.Decode(r.Body, d.out)
	case r.IsWebPage():
		return errors.New("it is a web page") // from a proxy, so the call may not have arrived
	}
	return nil
}
