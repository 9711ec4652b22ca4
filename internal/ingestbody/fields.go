// Package ingestbody fits an event into the limits of the ingest endpoint.
package ingestbody

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/linkharbor/linkharbor/internal/wire"
)

// Fields builds one JSON object under the ingest limits. Empty text is left out.
type Fields struct {
	path   string
	values map[string]any
	err    error
}

// New returns an empty object, which errors call path.
func New(path string) *Fields { return &Fields{path: path, values: map[string]any{}} }

// Refuse notes a problem. Encode reports the first.
func (f *Fields) Refuse(name, problem string) {
	f.err = cmp.Or(f.err, fmt.Errorf("%s %s", strings.TrimPrefix(f.path+"."+name, "."), problem))
}

// Nest adds an object.
func (f *Fields) Nest(name string, inner *Fields) {
	f.values[name], f.err = inner.values, cmp.Or(f.err, inner.err)
}

// Text adds display text, cut to fit.
func (f *Fields) Text(name, value string, limit int) {
	if value = strings.TrimSpace(value); value != "" {
		f.values[name] = wire.Cut(value, limit)
	}
}

// Exact adds text that cutting would corrupt.
func (f *Fields) Exact(name, value string, limit int) {
	if n := utf8.RuneCountInString(strings.TrimSpace(value)); n > limit {
		f.Refuse(name, fmt.Sprintf("has %d characters, and the limit is %d", n, limit))
	} else if !utf8.ValidString(value) {
		f.Refuse(name, "is not valid UTF-8")
	}
	f.Text(name, value, limit)
}

// Link adds an http or https URL.
func (f *Fields) Link(name, value string) {
	if value = strings.TrimSpace(value); value != "" && !isWebURL(value) {
		f.Refuse(name, "must be an http or https URL")
	}
	if scheme, rest, ok := strings.Cut(value, ":"); ok {
		value = strings.ToLower(scheme) + ":" + rest
	}
	f.Exact(name, value, 512)
}

// Set adds a value that has no limit.
func (f *Fields) Set(name string, value any) { f.values[name] = value }

// Encode returns the JSON, or the first refusal.
func (f *Fields) Encode() ([]byte, error) {
	if f.err != nil {
		return nil, f.err
	}
	var buf bytes.Buffer
	encoder := json.NewEncoder(&buf)
	encoder.SetEscapeHTML(false) // escapes would count against the size limit
	err := encoder.Encode(f.values)
	return bytes.TrimSpace(buf.Bytes()), err
}

// Data returns the object for an event's data.
func Data(data map[string]any) *Fields {
	const maxKeys, maxText, maxKeyShown = 40, 500, 40
	f := New("data")
	if len(data) > maxKeys {
		f.err = fmt.Errorf("data has %d keys, and the limit is %d", len(data), maxKeys)
		return f
	}
	for _, key := range slices.Sorted(maps.Keys(data)) {
		name := wire.Printable(key, maxKeyShown)
		scalar := func(value any) any {
			switch value := value.(type) {
			case map[string]any, []any:
				f.Refuse(name, "is nested, and the server would drop it")
			case string:
				cut := wire.Cut(value, maxText)
				if cut != value && isWebURL(value) {
					f.Refuse(name, "is a URL of over 500 characters")
				}
				return cut
			}
			return value
		}
		// A trip through JSON shows what any Go type turns into.
		var value any
		encoded, err := json.Marshal(data[key])
		if err != nil || wire.Decode(encoded, &value) != nil {
			f.Refuse(name, "cannot be sent as JSON")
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

func isWebURL(text string) bool {
	u, err := url.Parse(text)
	return err == nil && u.Host != "" && (u.Scheme == "http" || u.Scheme == "https")
}

// Names cuts each name to limit, and leaves out blank ones, as strings.Split gives for no text.
func Names(names []string, limit int) (cut []string) {
	for _, name := range names {
		if name = strings.TrimSpace(name); name != "" {
			cut = append(cut, wire.Cut(name, limit))
		}
	}
	return cut
}
