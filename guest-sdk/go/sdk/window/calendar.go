package window

import (
	"time"

	"ichido"
	"ichido/internal/helper"
)

// Unit is the length of a calendar window.
type Unit byte

// The units of [Calendar]. A week starts on Monday.
const (
	Day   = Unit(helper.Days)
	Week  = Unit(helper.Weeks)
	Month = Unit(helper.Months)
)

// Zoned is the days, weeks or months of a time zone, each holding a T for each key.
type Zoned[T any] struct{ windows[T] }

// Calendar makes windows that start at midnight in a zone such as "America/New_York". When the clocks
// change, a day is shorter or longer. The host knows the zones, so time/tzdata is not needed.
func Calendar[T any](name string, unit Unit, zone string) Zoned[T] {
	if unit != Day && unit != Week && unit != Month {
		panic("the unit must be Day, Week or Month")
	}
	z := Zoned[T]{newWindows[T](helper.Kind(unit), name)}
	z.shape.Zone = zone
	return z
}

// WithGrace is like [Fixed.WithGrace].
func (z Zoned[T]) WithGrace(grace time.Duration) Zoned[T] {
	z.shape.Grace = helper.Duration("the grace", grace, 0)
	return z
}

// WithCorrections is like [Fixed.WithCorrections].
func (z Zoned[T]) WithCorrections(keep time.Duration) Zoned[T] {
	z.shape.Corrections = helper.Duration("the time for corrections", keep, 0)
	return z
}

// Partial is like [Fixed.Partial].
func (z Zoned[T]) Partial() Zoned[T] {
	z.shape.Flags |= helper.Partial
	return z
}

// WithTopics is like [Fixed.WithTopics].
func (z Zoned[T]) WithTopics(topics ...string) Zoned[T] {
	z.shape.SetTopics(topics)
	return z
}

// Update is like [Fixed.Update].
func (z Zoned[T]) Update(key []byte, timestamp time.Time, change func(*T)) error {
	return z.update(key, timestamp, nil, change)
}

// UpdateIn is like Update, but goes by the record's own zone. An empty zone stands for the
// calendar's, and an unknown one is an error.
func (z Zoned[T]) UpdateIn(zone string, key []byte, timestamp time.Time, change func(*T)) error {
	return z.update(key, timestamp, []byte(zone), change)
}

// Close is like [Fixed.Close].
func (z Zoned[T]) Close(timer ichido.Timer) (*Window[T], error) { return z.close(timer) }
