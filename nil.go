package linkharbor

import "reflect"

// isNil reports whether an interface value is nil, or holds a nil pointer.
func isNil[T any](value T) bool {
	v := reflect.ValueOf(value)
	if !v.IsValid() {
		return true
	}
	return v.Kind() == reflect.Pointer && v.IsNil()
}
