//go:build !wasip1

// Package ichidotest gives unit tests an in-memory host. It does not undo the writes of a failed
// record, and fires no timers: call your own functions.
package ichidotest

import (
	"time"

	"ichido"
	"ichido/internal/host"
)

// Host is what the ichido package reads and writes in a test.
type Host struct {
	Config map[string]string
	State  map[string][]byte
	// Tables is indexed by topic, then by key.
	Tables map[string]map[string][]byte

	fake *host.Fake
}

// NewHost puts an empty host in place. There is one at a time, so such tests cannot be parallel.
func NewHost() *Host {
	fake := host.Reset()
	return &Host{Config: fake.Config, State: fake.State, Tables: fake.Tables, fake: fake}
}

// SetNow sets what a clock reads.
func (h *Host) SetNow(clock ichido.Clock, now time.Time) { h.fake.Now[uint32(clock)] = now.UnixMilli() }

// Timer says when a timer is due, if it is set.
func (h *Host) Timer(clock ichido.Clock, key string) (at time.Time, set bool) {
	millis, set := h.fake.Timers[clock][key]
	return time.UnixMilli(millis), set
}

// Logs returns the messages logged so far.
func (h *Host) Logs() []string { return h.fake.Logs }
