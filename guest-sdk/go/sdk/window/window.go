// Package window has tumbling, hopping and session windows on event time. Each window of each key
// closes exactly once.
//
// Values are kept as JSON. Only records with equal keys meet, so to group by a field, deploy with
// key_by on it.
//
// State and timer keys start with the name and a slash. The constructors panic if the name has a
// slash of its own, or a duration is too short.
//
//	var counts = window.Tumbling[int]("counts", time.Minute)
//
//	func transform(record ichido.Record) ([]ichido.Output, error) {
//		return nil, counts.Update(record.Key, record.Timestamp, func(count *int) { *count++ })
//	}
//
//	func onTimer(timer ichido.Timer) ([]ichido.Output, error) {
//		closed, err := counts.Close(timer)
//		if closed == nil {
//			return nil, err
//		}
//		return []ichido.Output{{Key: closed.Key, Value: fmt.Append(nil, closed.Value)}}, nil
//	}
package window

import (
	"encoding/json"
	"time"

	"ichido"
	"ichido/internal/timercall"
)

// Window is a window that has closed.
type Window[T any] struct {
	Key []byte
	// End is the first millisecond after it.
	Start, End time.Time
	Value      T
}

func closed[T any](timer ichido.Timer, key []byte, start, end int64, value []byte) (*Window[T], error) {
	window := &Window[T]{Key: key, Start: time.UnixMilli(start), End: time.UnixMilli(end)}
	if err := json.Unmarshal(value, &window.Value); err != nil {
		return nil, err
	}
	timercall.Resume(timer.At, end-1)
	return window, nil
}
