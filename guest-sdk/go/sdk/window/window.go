// Package window has tumbling, hopping, session and calendar windows on event time. Each window of
// each key closes exactly once, unless you ask for corrections.
//
// Values are kept as JSON. An update fails if its value would not come back as it is: one with data
// in an unexported field, an int inside an any, or a string that is not UTF-8.
//
// Only records with equal keys meet, so to group by a field, deploy with key_by on it. An update of a
// key that belongs to another task fails, unless the windows are partial.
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
	"ichido/internal/exact"
	"ichido/internal/helper"
	"ichido/internal/wire"
)

// Window is a window that has closed.
type Window[T any] struct {
	Key []byte
	// End is the first millisecond after it.
	Start, End time.Time
	Value      T
	// Replaces is nil, except in a correction. There it is the value with which the window last closed.
	Replaces *T
}

// windows is what all kinds of window share.
type windows[T any] struct {
	shape helper.Shape
	codec exact.Codec[T]
	// merge is only for sessions.
	merge func(earlier *T, later T)
}

func newWindows[T any](kind helper.Kind, name string) windows[T] {
	return windows[T]{shape: helper.NewShape(kind, name), codec: exact.NewCodec[T]()}
}

func (w *windows[T]) update(key []byte, timestamp time.Time, zone []byte, change func(*T)) error {
	open, err := w.shape.Call(helper.Request{Op: helper.OpenWindows, Key: key, Time: wire.Millis(timestamp), Extra: zone})
	if err != nil {
		return err
	}
	// Every value is encoded before any is stored, so that a bad one changes no window.
	for i, item := range open.Items {
		if open.Items[i].First, err = w.changed(item, change); err != nil {
			return err
		}
	}
	for _, item := range open.Items {
		store := helper.Request{Op: helper.StoreWindow, Key: key, Time: item.Start, End: item.End, Value: item.First}
		if _, err := w.shape.Call(store); err != nil {
			return err
		}
	}
	return nil
}

// changed returns the new value of an open window.
func (w *windows[T]) changed(open wire.Item, change func(*T)) ([]byte, error) {
	var value T
	if open.First != nil {
		if err := json.Unmarshal(open.First, &value); err != nil {
			return nil, err
		}
	}
	if open.Second != nil {
		var later T
		if err := json.Unmarshal(open.Second, &later); err != nil {
			return nil, err
		}
		w.merge(&value, later)
	}
	change(&value)
	return w.codec.Encode(&value)
}

func (w *windows[T]) close(timer ichido.Timer) (*Window[T], error) {
	reply, err := w.shape.Fire(timer)
	if len(reply.Items) == 0 {
		return nil, err
	}
	item := reply.Items[0]
	closed := &Window[T]{Key: item.Key, Start: time.UnixMilli(item.Start), End: time.UnixMilli(item.End)}
	if err := json.Unmarshal(item.First, &closed.Value); err != nil {
		return nil, err
	}
	if item.Second != nil {
		closed.Replaces = new(T)
		if err := json.Unmarshal(item.Second, closed.Replaces); err != nil {
			return nil, err
		}
	}
	return closed, nil
}
