package window

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"time"

	"ichido"
	"ichido/internal/helper"
)

// Fixed is windows of one size, each holding a T for each key.
type Fixed[T any] struct {
	keys             helper.Keys
	size, hop, grace int64
}

// Tumbling makes windows that lie end to end from the Unix epoch.
func Tumbling[T any](name string, size time.Duration) Fixed[T] { return Hopping[T](name, size, size) }

// Hopping makes windows that overlap: one starts at every hop from the Unix epoch.
func Hopping[T any](name string, size, hop time.Duration) Fixed[T] {
	return Fixed[T]{
		keys: helper.NewKeys(name),
		size: helper.Duration("the size", size, max(hop, time.Millisecond)),
		hop:  helper.Duration("the hop", hop, time.Millisecond),
	}
}

// WithGrace keeps each window open this long after its end, for records that come out of order.
func (f Fixed[T]) WithGrace(grace time.Duration) Fixed[T] {
	f.grace = helper.Duration("the grace", grace, 0)
	return f
}

// Update changes the key's value, which starts as the zero T, in every window that holds timestamp.
// If one of them has closed, it changes none and returns [ichido.ErrLate].
func (f Fixed[T]) Update(key []byte, timestamp time.Time, change func(*T)) error {
	millis, err := helper.Millis(timestamp)
	if err != nil {
		return err
	}
	sizeAgo := millis - f.size
	first := sizeAgo - (sizeAgo%f.hop+f.hop)%f.hop + f.hop
	if helper.Now() >= first+f.size+f.grace {
		return ichido.ErrLate
	}
	for start := first; start <= millis && err == nil; start += f.hop {
		err = f.updateOne(key, start, change)
	}
	return err
}

func (f Fixed[T]) updateOne(key []byte, start int64, change func(*T)) error {
	end := start + f.size
	stateKey := f.keys.Of(fmt.Appendf(nil, "%d/%d/%s", start, end, key))
	var value T
	if stored := ichido.State.Get(stateKey); stored == nil {
		helper.EmitAt(stateKey, end+f.grace, end-1)
	} else if err := json.Unmarshal(stored, &value); err != nil {
		return err
	}
	change(&value)
	encoded, err := json.Marshal(&value)
	if err == nil {
		ichido.State.Put(stateKey, encoded)
	}
	return err
}

// Close is to be called for every timer. If the timer ends one of these windows, it takes that window
// out of state and returns it, and the timer's outputs get its last millisecond as their timestamp.
// Otherwise it returns nil.
func (f Fixed[T]) Close(timer ichido.Timer) (*Window[T], error) {
	stored := f.keys.Take(timer)
	if stored == nil {
		return nil, nil
	}
	parts := bytes.SplitN(timer.Key, []byte("/"), 4)
	start, startErr := strconv.ParseInt(string(parts[1]), 10, 64)
	end, endErr := strconv.ParseInt(string(parts[2]), 10, 64)
	if err := errors.Join(startErr, endErr); err != nil {
		return nil, err
	}
	return closed[T](timer, parts[3], start, end, stored)
}
