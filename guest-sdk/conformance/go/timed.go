package main

// The actions that use the helpers for time.

import (
	"bytes"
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
	days    = window.Calendar[int64]("days", window.Day, "America/New_York")
	windows = map[string]interface {
		Update([]byte, time.Time, func(*int64)) error
		Close(ichido.Timer) (*window.Window[int64], error)
	}{
		"tumbling":         window.Tumbling[int64]("tumbling", span).WithGrace(grace),
		"hopping":          window.Hopping[int64]("hopping", span, 40*time.Millisecond),
		"sessions":         window.Sessions("sessions", span, add),
		"patient-sessions": window.Sessions("patient", span, add).WithGrace(grace),
		"correcting":       window.Tumbling[int64]("correcting", span).WithCorrections(span),
		"days":             days,
		"foreign-group":    window.Tumbling[int64]("foreign-group", span),
		"partial-group":    window.Tumbling[int64]("partial-group", span).Partial(),
	}
	joins = map[string]join.Join{
		"inner":   join.Inner("inner", span, pair),
		"left":    join.Left("left", span, pair),
		"as-of":   join.AsOf("as-of", span, pair),
		"outer":   join.Outer("outer", span, pairEither).WithBefore(0),
		"tables":  join.InnerTables("tables", pair),
		"foreign": join.LeftTables("foreign", pair).ByForeignKey(afterArrow),
	}
	inOrder = order.New("order")
	seen    = dedup.New("seen", span)
	sums    = expiring.New[int64]("sums", span)
)

func add(total *int64, amount int64) { *total += amount }

func pair(left ichido.Record, right *ichido.Record) ([]ichido.Output, error) {
	return pairEither(&left, right)
}

func pairEither(left, right *ichido.Record) ([]ichido.Output, error) {
	value := fmt.Appendf(nil, "%s+%s", describe(left), describe(right))
	return []ichido.Output{cmp.Or(left, right).WithValue(value)}, nil
}

func describe(side *ichido.Record) string {
	if side == nil {
		return "none"
	}
	return cmp.Or(string(side.Value), "null")
}

func afterArrow(left ichido.Record) ([]byte, error) {
	_, key, _ := bytes.Cut(left.Value, []byte(">"))
	return key, nil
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
	sum := func(total *int64) { *total += number(record.Value) }
	switch {
	case action == "days" && record.Topic == "right":
		err = days.UpdateIn("Asia/Tokyo", key, at, sum)
	case action == "foreign-group" || action == "partial-group":
		err = windows[action].Update([]byte("all"), at, sum)
	case windows[action] != nil:
		err = windows[action].Update(key, at, sum)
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
			if closed.Replaces != nil {
				value = fmt.Append(value, " was ", *closed.Replaces)
			}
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
