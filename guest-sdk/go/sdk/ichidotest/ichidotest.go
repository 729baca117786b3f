//go:build !wasip1

// Package ichidotest gives unit tests an in-memory host.
//
// Call your own functions, or set OnRecord and OnTimer and use [Host.Send]. Then the host stands for
// one task: it moves event time after every record, fires timers, and undoes the writes of a call
// that returns an error. Once wall time is set, a timestamp ahead of it counts only when it is
// reached. For the real rules of keys and time, use `ichido test`.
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

	OnRecord func(ichido.Record) ([]ichido.Output, error)
	OnTimer  func(ichido.Timer) ([]ichido.Output, error)
	// Each of Inputs holds event time back until it has a record or goes idle. Any other topic becomes
	// an input with its first record.
	Inputs []string
	// UpstreamInputs are those that another transform writes. Only [Host.Watermark] moves their time.
	UpstreamInputs []string
	// OutOfOrder stands for the spec's time.out_of_order_seconds.
	OutOfOrder time.Duration

	fake       *host.Fake
	inputs     map[string]*input
	nextOffset int64
}

// NewHost puts an empty host in place. There is one at a time, so such tests cannot be parallel.
func NewHost() *Host {
	fake := host.Reset()
	return &Host{Config: fake.Config, State: fake.State, Tables: fake.Tables, fake: fake, inputs: map[string]*input{}}
}

// SetNow sets what a clock reads.
func (h *Host) SetNow(clock ichido.Clock, now time.Time) { h.fake.Now[uint32(clock)] = now.UnixMilli() }

// Timer says when a timer is due, if it is set.
func (h *Host) Timer(clock ichido.Clock, key string) (at time.Time, set bool) {
	millis, set := h.fake.Timers[clock][key]
	return time.UnixMilli(millis), set
}

// WatermarkHold returns the greatest value given to [ichido.Scheduler.HoldWatermark].
func (h *Host) WatermarkHold() time.Duration {
	return time.Duration(h.fake.HoldMillis) * time.Millisecond
}

// Logs returns the messages logged so far.
func (h *Host) Logs() []string { return h.fake.Logs }
