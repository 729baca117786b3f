package window

import (
	"bytes"
	"encoding/json"
	"math"
	"time"

	"ichido"
	"ichido/internal/helper"
)

// Session is windows that last from a key's first record until it has been silent for a gap.
type Session[T any] struct {
	keys       helper.Keys
	gap, grace int64
	merge      func(*T, T)
}

// Sessions makes windows that records less than gap apart share. When a record falls between two
// sessions, merge adds the later's value to the earlier's.
func Sessions[T any](name string, gap time.Duration, merge func(earlier *T, later T)) Session[T] {
	return Session[T]{keys: helper.NewKeys(name), gap: helper.Duration("the gap", gap, time.Millisecond), merge: merge}
}

// WithGrace keeps each session open this long after its end, for records that come out of order.
func (s Session[T]) WithGrace(grace time.Duration) Session[T] {
	s.grace = helper.Duration("the grace", grace, 0)
	return s
}

// Update changes the value, which starts as the zero T, of the key's session that holds timestamp.
// More than the grace behind event time, where that session may have closed, it returns
// [ichido.ErrLate].
func (s Session[T]) Update(key []byte, timestamp time.Time, change func(*T)) error {
	millis, err := helper.InTime(timestamp, s.grace)
	if err != nil {
		return err
	}
	// Each session is stored under its end, with its start and its value.
	sessions := s.keys.Timeline('s', key)
	start, end := millis, millis+s.gap
	var values [2]T
	var touched [][]byte
	// Sessions do not overlap and last a gap or more, so a record touches at most two.
	for i, entry := range sessions.Scan(millis+1, math.MaxInt64, 2) {
		itsStart := helper.ReadSortable(entry.Value)
		if itsStart >= millis+s.gap {
			break
		}
		if err := json.Unmarshal(entry.Value[helper.SortableLength:], &values[i]); err != nil {
			return err
		}
		start, end = min(start, itsStart), max(end, helper.ReadSortable(entry.Key[len(sessions):]))
		touched = append(touched, entry.Key)
	}
	if len(touched) == 2 {
		s.merge(&values[0], values[1])
	}
	change(&values[0])
	encoded, err := json.Marshal(&values[0])
	if err != nil {
		return err
	}

	stateKey := sessions.At(end)
	ichido.State.Put(stateKey, append(helper.Sortable(start), encoded...))
	helper.EmitAt(stateKey, end+s.grace, end-1)
	for _, old := range touched {
		if !bytes.Equal(old, stateKey) {
			helper.Remove(old)
		}
	}
	return nil
}

// Close is like [Fixed.Close]. A session ends a gap after its last record.
func (s Session[T]) Close(timer ichido.Timer) (*Window[T], error) {
	stored := s.keys.Take(timer)
	if stored == nil {
		return nil, nil
	}
	_, key, end := s.keys.Parse(timer.Key)
	return closed[T](timer, key, helper.ReadSortable(stored), end, stored[helper.SortableLength:])
}
