package join

import (
	"time"

	"ichido/internal/helper"
)

// Inner combines each left and right record that are at most within apart, as soon as both have come.
// The outputs get the later of their timestamps.
func Inner(name string, within time.Duration, combine Combine) Join {
	return newBounded(helper.InnerJoin, name, within, combine.withLeft)
}

// Left is like [Inner], but a left record that finds no partner is combined with nil once its time is
// up. Those outputs get its timestamp.
func Left(name string, within time.Duration, combine Combine) Join {
	return newBounded(helper.LeftJoin, name, within, combine.withLeft)
}

// Outer is like [Left], but does the same for a right record that finds no partner.
func Outer(name string, within time.Duration, combine CombineOuter) Join {
	return newBounded(helper.OuterJoin, name, within, combine)
}

// AsOf combines each left record, once event time has passed it, with the latest right record that is
// not after it. That is nil if it is a tombstone or more than within older. Of right records with one
// timestamp, the last to come counts. The outputs get the left's timestamp.
func AsOf(name string, within time.Duration, combine Combine) Join {
	shape := helper.NewShape(helper.AsOfJoin, name)
	shape.First = helper.Duration("within", within, 0)
	return Join{shape: shape, combine: combine.withLeft}
}

func newBounded(kind helper.Kind, name string, within time.Duration, combine CombineOuter) Join {
	shape := helper.NewShape(kind, name)
	shape.First = helper.Duration("within", within, 0)
	shape.Second = shape.First
	return Join{shape: shape, combine: combine}
}

// WithBefore sets how long before a left record its partner may be, in place of within. This finds
// the settlements that come up to three days after their payment:
//
//	join.Left("settled", 72*time.Hour, combine).WithBefore(0)
//
// It panics unless the join is from [Inner], [Left] or [Outer].
func (j Join) WithBefore(before time.Duration) Join {
	j.shape.First = j.bound("before", before)
	return j
}

// WithAfter is like [Join.WithBefore], for how long after a left record its partner may be.
func (j Join) WithAfter(after time.Duration) Join {
	j.shape.Second = j.bound("after", after)
	return j
}

func (j Join) bound(what string, duration time.Duration) int64 {
	if j.shape.Kind == helper.AsOfJoin || j.isOfTables() {
		panic("only an inner, left or outer join of streams has a bound " + what)
	}
	return helper.Duration(what, duration, 0)
}
