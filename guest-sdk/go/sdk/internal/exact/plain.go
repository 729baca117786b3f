package exact

import (
	"cmp"
	"encoding"
	"encoding/json"
	"reflect"
	"slices"
	"strings"
)

// isPlain says whether every value of a type comes back from JSON, provided that its strings are
// UTF-8. In doubt it says no, which only costs time. enclosing holds the types that contain this one.
func isPlain(t reflect.Type, enclosing []reflect.Type) bool {
	if hasOwnEncoding(t) || slices.Contains(enclosing, t) {
		return false
	}
	enclosing = append(enclosing, t)
	switch t.Kind() {
	case reflect.Bool, reflect.String, reflect.Float32, reflect.Float64,
		reflect.Int, reflect.Int8, reflect.Int16, reflect.Int32, reflect.Int64,
		reflect.Uint, reflect.Uint8, reflect.Uint16, reflect.Uint32, reflect.Uint64:
		return true
	case reflect.Slice, reflect.Array:
		return isPlain(t.Elem(), enclosing)
	case reflect.Map:
		return isPlain(t.Key(), enclosing) && isPlain(t.Elem(), enclosing)
	case reflect.Pointer:
		// A pointer to nil is written as null, and comes back as a nil pointer.
		canPointToNil := slices.Contains([]reflect.Kind{reflect.Pointer, reflect.Slice, reflect.Map}, t.Elem().Kind())
		return !canPointToNil && isPlain(t.Elem(), enclosing)
	case reflect.Struct:
		return hasPlainFields(t, enclosing)
	default:
		return false
	}
}

func hasPlainFields(t reflect.Type, enclosing []reflect.Type) bool {
	// Fields that share a name in JSON hide each other.
	taken := map[string]bool{}
	for i := range t.NumField() {
		field := t.Field(i)
		if !field.IsExported() || field.Anonymous {
			return false
		}
		tag := strings.TrimSuffix(field.Tag.Get("json"), ",omitempty")
		name := strings.ToLower(cmp.Or(tag, field.Name))
		isOrdinaryName := strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789_") == ""
		if !isOrdinaryName || taken[name] || !isPlain(field.Type, enclosing) {
			return false
		}
		taken[name] = true
	}
	return true
}

var encodingInterfaces = []reflect.Type{
	reflect.TypeFor[json.Marshaler](),
	reflect.TypeFor[json.Unmarshaler](),
	reflect.TypeFor[encoding.TextMarshaler](),
	reflect.TypeFor[encoding.TextUnmarshaler](),
}

func hasOwnEncoding(t reflect.Type) bool {
	return slices.ContainsFunc(encodingInterfaces, reflect.PointerTo(t).Implements)
}
