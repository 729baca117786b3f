//go:build !wasip1

package host

import (
	"bytes"
	"maps"
	"slices"
)

// Fake is the host of a unit test. Keys are strings so that they can index maps.
type Fake struct {
	Config map[string]string
	State  map[string][]byte
	// Tables is indexed by topic, then by key.
	Tables map[string]map[string][]byte
	// Now is indexed by clock, and Timers by clock, then by key. Both hold Unix milliseconds.
	Now        map[uint32]int64
	Timers     [2]map[string]int64
	HoldMillis int64
	Logs       []string
}

var fake = newFake()

func newFake() *Fake {
	return &Fake{
		Config: map[string]string{},
		State:  map[string][]byte{},
		Tables: map[string]map[string][]byte{},
		Now:    map[uint32]int64{},
		Timers: [2]map[string]int64{{}, {}},
	}
}

// Reset puts an empty host in place, and returns it.
func Reset() *Fake {
	fake = newFake()
	return fake
}

func Config(name string) (string, bool) {
	value, ok := fake.Config[name]
	return value, ok
}

func Log(_ uint32, message string) { fake.Logs = append(fake.Logs, message) }

func StateGet(key []byte) []byte { return bytes.Clone(fake.State[string(key)]) }

func StatePut(key, value []byte) { fake.State[string(key)] = append([]byte{}, value...) }

func StateDelete(key []byte) { delete(fake.State, string(key)) }

func StateScan(start, end []byte, limit uint32) []Entry {
	var entries []Entry
	for _, key := range slices.Sorted(maps.Keys(fake.State)) {
		if key >= string(start) && (end == nil || key < string(end)) && uint32(len(entries)) < limit {
			entries = append(entries, Entry{[]byte(key), bytes.Clone(fake.State[key])})
		}
	}
	return entries
}

func TableGet(topic string, key []byte) []byte {
	table, ok := fake.Tables[topic]
	if !ok {
		panic("no such table: " + topic)
	}
	return bytes.Clone(table[string(key)])
}

func Now(clock uint32) (int64, bool) {
	millis, ok := fake.Now[clock]
	return millis, ok
}

func SetTimer(clock uint32, key []byte, at int64) { fake.Timers[clock][string(key)] = at }

func CancelTimer(clock uint32, key []byte) { delete(fake.Timers[clock], string(key)) }

func HoldWatermark(millis int64) { fake.HoldMillis = max(fake.HoldMillis, millis) }
