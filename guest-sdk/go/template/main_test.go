package main

import (
	"testing"

	"ichido"
)

func TestUpperCasesTheValueAndKeepsTheKey(t *testing.T) {
	outputs, err := transform(ichido.Record{Key: []byte("id"), Value: []byte("hello")})
	if err != nil {
		t.Fatal(err)
	}
	if len(outputs) != 1 || string(outputs[0].Key) != "id" || string(outputs[0].Value) != "HELLO" {
		t.Fatalf("got %+v", outputs)
	}
}
