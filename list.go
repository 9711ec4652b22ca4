package linkharbor

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"

	"github.com/linkharbor/linkharbor/internal/address"
	"github.com/linkharbor/linkharbor/internal/call"
	"github.com/linkharbor/linkharbor/internal/roundtrip"
	"github.com/linkharbor/linkharbor/internal/wire"
)

// ErrPartialList means that the call succeeded, but its reply says that the list has more items than
// it holds. [List] and [Client.ListPages] return the items that came together with this error. Do not
// conclude from them that something is missing.
//
// A reply says so with a flag such as has_more, a total above the list's length, a count of pages, a
// cursor that is not empty, or a Link header with rel="next". The fields count beside "items", and in an
// object such as "meta" or "pagination".
var ErrPartialList = errors.New("the reply holds only part of the list")

// List sends a GET to path, and returns the "items" of the reply, each decoded into a T. path is as
// for [Client.Do].
//
//	links, err := linkharbor.List[Link](ctx, client, path)
//
// The service documents no paging, so List follows no cursor. If the reply says that there is more,
// it returns the items that came, and an error that matches [ErrPartialList]. With any other error it
// returns no items.
//
// Its other errors are those of [Client.Do]. A success that has no "items" list, or has an item that
// does not fit T, gives [ErrDecode].
func List[T any](ctx context.Context, client *Client, path string, opts ...CallOption) ([]T, error) {
	target, err := address.Resolve(client.baseURL, path)
	if err != nil {
		return nil, call.NotSent(http.MethodGet, path, err)
	}

	list, err := getList[T](ctx, client, target, opts)
	if list == nil {
		return nil, err
	}
	return list.items, err
}

// getList returns both a list and an error if the list is partial.
func getList[T any](ctx context.Context, client *Client, target url.URL, opts []CallOption) (*listReply[T], error) {
	req, err := newRequest(client.config, http.MethodGet, target, opts)
	if err != nil {
		return nil, call.NotSent(http.MethodGet, target.EscapedPath(), err)
	}
	list := new(listReply[T])
	req.Decode = list

	res := req.run(ctx, client.chain)
	if res.Err != nil {
		return nil, res.Err
	}

	if list.signOfMore != "" {
		name := call.Name(http.MethodGet, target.EscapedPath())
		return list, fmt.Errorf("linkharbor: %s: %w, as %s shows", name, ErrPartialList, list.signOfMore)
	}
	return list, nil
}

// listReply is a reply that holds a list. It is a call.Decoder.
type listReply[T any] struct {
	items []T
	raw   json.RawMessage

	// signOfMore names what shows that the list is partial. It is empty for a whole list.
	signOfMore string
}

// DecodeReply reads the items, and looks for a sign that there are more.
func (l *listReply[T]) DecodeReply(reply *roundtrip.Reply) error {
	var fields wire.Object
	if err := json.Unmarshal(reply.Body, &fields); err != nil {
		return err
	}

	var items []T
	if rawItems, ok := fields["items"]; ok {
		if err := wire.Decode(rawItems, &items); err != nil {
			return err
		}
	}

	// Some other JSON object must not look like an empty list.
	if items == nil {
		return errors.New(`it has no "items"`)
	}

	l.items = items
	l.raw = reply.Body
	l.signOfMore = wire.SignOfMore(reply.Header, fields, len(items))
	return nil
}
