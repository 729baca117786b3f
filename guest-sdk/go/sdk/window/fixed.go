package window

import (
	"time"

	"ichido"
	"ichido/internal/helper"
)

// Fixed is windows of one size, each holding a T for each key.
type Fixed[T any] struct{ windows[T] }

// Tumbling makes windows that lie end to end from the Unix epoch.
func Tumbling[T any](name string, size time.Duration) Fixed[T] { return Hopping[T](name, size, size) }

// Hopping makes windows that overlap: one starts at every hop from the Unix epoch.
func Hopping[T any](name string, size, hop time.Duration) Fixed[T] {
	f := Fixed[T]{newWindows[T](helper.FixedWindows, name)}
	f.shape.First = helper.Duration("the size", size, max(hop, time.Millisecond))
	f.shape.Second = helper.Duration("the hop", hop, time.Millisecond)
	return f
}

// WithGrace keeps each window open this long after its end, for records that come out of order.
func (f Fixed[T]) WithGrace(grace time.Duration) Fixed[T] {
	f.shape.Grace = helper.Duration("the grace", grace, 0)
	return f
}

// WithCorrections keeps each window this long after it has closed. A record that comes meanwhile
// closes it again, with the earlier value as [Window.Replaces].
func (f Fixed[T]) WithCorrections(keep time.Duration) Fixed[T] {
	f.shape.Corrections = helper.Duration("the time for corrections", keep, 0)
	return f
}

// Partial lets Update take a key that belongs to another task. Each task then closes a window with
// its own part of that key's records, and a later transform must add the parts up.
func (f Fixed[T]) Partial() Fixed[T] {
	f.shape.Flags |= helper.Partial
	return f
}

// WithTopics names the outputs to which closed windows go. The readers of the other outputs then do
// not wait for them.
func (f Fixed[T]) WithTopics(topics ...string) Fixed[T] {
	f.shape.SetTopics(topics)
	return f
}

// Update changes the key's value, which starts as the zero T, in every window that holds timestamp.
// If one of them has closed for good, it changes none and returns [ichido.ErrLate].
func (f Fixed[T]) Update(key []byte, timestamp time.Time, change func(*T)) error {
	return f.update(key, timestamp, nil, change)
}

// Close is to be called for every timer. If the timer closes one of these windows, it returns that
// window, and the timer's outputs get its last millisecond as their timestamp. Otherwise it returns nil.
func (f Fixed[T]) Close(timer ichido.Timer) (*Window[T], error) { return f.close(timer) }
