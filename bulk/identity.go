package bulk

// This file gives each item the key under which a journal records it. The way in which
// keys are made is part of the journal's stored format. If it changed, a resumed job would
// not recognise the items that it has already done.

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"reflect"
)

// keysOf returns a different key for each item. An item's key does not depend on its
// position, so a job can be resumed with its items in another order.
//
// The key is a hash of the item's name. That is what id returns or, if id is nil, the
// item's JSON. With id, two items must not have the same name. Without it, they may if
// they are equal, and then the repeats are numbered.
func keysOf[T any](items []T, id func(T) string) ([]key, error) {
	// namesakes are the items so far that have one name.
	type namesakes struct {
		firstIndex int
		count      int
	}

	keys := make([]key, len(items))
	byName := make(map[key]namesakes, len(items))

	for i, item := range items {
		name, err := nameOf(item, id)
		if err != nil {
			return nil, fmt.Errorf("bulk: the journal cannot identify the item at index %d: %w", i, err)
		}
		nameKey := hash(name)

		earlier, isRepeat := byName[nameKey]
		if !isRepeat {
			keys[i] = nameKey
			byName[nameKey] = namesakes{firstIndex: i, count: 1}
			continue
		}

		if id != nil {
			return nil, fmt.Errorf("bulk: the items at index %d and %d have the same ID", earlier.firstIndex, i)
		}

		// Repeats are numbered in the order in which they come. That is only safe if they
		// are equal. Otherwise a new order would have one item taken for another.
		if !reflect.DeepEqual(item, items[earlier.firstIndex]) {
			return nil, fmt.Errorf(
				"bulk: the items at index %d and %d differ, but their JSON does not; export their fields or give an ID",
				earlier.firstIndex, i,
			)
		}

		keys[i] = keyOfRepeat(nameKey, earlier.count)
		earlier.count++
		byName[nameKey] = earlier
	}
	return keys, nil
}

func nameOf[T any](item T, id func(T) string) ([]byte, error) {
	if id != nil {
		return []byte(id(item)), nil
	}
	return json.Marshal(item)
}

// keyOfRepeat returns the key of the n-th repeat, from 1, of the item whose key is first.
func keyOfRepeat(first key, n int) key {
	numbered := binary.BigEndian.AppendUint64(first[:], uint64(n))
	return hash(numbered)
}

// hash returns as many bytes of the SHA-256 of name as a key holds.
func hash(name []byte) key {
	sum := sha256.Sum256(name)
	return key(sum[:len(key{})])
}
