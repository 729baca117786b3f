// Package expiring has state that is removed some event time after it was last written.
//
// Like all state, it sees records in the order that they come. If that order can change your result,
// put package order before it.
package expiring

import (
	"encoding/json"
	"time"

	"ichido"
	"ichido/internal/helper"
)

// Expiring holds a T for each key, as JSON.
type Expiring[T any] struct {
	keys helper.Keys
	keep int64
}

// New makes values that last for keep, under the state and timer keys name/KEY.
func New[T any](name string, keep time.Duration) Expiring[T] {
	return Expiring[T]{helper.NewKeys(name), helper.Duration("keep", keep, 0)}
}

// Get returns the key's value, unless it has expired by timestamp.
func (e Expiring[T]) Get(key []byte, timestamp time.Time) (value T, found bool, err error) {
	millis, err := helper.Millis(timestamp)
	stored := ichido.State.Get(e.keys.Of(key))
	if err != nil || stored == nil || millis >= helper.ReadSortable(stored) {
		return value, false, err
	}
	err = json.Unmarshal(stored[helper.SortableLength:], &value)
	return value, err == nil, err
}

// Put stores value until keep after timestamp, or for as long as the key had left if that is longer.
// If event time is past the first of these, it returns [ichido.ErrLate].
func (e Expiring[T]) Put(key []byte, timestamp time.Time, value T) error {
	millis, err := helper.InTime(timestamp, e.keep)
	if err != nil {
		return err
	}
	encoded, err := json.Marshal(&value)
	if err != nil {
		return err
	}
	stateKey, expiry := e.keys.Of(key), millis+e.keep
	if stored := ichido.State.Get(stateKey); stored != nil {
		expiry = max(expiry, helper.ReadSortable(stored))
	}
	ichido.State.Put(stateKey, append(helper.Sortable(expiry), encoded...))
	// At the expiry itself, package order releases the last records that may still read it.
	helper.WakeAt(stateKey, expiry+1)
	return nil
}

// Delete removes the key now.
func (e Expiring[T]) Delete(key []byte) { helper.Remove(e.keys.Of(key)) }

// Expire is to be called for every timer. For one of these values', it removes that and returns true.
func (e Expiring[T]) Expire(timer ichido.Timer) bool { return e.keys.Expire(timer) }
