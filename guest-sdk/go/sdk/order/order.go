// Package order puts records in order of time, for code whose result depends on their order.
package order

import (
	"ichido"
	"ichido/internal/helper"
	"ichido/internal/timercall"
)

// InOrder holds each record until event time has passed it.
type InOrder struct{ keys helper.Keys }

// New keeps records under state and timer keys that start with name and a slash.
func New(name string) InOrder { return InOrder{helper.NewKeys(name)} }

// Hold keeps a record for [InOrder.Release]. One older than event time gets [ichido.ErrLate].
func (o InOrder) Hold(record ichido.Record) error {
	millis, err := helper.InTime(record.Timestamp, 0)
	if err != nil {
		return err
	}
	key := helper.HeldKey(o.keys.Of(helper.Sortable(millis)), record)
	ichido.State.Put(key, helper.Hold(record))
	helper.EmitAt(key, millis+1, millis)
	return nil
}

// Release is to be called for every timer. If it is a held record's turn, it takes that record out of
// state and returns it, and the timer's outputs get the record's timestamp.
func (o InOrder) Release(timer ichido.Timer) (record ichido.Record, ok bool) {
	stored := o.keys.Take(timer)
	if stored == nil {
		return record, false
	}
	timercall.Resume(timer.At, timer.At.UnixMilli()-1)
	return helper.Held(stored).Record(), true
}
