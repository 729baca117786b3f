// Package exact encodes a value as JSON only if decoding gives it back.
//
// Left to itself, encoding/json drops unexported fields, turns an int inside an any into a float64,
// and replaces bytes that are not UTF-8. Any of those would silently change a total.
package exact

import (
	"bytes"
	"encoding/json"
	"fmt"
	"reflect"
)

// Codec encodes values of one type.
type Codec[T any] struct{ isPlain bool }

// NewCodec works out once whether values of the type need checking.
func NewCodec[T any]() Codec[T] { return Codec[T]{isPlain(reflect.TypeFor[T](), nil)} }

// Encode is like [json.Marshal], but fails if a part of the value would be lost or changed.
func (c Codec[T]) Encode(value *T) ([]byte, error) {
	encoded, err := json.Marshal(value)
	if err == nil && (!c.isPlain || hasReplacementCharacter(encoded)) {
		err = checkRoundTrip(value, encoded)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot keep this %v as JSON: %w", reflect.TypeFor[T](), err)
	}
	return encoded, nil
}

// hasReplacementCharacter looks for what takes the place of bytes that are not UTF-8.
func hasReplacementCharacter(encoded []byte) bool {
	return bytes.Contains(encoded, []byte(`\ufffd`)) || bytes.Contains(encoded, []byte("\ufffd"))
}

func checkRoundTrip[T any](value *T, encoded []byte) error {
	var decoded T
	if err := json.Unmarshal(encoded, &decoded); err != nil {
		return fmt.Errorf("it could not be read back: %w", err)
	}
	var c comparison
	if found := c.values(reflect.ValueOf(value).Elem(), reflect.ValueOf(&decoded).Elem()); found != nil {
		return fmt.Errorf("value%s %s", found.path, found.problem)
	}
	return nil
}
