package linkharbor

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"net/http"

	"github.com/linkharbor/linkharbor/internal/roundtrip"
	"github.com/linkharbor/linkharbor/internal/wire"
)

// PageList is the reply of [Client.ListPages].
type PageList struct {
	Items []Page `json:"items"`
	// Raw is the whole reply. It is not known whether long lists are paged; if
	// they are, the cursor is in here.
	Raw json.RawMessage `json:"-"`
}

// Page is a link-in-bio page. The service publishes no page fields, so ID, Slug
// and Title are filled in only where the reply has them, and a field of an
// unexpected type fails nothing. Use Decode for the rest.
//
// Do not embed Page in a struct that goes through encoding/json: that struct takes
// over Page's JSON methods, and its own fields are silently skipped. Give the Page a
// field name, or Decode into a struct of your own.
type Page struct {
	ID    ID
	Slug  string
	Title string
	Raw   json.RawMessage
}

// ID is an identifier that may come as a JSON string or number. Its digits are kept.
type ID string

// ListPages returns the workspace's pages.
func (c *Client) ListPages(ctx context.Context, opts ...CallOption) (*PageList, error) {
	req, err := c.chain.newRequest(http.MethodGet, c.pages, opts)
	if err != nil {
		return nil, notSent(err)
	}
	list := new(PageList)
	req.decode = list
	if err := c.chain.run(ctx, req).err; err != nil {
		return nil, err
	}
	return list, nil
}

func (l *PageList) decodeReply(r *roundtrip.Reply) error {
	*l = PageList{Raw: r.Body}
	if err := json.Unmarshal(r.Body, l); err != nil {
		return err
	}
	if l.Items == nil {
		return errors.New(`it has no "items"`)
	}
	return nil
}

// Decode reads the page into v. Numbers decoded into any are json.Number.
func (p Page) Decode(v any) error { return wire.Decode(p.Raw, v) }

// UnmarshalJSON keeps data as Raw and picks out the fields it can.
func (p *Page) UnmarshalJSON(data []byte) error {
	fields := wire.ParseObject(data)
	*p = Page{Slug: fields.String("slug"), Title: fields.String("title"), Raw: bytes.Clone(data)}
	_ = p.ID.UnmarshalJSON(fields["id"]) // an odd id leaves ID empty
	return nil
}

// MarshalJSON returns Raw with any of the three fields that has been changed, so
// that a stored page loses nothing. One empty field beside others that are set counts
// as cleared; several, as never filled in. A page without Raw gives its three fields.
func (p Page) MarshalJSON() ([]byte, error) {
	if p.Raw == nil {
		return json.Marshal(p.fields())
	}
	var was Page
	_ = was.UnmarshalJSON(p.Raw) // it never fails
	return wire.Amend(p.Raw, was.fields(), p.fields())
}

func (p Page) fields() map[string]string {
	return map[string]string{"id": string(p.ID), "slug": p.Slug, "title": p.Title}
}

// UnmarshalJSON accepts a string or a number.
func (id *ID) UnmarshalJSON(data []byte) error {
	if len(data) > 0 && (data[0] == '-' || data[0] >= '0' && data[0] <= '9') {
		*id = ID(data)
		return nil
	}
	return json.Unmarshal(data, (*string)(id))
}
