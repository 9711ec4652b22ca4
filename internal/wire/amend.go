package wire

import "encoding/json"

// Amend sets the given fields of the JSON object raw, and keeps its other fields. If there are no
// changes, or raw is not an object, it returns raw itself.
func Amend(raw []byte, changes map[string]string) ([]byte, error) {
	object := ParseObject(raw)
	if len(changes) == 0 || object == nil {
		return raw, nil
	}

	for name, value := range changes {
		// A string always encodes.
		object[name], _ = json.Marshal(value)
	}
	return json.Marshal(object)
}
