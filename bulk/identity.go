package bulk

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"reflect"
)

// keysOf names each item by its id, or by its JSON if id is nil. The names are part of
// the stored format.
func keysOf[T any](items []T, id func(T) string) ([]key, error) {
	type group struct{ first, count int }
	keys, groups := make([]key, len(items)), make(map[key]group, len(items))
	for i, item := range items {
		name, err := nameOf(item, id)
		if err != nil {
			return nil, fmt.Errorf("bulk: the journal cannot identify the item at index %d: %w", i, err)
		}
		k := hash(name)
		g, seen := groups[k]
		switch {
		case !seen:
			keys[i], g.first = k, i
		case id != nil:
			return nil, fmt.Errorf("bulk: the items at index %d and %d have the same ID", g.first, i)
		case !reflect.DeepEqual(item, items[g.first]):
			return nil, fmt.Errorf("bulk: the items at index %d and %d differ, but their JSON does not; export their fields or give an ID", g.first, i)
		default:
			keys[i] = hash(binary.BigEndian.AppendUint64(k[:], uint64(g.count)))
		}
		groups[k] = group{g.first, g.count + 1}
	}
	return keys, nil
}

func nameOf[T any](item T, id func(T) string) ([]byte, error) {
	if id != nil {
		return []byte(id(item)), nil
	}
	return json.Marshal(item)
}

func hash(name []byte) key {
	sum := sha256.Sum256(name)
	return key(sum[:len(key{})])
}
