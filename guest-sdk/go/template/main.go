package main

import (
	"bytes"

	"ichido"
)

func init() { ichido.OnRecord(transform) }

// transform is called for each record, and returns any number of outputs.
func transform(record ichido.Record) ([]ichido.Output, error) {
	if record.Value == nil {
		return []ichido.Output{record.WithValue(nil)}, nil // a tombstone stays one
	}
	return []ichido.Output{record.WithValue(bytes.ToUpper(record.Value))}, nil
}

// Go wants a main function, but it is never run.
func main() {}
