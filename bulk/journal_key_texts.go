package bulk

// This file finds the strings of an item that versions of Go spell differently in JSON.

import (
	"cmp"
	"encoding"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"unicode/utf8"
)

// markedText is a string of an item that has a U+FFFD, or a byte that is not UTF-8.
type markedText struct {
	text string

	// quotedTwice says that it is in a field with the option "string".
	quotedTwice bool
}

// textFinder holds the pointers that lead to the value at hand. A field that package json passes
// over, such as one whose name another has taken, may lead round in a circle.
type textFinder map[reflect.Value]bool

// in returns the marked texts of value, in the order of its JSON.
func (f textFinder) in(value reflect.Value) []markedText {
	switch value.Kind() {
	case reflect.Invalid:
		return nil
	case reflect.Interface:
		return f.in(value.Elem())
	case reflect.Pointer:
		return f.behindPointer(value.Elem())
	}

	if _, encodesItself := methodsOf[json.Marshaler](value); encodesItself {
		return nil
	}
	if marshaler, isText := methodsOf[encoding.TextMarshaler](value); isText {
		text, _ := marshaler.MarshalText() // It has just succeeded for json.Marshal.
		return ifMarked(string(text))
	}

	switch value.Kind() {
	case reflect.String:
		return ifMarked(value.String())
	case reflect.Struct:
		return f.inFields(value)
	case reflect.Map:
		return f.inEntries(value)
	case reflect.Slice, reflect.Array:
		return f.inElements(value)
	default:
		return nil
	}
}

func (f textFinder) behindPointer(target reflect.Value) []markedText {
	if f[target] {
		return nil
	}

	f[target] = true
	defer delete(f, target)

	return f.in(target)
}

func (f textFinder) inFields(value reflect.Value) []markedText {
	var texts []markedText

	for i := range value.NumField() {
		field := value.Type().Field(i)
		tag := field.Tag.Get("json")

		isEncoded := (field.IsExported() || field.Anonymous) && tag != "-"
		if !isEncoded {
			continue
		}

		found := f.in(value.Field(i))

		options := strings.Split(tag, ",")[1:]
		isString := reflect.Indirect(value.Field(i)).Kind() == reflect.String
		if len(found) > 0 && isString && slices.Contains(options, "string") {
			found[0].quotedTwice = true
		}
		texts = append(texts, found...)
	}
	return texts
}

func (f textFinder) inEntries(value reflect.Value) []markedText {
	keys := value.MapKeys()
	slices.SortFunc(keys, func(a, b reflect.Value) int {
		return cmp.Compare(fmt.Sprint(a), fmt.Sprint(b))
	})

	var texts []markedText
	for _, key := range keys {
		texts = append(texts, f.in(key)...)
		texts = append(texts, f.in(value.MapIndex(key))...)
	}
	return texts
}

func (f textFinder) inElements(value reflect.Value) []markedText {
	var texts []markedText
	for i := range value.Len() {
		texts = append(texts, f.in(value.Index(i))...)
	}
	return texts
}

// methodsOf returns value as an I, if package json would find those methods on it.
func methodsOf[I any](value reflect.Value) (methods I, found bool) {
	if value.CanAddr() {
		value = value.Addr()
	}
	if !value.CanInterface() {
		return methods, false
	}
	return reflect.TypeAssert[I](value)
}

func ifMarked(text string) []markedText {
	// This finds a byte that is not UTF-8 too.
	if !strings.ContainsRune(text, utf8.RuneError) {
		return nil
	}
	return []markedText{{text: text}}
}
