// Package helper is what the helpers for time share. Its times are Unix milliseconds.
package helper

import (
	"errors"
	"time"

	"ichido"
	"ichido/internal/host"
	"ichido/internal/timercall"
)

// Farthest bounds timestamps, so that adding durations to one cannot overflow.
const Farthest = 1 << 62

// Millis checks a record's timestamp.
func Millis(timestamp time.Time) (int64, error) {
	if timestamp.IsZero() {
		return 0, errors.New("the record has no timestamp")
	}
	millis := timestamp.UnixMilli()
	if millis <= -Farthest || millis >= Farthest {
		return 0, errors.New("the record's timestamp is out of range")
	}
	return millis, nil
}

// Duration panics if a helper is given less than it can work with.
func Duration(what string, duration, least time.Duration) int64 {
	if duration < least {
		panic(what + " must be " + least.String() + " or more")
	}
	return duration.Milliseconds()
}

// Now is event time, or a time before all others. Event time may have leapt far past a timer, but
// the later timers have yet to fire. So one helper that is fed from another's timer goes by that
// timer's time.
func Now() int64 {
	if at := timercall.ResumedAt(); !at.IsZero() {
		return at.UnixMilli()
	}
	if now, known := ichido.Timers.Now(ichido.EventTime); known {
		return now.UnixMilli()
	}
	return -Farthest
}

// InTime is like Millis, but refuses a timestamp that event time is more than slack past.
func InTime(timestamp time.Time, slack int64) (int64, error) {
	millis, err := Millis(timestamp)
	if err == nil && Now() > millis+slack {
		err = ichido.ErrLate
	}
	return millis, err
}

// WakeAt sets an event-time timer.
func WakeAt(key []byte, at int64) { ichido.Timers.Set(ichido.EventTime, key, time.UnixMilli(at)) }

// EmitAt sets a timer whose outputs will be stamped with timestamp.
func EmitAt(key []byte, at, timestamp int64) {
	host.HoldWatermark(at - timestamp)
	WakeAt(key, at)
}

// Remove removes a key's entry and its timer.
func Remove(key []byte) {
	ichido.State.Delete(key)
	ichido.Timers.Cancel(ichido.EventTime, key)
}
