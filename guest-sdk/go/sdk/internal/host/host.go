// Package host reaches the Ichido host in Wasm, and the host of unit tests anywhere else.
package host

// Entry is a key and its value.
type Entry struct{ Key, Value []byte }
