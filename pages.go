package linkharbor

import (
	"bytes"
	"context"
	"encoding/json"

	"github.com/linkharbor/linkharbor/internal/wire"
)

// ListPages returns the workspace's pages, from GET /v1/pages.
//
// Its errors are those of [List]. If the reply says that there are more pages, it returns those that
// came, and an error that matches [ErrPartialList].
func (c *Client) ListPages(ctx context.Context, opts ...CallOption) (*PageList, error) {
	list, err := getList[Page](ctx, c, c.pagesURL, opts)
	if list == nil {
		return nil, err
	}
	return &PageList{Items: list.items, Raw: list.raw}, err
}

// PageList is the reply of [Client.ListPages].
type PageList struct {
	// Items holds the pages.
	Items []Page `json:"items"`

	// Raw is the whole reply. After [ErrPartialList], look here for a cursor.
	Raw json.RawMessage `json:"-"`
}

// Page is a link-in-bio page. The service does not publish the fields of a page. So ID, Slug and
// Title are empty where the reply lacks them, or has them with an unexpected type. Use [Page.Decode]
// for other fields.
//
// Do not embed Page in a struct that goes through encoding/json. That struct would take over Page's
// JSON methods, and its own fields would be skipped without an error. Give the Page a field name, or
// Decode into a struct of your own.
type Page struct {
	// ID is the page's "id" field.
	ID ID

	// Slug is the page's "slug" field.
	Slug string

	// Title is the page's "title" field.
	Title string

	// Raw is the page's whole JSON, as the service sent it.
	Raw json.RawMessage

	// asRead holds ID, Slug and Title as they were unmarshalled, and is empty in a Page built by hand.
	// MarshalJSON needs it to tell a field that has been cleared from one that was never filled in.
	asRead pageFields
}

// pageFields holds the fields of a Page that its user may change.
type pageFields struct {
	id    string
	slug  string
	title string
}

// byName returns the fields under their names in JSON.
func (f pageFields) byName() map[string]string {
	return map[string]string{"id": f.id, "slug": f.slug, "title": f.title}
}

func (p Page) fields() pageFields {
	return pageFields{id: string(p.ID), slug: p.Slug, title: p.Title}
}

// Decode reads Raw into the value that v points to. A number that is decoded into an interface value
// becomes a [json.Number]. It returns the error of encoding/json if Raw is empty or does not fit v.
func (p Page) Decode(v any) error {
	return wire.Decode(p.Raw, v)
}

// UnmarshalJSON keeps a copy of data as Raw, and fills in the other fields where it can. It never
// returns an error.
func (p *Page) UnmarshalJSON(data []byte) error {
	*p = parsePage(data)
	return nil
}

func parsePage(data []byte) Page {
	fields := wire.ParseObject(data)
	page := Page{
		Slug:  fields.String("slug"),
		Title: fields.String("title"),
		Raw:   bytes.Clone(data),
	}

	// An id that is missing or of another type leaves ID empty, and is no error.
	_ = page.ID.UnmarshalJSON(fields["id"])

	page.asRead = page.fields()
	return page
}

// MarshalJSON returns Raw, so that a page which is stored and read back loses nothing. If you have
// changed or cleared ID, Slug or Title, the result has your value. In a Page that you build yourself, a
// field that you leave empty keeps Raw's value. A page without Raw gives just those three.
func (p Page) MarshalJSON() ([]byte, error) {
	fields := p.fields().byName()
	if p.Raw == nil {
		return json.Marshal(fields)
	}

	asRead := p.asRead.byName()
	inRaw := parsePage(p.Raw).fields().byName()

	changes := map[string]string{}
	for name, value := range fields {
		// A field that the user has not touched must not overwrite Raw, which the user may have set.
		wasEdited := value != asRead[name]

		// A value that Raw has already is left alone, so that an id which is a number stays one.
		isInRaw := value == inRaw[name]

		if wasEdited && !isInRaw {
			changes[name] = value
		}
	}
	return wire.Amend(p.Raw, changes)
}

// ID is an identifier that the service may send as a JSON string or as a number. A number keeps all
// its digits, however many there are. An ID is always encoded as a string.
type ID string

// UnmarshalJSON accepts a string or a number, and leaves id unchanged for null. It returns an error
// for anything else.
func (id *ID) UnmarshalJSON(data []byte) error {
	if isJSONNumber(data) {
		*id = ID(data)
		return nil
	}
	return json.Unmarshal(data, (*string)(id))
}

// isJSONNumber reports whether a JSON value is a number, which its first byte shows.
func isJSONNumber(data []byte) bool {
	if len(data) == 0 {
		return false
	}

	first := data[0]
	isDigit := first >= '0' && first <= '9'
	return isDigit || first == '-'
}
