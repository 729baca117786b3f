// Package join joins two streams by a key and by time, or two tables. The results of streams do not
// depend on the order of arrival.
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
	"ichido"
	"ichido/internal/helper"
	"ichido/internal/timercall"
	"ichido/internal/wire"
)

// Side says which of a join's inputs a record is from.
type Side byte

// The two sides.
const (
	LeftSide  = Side(helper.AddLeft)
	RightSide = Side(helper.AddRight)
)

// Combine gives the outputs for a left record and its partner, which is nil if it has none.
type Combine func(left ichido.Record, right *ichido.Record) ([]ichido.Output, error)

// CombineOuter is like [Combine], but either record may be nil. They never both are.
type CombineOuter func(left, right *ichido.Record) ([]ichido.Output, error)

// Join is made by [Inner], [Left], [Outer], [AsOf], [InnerTables] or [LeftTables].
type Join struct {
	shape      helper.Shape
	combine    CombineOuter
	foreignKey ForeignKey
}

func (combine Combine) withLeft(left, right *ichido.Record) ([]ichido.Output, error) {
	return combine(*left, right)
}

// Partial lets Add take a key that belongs to another task. A record then meets only the partners
// that came to its own task.
func (j Join) Partial() Join {
	j.shape.Flags |= helper.Partial
	return j
}

// WithTopics names the outputs to which the results of [Join.Fire] go, such as the records that found
// no partner. The readers of the other outputs then do not wait for them.
func (j Join) WithTopics(topics ...string) Join {
	j.shape.SetTopics(topics)
	return j
}

// Add takes in a record of either side, and returns the outputs to emit. In a join of streams, one
// older than event time gets [ichido.ErrLate].
func (j Join) Add(side Side, key []byte, record ichido.Record) (outputs []ichido.Output, err error) {
	if side != LeftSide && side != RightSide {
		panic("the side must be LeftSide or RightSide")
	}
	request := helper.Request{Op: helper.Op(side), Key: key, Value: helper.EncodeRecord(record)}
	if j.foreignKey != nil && side == LeftSide && record.Value != nil {
		if request.Extra, err = j.foreignKey(record); err != nil {
			return nil, err
		}
	}
	reply, err := j.shape.Call(request)
	if err != nil {
		return nil, err
	}
	return j.outputsOf(reply.Items)
}

// Fire is to be called for every timer. If the timer is this join's, it returns the outputs that are
// due and removes what is no longer needed.
func (j Join) Fire(timer ichido.Timer) ([]ichido.Output, error) {
	reply, err := j.shape.Fire(timer)
	if err != nil {
		return nil, err
	}
	return j.outputsOf(reply.Items)
}

func (j Join) outputsOf(pairs []wire.Item) (outputs []ichido.Output, err error) {
	for _, pair := range pairs {
		var combined []ichido.Output
		left, right := helper.DecodeRecord(pair.First), helper.DecodeRecord(pair.Second)
		if left == nil && j.isOfTables() {
			combined = []ichido.Output{{Key: pair.Key}}
		} else if combined, err = j.combine(left, right); err != nil {
			return nil, err
		}
		for _, output := range combined {
			output.Timestamp = timercall.Or(output.Timestamp, wire.Time(pair.Timestamp))
			outputs = append(outputs, output)
		}
	}
	return outputs, nil
}
