package wire

import "encoding/json"

// Amend writes a user's changes into the JSON object raw, and keeps its other fields. before holds
// some of the object's fields as they were read from raw, and now holds them as the user has them.
//
// A field that has become empty may have been cleared on purpose, or the user may have built the
// value by hand and never filled it in. It counts as cleared only if it is the only one that has
// become empty, and another field is set.
//
// If nothing has changed, or raw is not an object, Amend returns raw itself.
func Amend(raw []byte, before, now map[string]string) ([]byte, error) {
	changes := changedFields(before, now)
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

// changedFields returns the fields of now that Amend takes as changed.
func changedFields(before, now map[string]string) map[string]string {
	changes := map[string]string{}
	var emptied []string
	anyIsSet := false

	for name, value := range now {
		if value != "" {
			anyIsSet = true
		}
		if value == before[name] {
			continue
		}

		if value == "" {
			emptied = append(emptied, name)
		} else {
			changes[name] = value
		}
	}

	clearedOnPurpose := len(emptied) == 1 && anyIsSet
	if clearedOnPurpose {
		changes[emptied[0]] = ""
	}
	return changes
}
