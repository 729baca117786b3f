// Package join joins two inputs by a key and by time. The results do not depend on the order of
// arrival.
//
// Only records with equal keys meet, so to join by a field, deploy with key_by on it. State and timer
// keys start with the name and a slash. The constructors panic if the name has one of its own.
//
//	var paid = join.Left("paid", 10*time.Minute, func(order ichido.Record, payment *ichido.Record) ([]ichido.Output, error) {
//		return []ichido.Output{order.WithValue(fmt.Append(nil, payment != nil))}, nil
//	})
//
//	func init() {
//		ichido.OnRecord(func(record ichido.Record) ([]ichido.Output, error) {
//			if record.Topic == "orders" {
//				return paid.Add(join.LeftSide, record.Key, record)
//			}
//			return paid.Add(join.RightSide, record.Key, record)
//		})
//		ichido.OnTimer(paid.Fire)
//	}
package join

import (
	"math"
	"time"

	"ichido"
	"ichido/internal/helper"
	"ichido/internal/timercall"
)

// Side says which of a join's inputs a record is from.
type Side byte

// The two sides. Their values tag their entries in state.
const (
	LeftSide  Side = 'l'
	RightSide Side = 'r'
)

// The right side of an as-of join. Its times are inverted, so that a scan goes back in time.
const versionTag = 'v'

// Combine gives the outputs for a left record and its partner, which is nil if it has none.
type Combine func(left ichido.Record, right *ichido.Record) ([]ichido.Output, error)

type kind uint8

const (
	innerJoin kind = iota
	leftJoin
	asOfJoin
)

// Join is made by [Inner], [Left] or [AsOf].
type Join struct {
	kind    kind
	keys    helper.Keys
	within  int64
	combine Combine
}

// Inner combines each left and right record that are at most within apart, as soon as both have come.
// The outputs get the later of their timestamps.
func Inner(name string, within time.Duration, combine Combine) Join {
	return newJoin(innerJoin, name, within, combine)
}

// Left is like [Inner], but a left record that finds no partner is combined with nil once its time is
// up. Those outputs get its timestamp.
func Left(name string, within time.Duration, combine Combine) Join {
	return newJoin(leftJoin, name, within, combine)
}

// AsOf combines each left record, once event time has passed it, with the latest right record that is
// not after it. That is nil if it is a tombstone or more than within older. Of right records with one
// timestamp, the last to come counts. The outputs get the left's timestamp.
func AsOf(name string, within time.Duration, combine Combine) Join {
	return newJoin(asOfJoin, name, within, combine)
}

func newJoin(kind kind, name string, within time.Duration, combine Combine) Join {
	return Join{kind, helper.NewKeys(name), helper.Duration("within", within, 0), combine}
}

// Add takes in a record of either side, and returns the outputs to emit. One older than event time
// gets [ichido.ErrLate].
func (j Join) Add(side Side, key []byte, record ichido.Record) (outputs []ichido.Output, err error) {
	millis, err := helper.InTime(record.Timestamp, 0)
	if err != nil {
		return nil, err
	}
	// Records of this very time may come until event time is past it.
	held, due := helper.Hold(record), millis+1
	stateKey := helper.HeldKey(j.keys.Timeline(byte(side), key).At(millis), record)
	if j.kind != asOfJoin {
		due += j.within
		if outputs, err = j.pair(side, key, record, held); err != nil {
			return nil, err
		}
	} else if side == RightSide {
		stateKey = j.keys.Timeline(versionTag, key).At(^millis)
	}
	ichido.State.Put(stateKey, held)
	if side == LeftSide && j.kind != innerJoin {
		helper.EmitAt(stateKey, due, millis)
	} else {
		helper.WakeAt(stateKey, due)
	}
	return outputs, nil
}

// Fire is to be called for every timer. If the timer is this join's, it returns the outputs that are
// due and removes what is no longer needed.
func (j Join) Fire(timer ichido.Timer) ([]ichido.Output, error) {
	if !j.keys.Own(timer) {
		return nil, nil
	}
	tag, key, millis := j.keys.Parse(timer.Key)
	if tag == versionTag {
		j.ageVersion(timer, key, ^millis)
		return nil, nil
	}
	if Side(tag) == RightSide || j.kind == innerJoin {
		ichido.State.Delete(timer.Key)
		return nil, nil
	}
	left := helper.Held(j.keys.Take(timer))
	if left == nil || left.IsMarked() {
		return nil, nil
	}
	var right *ichido.Record
	if j.kind == asOfJoin {
		right = j.versionAt(key, millis)
	}
	timercall.Resume(timer.At, millis)
	return j.appendOutputs(nil, left.Record(), right, millis)
}

func (j Join) appendOutputs(outputs []ichido.Output, left ichido.Record, right *ichido.Record, stamp int64) ([]ichido.Output, error) {
	combined, err := j.combine(left, right)
	for _, output := range combined {
		output.Timestamp = timercall.Or(output.Timestamp, time.UnixMilli(stamp))
		outputs = append(outputs, output)
	}
	return outputs, err
}

// pair combines a record with its partners so far, and marks held if it has any.
func (j Join) pair(side Side, key []byte, record ichido.Record, held helper.Held) (outputs []ichido.Output, err error) {
	millis, otherSide := record.Timestamp.UnixMilli(), LeftSide
	if side == LeftSide {
		otherSide = RightSide
	}
	for _, entry := range j.keys.Timeline(byte(otherSide), key).Scan(millis-j.within, millis+j.within, math.MaxUint32) {
		held.Mark()
		other := helper.Held(entry.Value)
		if otherSide == LeftSide && j.kind == leftJoin && !other.IsMarked() {
			other.Mark()
			ichido.State.Put(entry.Key, other)
		}
		left, right := record, other.Record()
		later := max(millis, right.Timestamp.UnixMilli())
		if side == RightSide {
			left, right = right, left
		}
		if outputs, err = j.appendOutputs(outputs, left, &right, later); err != nil {
			return nil, err
		}
	}
	return outputs, nil
}

func (j Join) versionAt(key []byte, millis int64) *ichido.Record {
	for _, entry := range j.keys.Timeline(versionTag, key).Scan(^millis, ^(millis - j.within), 1) {
		if version := helper.Held(entry.Value).Record(); version.Value != nil {
			return &version
		}
	}
	return nil
}

// A version's timer fires when it replaces the one before, and again when it is too old.
func (j Join) ageVersion(timer ichido.Timer, key []byte, millis int64) {
	for _, older := range j.keys.Timeline(versionTag, key).Scan(^millis+1, math.MaxInt64, 1) {
		helper.Remove(older.Key)
	}
	// One millisecond after the last record that may use it is combined.
	tooOld := millis + j.within + 2
	stored := helper.Held(ichido.State.Get(timer.Key))
	if timer.At.UnixMilli() < tooOld && stored != nil && stored.Record().Value != nil {
		helper.WakeAt(timer.Key, tooOld)
	} else {
		ichido.State.Delete(timer.Key)
	}
}
