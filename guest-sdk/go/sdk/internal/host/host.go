// Package host reaches the Ichido host in Wasm, and an in-memory stand-in for it anywhere else.
package host

// Entry is a key and its value.
type Entry struct{ Key, Value []byte }
