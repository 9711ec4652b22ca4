package card

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/linkharbor/linkharbor/internal/wire"
)

// maxLinkCharacters is the limit for the URLs of a card.
const maxLinkCharacters = 512

// Fields is one JSON object that is being built.
type Fields struct {
	// path is where the object is in the body, such as "state". It is empty for the body itself.
	path string

	values map[string]any

	// err is the first problem.
	err error
}

// NewFields returns an empty object. Errors name its fields under path, as in "state.url". The path of the
// body itself is empty.
func NewFields(path string) *Fields {
	return &Fields{path: path, values: map[string]any{}}
}

// Refuse records a problem with the field of that name. problem goes on from the name to make a
// sentence, as "is not valid UTF-8" does.
func (f *Fields) Refuse(name, problem string) {
	fullName := strings.TrimPrefix(f.path+"."+name, ".")
	f.fail(fmt.Errorf("%s %s", fullName, problem))
}

// fail records err, unless there has been a problem before.
func (f *Fields) fail(err error) {
	if f.err == nil {
		f.err = err
	}
}

// Nest adds inner as an object, and takes over its problem if it has one.
func (f *Fields) Nest(name string, inner *Fields) {
	f.values[name] = inner.values

	if inner.err != nil {
		f.fail(inner.err)
	}
}

// Text adds text for display, trimmed and cut to limit characters. Empty text is left out.
func (f *Fields) Text(name, value string, limit int) {
	value = strings.TrimSpace(value)
	if value == "" {
		return
	}

	f.values[name] = wire.Cut(value, limit)
}

// Exact is like [Fields.Text], for text that must arrive unchanged. It refuses text that has over limit
// characters, or that is not valid UTF-8, since encoding would replace the bad bytes.
func (f *Fields) Exact(name, value string, limit int) {
	characters := utf8.RuneCountInString(strings.TrimSpace(value))

	switch {
	case characters > limit:
		f.Refuse(name, fmt.Sprintf("has %d characters, and the limit is %d", characters, limit))
	case !utf8.ValidString(value):
		f.Refuse(name, "is not valid UTF-8")
	}

	f.Text(name, value, limit)
}

// Link adds a URL, with its scheme in lower case. It refuses one that is not http or https, or that
// has over 512 characters. An empty one is left out.
func (f *Fields) Link(name, value string) {
	value = strings.TrimSpace(value)
	if value != "" && !isWebURL(value) {
		f.Refuse(name, "must be an http or https URL")
	}

	if scheme, rest, ok := strings.Cut(value, ":"); ok {
		value = strings.ToLower(scheme) + ":" + rest
	}

	f.Exact(name, value, maxLinkCharacters)
}

// Set adds a value as it is. It is for one that has no limit, or that the caller has made to fit.
func (f *Fields) Set(name string, value any) {
	f.values[name] = value
}

// With returns a copy of the object that also has value, as it is. It does not change f.
func (f *Fields) With(name string, value any) *Fields {
	copied := *f
	copied.values = maps.Clone(f.values)
	copied.Set(name, value)
	return &copied
}

// Has reports whether the object has a field of that name.
func (f *Fields) Has(name string) bool {
	_, has := f.values[name]
	return has
}

// Encode returns the object as JSON, or the first problem that was recorded.
func (f *Fields) Encode() ([]byte, error) {
	if f.err != nil {
		return nil, f.err
	}

	var buf bytes.Buffer
	encoder := json.NewEncoder(&buf)

	// Each escaped <, > or & would take six bytes of the limit on the body's size.
	encoder.SetEscapeHTML(false)

	if err := encoder.Encode(f.values); err != nil {
		return nil, err
	}

	// The encoder ends its output with a line break.
	return bytes.TrimSpace(buf.Bytes()), nil
}

// Names returns a list of at most maxNames names, each trimmed and cut to limit characters, and how many
// names there were before any cut. A name that is repeated counts once, as it does for the server.
// A blank one, such as strings.Split gives for empty text, does not count.
func Names(names []string, maxNames, limit int) (fitted []string, count int) {
	seen := map[string]bool{}
	for _, name := range names {
		name = strings.TrimSpace(name)
		if name == "" || seen[name] {
			continue
		}
		seen[name] = true

		// Two long names may differ only in the part that is cut off. Both count, and one is listed.
		cut := wire.Cut(name, limit)
		if len(fitted) < maxNames && !slices.Contains(fitted, cut) {
			fitted = append(fitted, cut)
		}
	}
	return fitted, len(seen)
}

// isWebURL reports whether text is an http or https URL with a host.
func isWebURL(text string) bool {
	u, err := url.Parse(text)
	if err != nil {
		return false
	}

	hasWebScheme := u.Scheme == "http" || u.Scheme == "https"
	return hasWebScheme && u.Host != ""
}
