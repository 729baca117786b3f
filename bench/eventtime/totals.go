package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

const grace = 30 * time.Second

// windowResult is an output of either pipeline.
type windowResult struct {
	Group                    string
	Start, End, Count, Total int64
}

type windowKey struct {
	group string
	start int64
}

type windowSums struct{ count, total int64 }

// errata is how a pipeline's windows of one size differ from a batch computation.
type errata struct{ windows, wrong, records, dropped int64 }

func (e errata) String() string { return fmt.Sprintf("%d of %d", e.wrong, e.windows) }

// judgedUntil leaves out the last windows, which no later order closes.
func (h history) judgedUntil(size time.Duration) time.Time {
	return timeOf(int(h)).Add(-3 * time.Minute).Truncate(size)
}

func (h history) batchTotals(size time.Duration) map[windowKey]windowSums {
	closed := h.judgedUntil(size)
	var names [merchants]string
	for i := range names {
		names[i] = merchantOf(i)
	}
	totals := map[windowKey]windowSums{}
	for order := 0; timeOf(order).Before(closed); order++ {
		key := windowKey{names[customerOf(order)%merchants], timeOf(order).Truncate(size).UnixMilli()}
		totals[key] = windowSums{totals[key].count + 1, totals[key].total + int64(amountOf(order))}
	}
	return totals
}

// judge counts a window as wrong if it is missing or differs. With updates, its last result counts;
// without, a second one makes it wrong.
func (r *rig) judge(h history, topic string, size time.Duration, updates bool) (e errata, err error) {
	got := map[windowKey]windowSums{}
	var garbled error
	err = r.kafka.EachCommitted(topic, func(record *kgo.Record) {
		var result windowResult
		if err := json.Unmarshal(record.Value, &result); err != nil {
			garbled = err
		}
		key := windowKey{result.Group, result.Start}
		if updates {
			delete(got, key)
		}
		got[key] = windowSums{got[key].count + result.Count, got[key].total + result.Total}
	})
	for key, want := range h.batchTotals(size) {
		e.windows, e.records = e.windows+1, e.records+want.count
		if got[key] != want {
			e.wrong, e.dropped = e.wrong+1, e.dropped+want.count-got[key].count
		}
	}
	return e, errors.Join(err, garbled)
}
