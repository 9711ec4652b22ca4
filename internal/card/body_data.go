package card

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/linkharbor/linkharbor/internal/wire"
)

const (
	// maxDataKeys and maxDataCharacters are the server's limits on an event's data.
	maxDataKeys       = 40
	maxDataCharacters = 500

	// maxKeyShown is how many characters of a key an error shows.
	maxKeyShown = 40
)

// Data returns the object for an event's data. The server takes at most 40 keys, whose values are
// scalars or lists of scalars.
//
// Strings are cut to 500 characters, but a longer URL is refused. A nested value is refused too, since
// the server would drop it without a word.
func Data(data map[string]any) *Fields {
	f := NewFields("data")
	if len(data) > maxDataKeys {
		f.fail(fmt.Errorf("data has %d keys, and the limit is %d", len(data), maxDataKeys))
		return f
	}

	// The keys are sorted, so that the same data always reports the same problem.
	for _, key := range slices.Sorted(maps.Keys(data)) {
		name := wire.Printable(key, maxKeyShown)
		f.Set(key, fitValue(f, name, data[key]))
	}
	return f
}

// fitValue returns one value of an event's data as it will be sent. It records any problem in f, under
// name.
func fitValue(f *Fields, name string, value any) any {
	decoded, err := throughJSON(value)
	if err != nil {
		f.Refuse(name, "cannot be sent as JSON")
		return nil
	}

	list, isList := decoded.([]any)
	if !isList {
		return fitScalar(f, name, decoded)
	}

	for i, item := range list {
		list[i] = fitScalar(f, name, item)
	}
	return list
}

// fitScalar is fitValue for a decoded value that must be neither an object nor a list.
func fitScalar(f *Fields, name string, value any) any {
	switch value := value.(type) {
	case map[string]any, []any:
		f.Refuse(name, "is nested, and the server would drop it")
		return value

	case string:
		cut := wire.Cut(value, maxDataCharacters)
		if cut != value && isWebURL(value) {
			f.Refuse(name, "is a URL of over 500 characters")
		}
		return cut

	default:
		return value
	}
}

// throughJSON encodes value and decodes it again. That shows what the server would get, whatever the
// Go type: a time.Time comes back as a string, and a struct as a map.
func throughJSON(value any) (any, error) {
	encoded, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}

	var decoded any
	if err := wire.Decode(encoded, &decoded); err != nil {
		return nil, err
	}
	return decoded, nil
}
