package linkharbor

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"reflect"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/linkharbor/linkharbor/internal/wire"
)

// Event is one message to an ingest URL. It needs a Name, a State or both.
//
// Limits count characters. Display text and player lists are cut to fit. What
// cutting would corrupt, or the server would drop, is refused with [ErrValidation].
type Event struct {
	// Name, such as "player.joined", fires push rules. Up to 80 characters.
	Name string
	// ID makes a repeat harmless. Up to 255 characters; a random one if empty.
	ID string
	// Data has up to 40 keys, with scalars or lists of scalars. Text is cut at 500
	// characters, but a URL that long is refused.
	Data map[string]any
	// State replaces the whole card on the page.
	State Card
}

func (e Event) encode() (body []byte, hasState bool, err error) {
	const maxBodyBytes = 64 << 10
	f := newFields("")
	f.exact("event", e.Name, 80)
	f.exact("event_id", cmp.Or(strings.TrimSpace(e.ID), rand.Text()), 255)
	if len(e.Data) > 0 {
		f.nest("data", dataFields(e.Data))
	}
	if v := reflect.ValueOf(e.State); v.IsValid() && (v.Kind() != reflect.Pointer || !v.IsNil()) {
		hasState = true
		f.nest("state", e.State.fields())
	} else if strings.TrimSpace(e.Name) == "" {
		f.refuse("event", "or state must be given")
	}
	if f.err != nil {
		return nil, false, f.err
	}
	var buf bytes.Buffer
	encoder := json.NewEncoder(&buf)
	encoder.SetEscapeHTML(false) // escapes would count against the size limit
	if err := encoder.Encode(f.values); err != nil {
		return nil, false, fmt.Errorf("linkharbor: encoding the event: %w", err)
	}
	if body = bytes.TrimSpace(buf.Bytes()); len(body) > maxBodyBytes {
		return nil, false, fmt.Errorf("%w: data makes the body %d bytes, and the limit is 64 KB", ErrTooLarge, len(body))
	}
	return body, hasState, nil
}

func dataFields(data map[string]any) *fields {
	const maxKeys, maxText, maxKeyShown = 40, 500, 40
	f := newFields("data")
	if len(data) > maxKeys {
		f.err = fmt.Errorf("%w: data has %d keys, and the limit is %d", ErrValidation, len(data), maxKeys)
		return f
	}
	for _, key := range slices.Sorted(maps.Keys(data)) {
		name := wire.Printable(key, maxKeyShown)
		scalar := func(value any) any {
			switch value := value.(type) {
			case map[string]any, []any:
				f.refuse(name, "is nested, and the server would drop it")
			case string:
				cut := wire.Cut(value, maxText)
				if cut != value && isWebURL(value) {
					f.refuse(name, "is a URL of over 500 characters")
				}
				return cut
			}
			return value
		}
		// A trip through JSON shows what any Go type turns into.
		var value any
		encoded, err := json.Marshal(data[key])
		if err != nil || decodeJSON(encoded, &value) != nil {
			f.refuse(name, "cannot be sent as JSON")
		}
		if list, ok := value.([]any); ok {
			for i := range list {
				list[i] = scalar(list[i])
			}
		} else {
			value = scalar(value)
		}
		f.values[key] = value
	}
	return f
}

// fields builds one JSON object under the ingest limits. Empty text is left out.
type fields struct {
	path   string
	values map[string]any
	err    error
}

func newFields(path string) *fields { return &fields{path: path, values: map[string]any{}} }

func (f *fields) refuse(name, problem string) {
	f.err = errors.Join(f.err, fmt.Errorf("%w: %s %s", ErrValidation, strings.TrimPrefix(f.path+"."+name, "."), problem))
}

func (f *fields) nest(name string, inner *fields) {
	f.values[name], f.err = inner.values, errors.Join(f.err, inner.err)
}

func (f *fields) text(name, value string, limit int) {
	if value = strings.TrimSpace(value); value != "" {
		f.values[name] = wire.Cut(value, limit)
	}
}

func (f *fields) exact(name, value string, limit int) {
	if n := utf8.RuneCountInString(strings.TrimSpace(value)); n > limit {
		f.refuse(name, fmt.Sprintf("has %d characters, and the limit is %d", n, limit))
	} else if !utf8.ValidString(value) {
		f.refuse(name, "is not valid UTF-8")
	}
	f.text(name, value, limit)
}

func (f *fields) link(name, value string) {
	if value = strings.TrimSpace(value); value != "" && !isWebURL(value) {
		f.refuse(name, "must be an http or https URL")
	}
	if scheme, rest, ok := strings.Cut(value, ":"); ok {
		value = strings.ToLower(scheme) + ":" + rest
	}
	f.exact(name, value, 512)
}

func isWebURL(text string) bool {
	u, err := url.Parse(text)
	return err == nil && u.Host != "" && (u.Scheme == "http" || u.Scheme == "https")
}
