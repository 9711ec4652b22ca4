package bulk

// This file gives each item the key under which a journal records it. The way in which
// keys are made is part of the journal's stored format. If it changed, a resumed job would
// not recognise the items that it has already done.

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
)

// keyring holds the keys of a job's items.
type keyring struct {
	// own are the keys under which records are written, by item.
	own []key

	// aliases lead to items that a journal may know by another spelling of their JSON.
	aliases map[key]int
}

// index returns the item for each key that a record may have.
func (k keyring) index() map[key]int {
	items := make(map[key]int, len(k.own)+len(k.aliases))
	maps.Copy(items, k.aliases)

	// One item's own key may be an alias of another item. The own key wins.
	for item, ownKey := range k.own {
		items[ownKey] = item
	}
	return items
}

// keysOf returns a different key for each item. An item's key does not depend on its
// position, so a job can be resumed with its items in another order.
//
// The key is a hash of the item's name. That is what id returns or, if id is nil, the
// item's JSON. With id, two items must not have the same name. Without it, they may if
// they are equal, and then the repeats are numbered.
func keysOf[T any](items []T, id func(T) string) (keyring, error) {
	// namesakes are the items so far that have one name.
	type namesakes struct {
		firstIndex int
		count      int
	}

	keys := keyring{own: make([]key, len(items)), aliases: map[key]int{}}
	byName := make(map[key]namesakes, len(items))

	for i, item := range items {
		name, otherSpellings, err := nameOf(item, id)
		if err != nil {
			return keyring{}, fmt.Errorf("bulk: the journal cannot identify the item at index %d: %w", i, err)
		}
		nameKey := hash(name)

		earlier, isRepeat := byName[nameKey]
		if !isRepeat {
			earlier.firstIndex = i
		}
		if isRepeat && id != nil {
			return keyring{}, fmt.Errorf("bulk: the items at index %d and %d have the same ID", earlier.firstIndex, i)
		}

		// Repeats are numbered in the order in which they come. That is only safe if they
		// are equal. Otherwise a new order would have one item taken for another.
		if isRepeat && !reflect.DeepEqual(item, items[earlier.firstIndex]) {
			return keyring{}, fmt.Errorf(
				"bulk: the items at index %d and %d differ, but their JSON does not; export their fields or give an ID",
				earlier.firstIndex, i,
			)
		}

		keys.own[i] = keyOfRepeat(nameKey, earlier.count)
		for _, spelling := range otherSpellings {
			alias := keyOfRepeat(hash([]byte(spelling)), earlier.count)
			keys.aliases[alias] = i
		}

		earlier.count++
		byName[nameKey] = earlier
	}
	return keys, nil
}

// nameOf returns an item's name, and the other ways in which a journal may have spelled it.
func nameOf[T any](item T, id func(T) string) (name []byte, otherSpellings []string, err error) {
	if id != nil {
		return []byte(id(item)), nil, nil
	}

	encoded, err := json.Marshal(item)
	if err != nil {
		return nil, nil, err
	}

	name, otherSpellings = spellingsOf(item, encoded)
	return name, otherSpellings, nil
}

// keyOfRepeat returns the key of the n-th repeat of the item whose key is first. That item is
// itself the 0th.
func keyOfRepeat(first key, n int) key {
	if n == 0 {
		return first
	}

	numbered := binary.BigEndian.AppendUint64(first[:], uint64(n))
	return hash(numbered)
}

// hash returns as many bytes of the SHA-256 of name as a key holds.
func hash(name []byte) key {
	sum := sha256.Sum256(name)
	return key(sum[:len(key{})])
}
