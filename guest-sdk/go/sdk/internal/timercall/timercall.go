// Package timercall lets a helper stamp the outputs of the timer that it handles.
package timercall

import "time"

var (
	running          bool
	stamp, resumedAt time.Time
)

// Run runs the author's timer handler. It returns the timestamp for the outputs that have none, which
// is zero unless a helper has asked for one.
func Run(handler func()) time.Time {
	running = true
	defer func() { running, stamp, resumedAt = false, time.Time{}, time.Time{} }()
	handler()
	return stamp
}

// Resume makes the rest of the call for a timer set at `at` stand for a result of this timestamp.
func Resume(at time.Time, timestamp int64) {
	if running {
		stamp, resumedAt = time.UnixMilli(timestamp), at
	}
}

// ResumedAt returns the time given to Resume in this call, or the zero time.
func ResumedAt() time.Time { return resumedAt }

// Or returns an output's own timestamp if it has one, and otherwise the stamp.
func Or(own, stamp time.Time) time.Time {
	if own.IsZero() {
		return stamp
	}
	return own
}
