//go:build !wasip1

package ichidotest

import (
	"bytes"
	"cmp"
	"errors"
	"maps"
	"slices"
	"time"

	"ichido"
	"ichido/internal/timercall"
)

// Send runs a record through OnRecord, at the next offset, and then the timers that have become due.
// An empty topic stands for "input".
func (h *Host) Send(record ichido.Record) ([]ichido.Output, error) {
	if h.OnRecord == nil {
		return nil, errors.New("set the host's OnRecord")
	}
	record.Topic, record.Offset = cmp.Or(record.Topic, "input"), h.nextOffset
	h.nextOffset++
	input := h.input(record.Topic)
	outputs, err := h.attempt(func() ([]ichido.Output, error) { return h.OnRecord(record) })
	if err != nil {
		return nil, err
	}
	input.idle = false
	if !record.Timestamp.IsZero() && !slices.Contains(h.UpstreamInputs, record.Topic) {
		input.waiting = append(input.waiting, record.Timestamp.UnixMilli())
	}
	fired, err := h.fireDueTimers()
	return append(outputs, fired...), err
}

// Advance moves a clock forward, and runs the timers that have become due.
func (h *Host) Advance(clock ichido.Clock, to time.Time) ([]ichido.Output, error) {
	h.move(clock, to.UnixMilli())
	return h.fireDueTimers()
}

// Idle stops an input from holding the others back until its next record, and runs timers.
func (h *Host) Idle(topic string) ([]ichido.Output, error) {
	h.input(topic).idle = true
	return h.fireDueTimers()
}

// Watermark moves the time of one of UpstreamInputs forward, and runs timers.
func (h *Host) Watermark(topic string, to time.Time) ([]ichido.Output, error) {
	input := h.input(topic)
	input.reached = max(input.reached, to.UnixMilli())
	return h.fireDueTimers()
}

func (h *Host) move(clock ichido.Clock, to int64) {
	if now, known := h.fake.Now[uint32(clock)]; to != never && (!known || to > now) {
		h.fake.Now[uint32(clock)] = to
	}
}

func (h *Host) attempt(call func() ([]ichido.Output, error)) ([]ichido.Output, error) {
	state := maps.Clone(h.State)
	timers := [2]map[string]int64{maps.Clone(h.fake.Timers[0]), maps.Clone(h.fake.Timers[1])}
	outputs, err := call()
	if err == nil {
		return outputs, nil
	}
	clear(h.State)
	maps.Copy(h.State, state)
	h.fake.Timers = timers
	return nil, err
}

func (h *Host) fireDueTimers() (outputs []ichido.Output, err error) {
	h.move(ichido.EventTime, h.eventTime())
	for due := h.dueTimers(); len(due) > 0; due = h.dueTimers() {
		if h.OnTimer == nil {
			return nil, errors.New("a timer is due; set the host's OnTimer")
		}
		timer := slices.MinFunc(due, func(a, b ichido.Timer) int {
			return cmp.Or(a.At.Compare(b.At), cmp.Compare(a.Clock, b.Clock), bytes.Compare(a.Key, b.Key))
		})
		delete(h.fake.Timers[timer.Clock], string(timer.Key))
		var fired []ichido.Output
		stamp := timercall.Run(func() {
			fired, err = h.attempt(func() ([]ichido.Output, error) { return h.OnTimer(timer) })
		})
		if err != nil {
			return nil, err
		}
		for _, output := range fired {
			output.Timestamp = timercall.Or(output.Timestamp, stamp)
			outputs = append(outputs, output)
		}
	}
	return outputs, nil
}

func (h *Host) dueTimers() (due []ichido.Timer) {
	for clock, now := range h.fake.Now {
		for key, at := range h.fake.Timers[clock] {
			if at <= now {
				due = append(due, ichido.Timer{Clock: ichido.Clock(clock), Key: []byte(key), At: time.UnixMilli(at)})
			}
		}
	}
	return due
}
