package blackbox

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// taking is one sale at a till, so many seconds into yesterday's hour.
type taking struct {
	till, city, kind string
	seconds, amount  int
}

func (t taking) record() *kgo.Record {
	return keyedAt(t.seconds, t.till, fmt.Sprintf(`{"city":%q,"kind":%q,"amount":%d}`, t.city, t.kind, t.amount))
}

func byTill(t taking) string { return t.till }
func byCity(t taking) string { return t.city }

const takingsPartitions = 3

// takings is a source, and all that has been written to it. Each partition has a till.
type takings struct {
	topic string
	all   []taking
	// seconds is the time of the newest.
	seconds int
}

func (w *world) newTakings(name string) *takings {
	w.t.Helper()
	return &takings{topic: w.topic(name+"-takings", takingsPartitions)}
}

// sellUntil has every till sell each ten seconds, in every city and of both kinds by turns.
func (w *world) sellUntil(sold *takings, seconds int) {
	w.t.Helper()
	cities, kinds := []string{"Kyoto", "Lagos", "Lima", "Oslo", "Pune"}, []string{"cash", "card"}
	var more []taking
	for sold.seconds < seconds {
		sold.seconds += 10
		for partition := range int32(takingsPartitions) {
			i := len(sold.all) + len(more)
			more = append(more, taking{keyOfTask(partition, takingsPartitions), cities[i%len(cities)], kinds[i%len(kinds)], sold.seconds, 1 + i*i%997})
		}
	}
	w.sell(sold, more...)
}

func (w *world) sell(sold *takings, more ...taking) {
	w.t.Helper()
	sold.all = append(sold.all, more...)
	w.produce(sold.topic, firstOf(len(more), func(i int) *kgo.Record { return more[i].record() })...)
}

func (sold *takings) ofKind(kind string) *takings {
	some := *sold
	some.all = slices.DeleteFunc(slices.Clone(sold.all), func(t taking) bool { return t.kind != kind })
	return &some
}

// totals has the windows that have closed, with the default five seconds of disorder.
func (sold *takings) totals(size time.Duration, group func(taking) string) windowTotals {
	all := windowTotals{}
	for _, t := range sold.all {
		all.add(group(t), time.UnixMilli(ms(t.seconds)), size, t.amount)
	}
	maps.DeleteFunc(all, func(window, _ windowTotal) bool { return window.End > ms(sold.seconds-5) })
	return all
}

func (all windowTotals) inOrderOfTime() []windowTotal {
	return slices.SortedFunc(maps.Values(all), func(a, b windowTotal) int { return cmp.Compare(a.Start, b.Start) })
}

// results is what window-totals and roll-up emit for these windows.
func (all windowTotals) results() (results []stampedValue) {
	for _, t := range all {
		value := fmt.Sprintf(`{"group":%q,"start":%d,"end":%d,"count":%d,"total":%d}`, t.Group, t.Start, t.End, t.Count, t.Total)
		results = append(results, stampedValue{value, t.End - 1})
	}
	return results
}

// runningResults is what running-totals emits when it reads these windows.
func (all windowTotals) runningResults() (results []stampedValue) {
	counts, totals := map[string]int64{}, map[string]int64{}
	for _, t := range all.inOrderOfTime() {
		counts[t.Group] += t.Count
		totals[t.Group] += t.Total
		value := fmt.Sprintf(`{"group":%q,"count":%d,"total":%d}`, t.Group, counts[t.Group], totals[t.Group])
		results = append(results, stampedValue{value, t.End - 1})
	}
	return results
}

// copies is what a stage emits that passes these takings on.
func (sold *takings) copies() (results []stampedValue) {
	for _, t := range sold.all {
		results = append(results, stampedValue{string(t.record().Value), ms(t.seconds)})
	}
	return results
}
