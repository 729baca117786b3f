// Package timercall lets a helper stamp the outputs of the timer that it handles.
package timercall

import "time"

var stamp time.Time

// Run runs the author's timer handler. It returns the timestamp for the outputs that have none, which
// is zero unless a helper has asked for one.
func Run(handler func()) time.Time {
	stamp = time.Time{}
	handler()
	return stamp
}

// Stamp sets the timestamp that Run returns.
func Stamp(timestamp time.Time) { stamp = timestamp }

// Or returns an output's own timestamp if it has one, and otherwise the stamp.
func Or(own, stamp time.Time) time.Time {
	if own.IsZero() {
		return stamp
	}
	return own
}
