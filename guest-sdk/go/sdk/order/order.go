// Package order puts records in order of time, for code whose result depends on their order.
package order

import (
	"ichido"
	"ichido/internal/helper"
)

// InOrder holds each record until event time has passed it.
type InOrder struct{ shape helper.Shape }

// New keeps records under state and timer keys that start with name and a slash.
func New(name string) InOrder { return InOrder{helper.NewShape(helper.InOrder, name)} }

// WithTopics names the outputs to which the results of released records go. The readers of the other
// outputs then do not wait for them.
func (o InOrder) WithTopics(topics ...string) InOrder {
	o.shape.SetTopics(topics)
	return o
}

// Hold keeps a record for [InOrder.Release]. One older than event time gets [ichido.ErrLate].
func (o InOrder) Hold(record ichido.Record) error {
	_, err := o.shape.Call(helper.Request{Op: helper.Hold, Value: helper.EncodeRecord(record)})
	return err
}

// Release is to be called for every timer. If it is a held record's turn, it takes that record out of
// state and returns it, and the timer's outputs get the record's timestamp.
func (o InOrder) Release(timer ichido.Timer) (record ichido.Record, ok bool) {
	reply := helper.Must(o.shape.Fire(timer))
	if len(reply.Items) == 0 {
		return record, false
	}
	return *helper.DecodeRecord(reply.Items[0].First), true
}
