package main

// The actions that use the helpers for time.

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"ichido"
	"ichido/dedup"
	"ichido/expiring"
	"ichido/join"
	"ichido/order"
	"ichido/window"
)

const span, grace = 100 * time.Millisecond, 20 * time.Millisecond

var (
	windows = map[string]interface {
		Update([]byte, time.Time, func(*int64)) error
		Close(ichido.Timer) (*window.Window[int64], error)
	}{
		"tumbling":         window.Tumbling[int64]("tumbling", span).WithGrace(grace),
		"hopping":          window.Hopping[int64]("hopping", span, 40*time.Millisecond),
		"sessions":         window.Sessions("sessions", span, add),
		"patient-sessions": window.Sessions("patient", span, add).WithGrace(grace),
	}
	joins = map[string]join.Join{
		"inner": join.Inner("inner", span, pair),
		"left":  join.Left("left", span, pair),
		"as-of": join.AsOf("as-of", span, pair),
	}
	inOrder = order.New("order")
	seen    = dedup.New("seen", span)
	sums    = expiring.New[int64]("sums", span)
)

func add(total *int64, amount int64) { *total += amount }

func pair(left ichido.Record, right *ichido.Record) ([]ichido.Output, error) {
	partner := "none"
	if right != nil {
		partner = cmp.Or(string(right.Value), "null")
	}
	return []ichido.Output{left.WithValue(fmt.Appendf(nil, "%s+%s", left.Value, partner))}, nil
}

func act(action string, record ichido.Record) (outputs []ichido.Output, err error) {
	if action, ok := strings.CutPrefix(action, "twice:"); ok {
		outputs, err = act(action, record)
		record.Partition++
		more, twinErr := act(action, record)
		return append(outputs, more...), errors.Join(err, twinErr)
	}
	key, at := record.Key, record.Timestamp
	chosenJoin, isJoin := joins[action]
	switch {
	case windows[action] != nil:
		err = windows[action].Update(key, at, func(total *int64) { *total += number(record.Value) })
	case isJoin && record.Topic == "left":
		outputs, err = chosenJoin.Add(join.LeftSide, key, record)
	case isJoin:
		outputs, err = chosenJoin.Add(join.RightSide, key, record)
	case strings.HasPrefix(action, "ordered"):
		err = inOrder.Hold(record)
	case action == "dedup":
		var isNew bool
		if isNew, err = seen.Insert(key, at); isNew {
			outputs = append(outputs, record.WithValue(record.Value))
		}
	case action == "expiring":
		total, _, readErr := sums.Get(key, at)
		total += number(record.Value)
		err = errors.Join(readErr, sums.Put(key, at, total))
		outputs = append(outputs, record.WithValue(fmt.Append(nil, total)))
	case action == "forget":
		sums.Delete(key)
	default:
		err = errors.New("unknown action")
	}
	if errors.Is(err, ichido.ErrLate) {
		return []ichido.Output{record.WithValue([]byte("late"))}, nil
	}
	return outputs, err
}

func fire(timer ichido.Timer) ([]ichido.Output, error) {
	seen.Expire(timer)
	sums.Expire(timer)
	for _, kind := range windows {
		if closed, err := kind.Close(timer); err != nil {
			return nil, err
		} else if closed != nil {
			value := fmt.Appendf(nil, "%d..%d %d", closed.Start.UnixMilli(), closed.End.UnixMilli(), closed.Value)
			return []ichido.Output{{Key: closed.Key, Value: value}}, nil
		}
	}
	for _, kind := range joins {
		if outputs, err := kind.Fire(timer); outputs != nil || err != nil {
			return outputs, err
		}
	}
	record, ok := inOrder.Release(timer)
	if !ok {
		return nil, nil
	}
	if _, action, ok := strings.Cut(string(record.Header("do")), "-"); ok {
		return act(action, record)
	}
	return []ichido.Output{record.WithValue(record.Value)}, nil
}
