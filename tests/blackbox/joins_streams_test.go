package blackbox

import (
	"cmp"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"ichido/tests/harness"
)

func TestJoinsEqualABatch(t *testing.T) {
	t.Parallel()
	sideBySide(t, map[string]func(*world, string){
		"three-days": onlyReadersOfOrphansWait,
		"outer":      outerJoinReportsBothOrphans,
		"tables":     joinOfTablesFollowsBothSides,
		"misfit":     foreignKeyNeedsOneTask,
	})
}

// joinSpec has two inputs with unlike partitions. The first is the left.
func (w *world) joinSpec(name, sample string, settings ...string) harness.Spec {
	w.t.Helper()
	left := w.topic(name+"-left", 3)
	spec := w.statefulSpec(name, sample, left, append(settings, "LEFT="+left)...)
	spec.Inputs = append(spec.Inputs, w.topic(name+"-right", 2))
	return spec
}

func onlyReadersOfOrphansWait(w *world, name string) {
	const day, start = 86_400, -4 * 86_400
	matched, unmatched, orphans := name+"-matched", name+"-unmatched", w.topic(name+"-orphans", 3)
	spec := w.joinSpec(name, "join", "KIND=left", fmt.Sprint("AFTER_SECONDS=", 3*day), "UNMATCHED="+orphans)
	spec.Outputs = append(spec.Outputs, orphans)
	paid, unpaid := windowTotals{}, windowTotals{}
	shopOf := func(order int) string { return fmt.Sprint("shop", order%4) }
	pay := func(order, seconds int) *kgo.Record {
		paid.add(shopOf(order), time.UnixMilli(ms(seconds)), time.Minute, order)
		return keyedAt(seconds, orderKey(order), "1")
	}
	// A payment with no order moves time, and a left join emits nothing for it.
	moveTo := func(seconds int) { w.produce(spec.Inputs[1], keyedAt(seconds, "stray", "1")) }

	const paidTwoDaysLater = 3
	var orders, payments []*kgo.Record
	for order := range 90 {
		at := start + 7*order
		orders = append(orders, keyedAt(at, orderKey(order), fmt.Sprintf(`{"shop":%q,"amount":%d}`, shopOf(order), order)))
		if order%3 != 0 {
			payments = append(payments, pay(order, at+45))
		} else if order != paidTwoDaysLater {
			unpaid.add(shopOf(order), time.UnixMilli(ms(at)), time.Minute, order)
		}
	}
	w.produce(spec.Inputs[0], orders...)
	w.produce(spec.Inputs[1], payments...)
	moveTo(start + 900)
	w.put(name, spec)
	for reader, input := range map[string]string{matched: spec.Outputs[0], unmatched: orphans} {
		totals := w.statefulSpec(reader, "window-totals", input, "SUM=left.amount")
		totals.KeyBy = "/left/shop"
		w.put(reader, totals)
	}
	w.wantRun(matched, firstRun, paid.results())
	wantEqual(w.t, "the orphans after a quarter of an hour", len(w.read(orphans)), 0)

	w.produce(spec.Inputs[1], pay(paidTwoDaysLater, start+2*day))
	w.drain(name)
	moveTo(start + 3*day + 900)
	w.wantRun(unmatched, firstRun, unpaid.results())
	w.wantRun(matched, firstRun, paid.results())
	for _, stage := range []string{name, matched, unmatched} {
		wantEqual(w.t, "the late records of "+stage, w.transform(stage).Status.Late, 0)
	}
}

// joinEvent is a record on one side of a join. Its value is its time.
type joinEvent struct {
	key     string
	seconds int
}

func outerJoinInABatch(lefts, rights []joinEvent, before, after int) (results []stampedValue) {
	matched := map[joinEvent]bool{}
	for _, left := range lefts {
		isOrphan := true
		for _, right := range rights {
			if right.key == left.key && right.seconds >= left.seconds-before && right.seconds <= left.seconds+after {
				isOrphan, matched[right] = false, true
				results = append(results, stampedValue{fmt.Sprintf(`{"left":%d,"right":%d}`, left.seconds, right.seconds), ms(max(left.seconds, right.seconds))})
			}
		}
		if isOrphan {
			results = append(results, stampedValue{fmt.Sprintf(`{"left":%d,"right":null}`, left.seconds), ms(left.seconds)})
		}
	}
	for _, right := range rights {
		if !matched[right] {
			results = append(results, stampedValue{fmt.Sprintf(`{"left":null,"right":%d}`, right.seconds), ms(right.seconds)})
		}
	}
	return results
}

func outerJoinReportsBothOrphans(w *world, name string) {
	const before, after = 30, 200
	spec := w.joinSpec(name, "join", "KIND=outer", fmt.Sprint("BEFORE_SECONDS=", before), fmt.Sprint("AFTER_SECONDS=", after))
	// How long after a left record its key has right ones: on each bound, and just beyond it.
	delays := [][]int{{}, {0}, {-before}, {-before - 1}, {after}, {after + 1}, {10, 150}}
	var lefts, rights []joinEvent
	for i := range 140 {
		left := joinEvent{orderKey(i), 100 + 20*i}
		lefts = append(lefts, left)
		for _, delay := range delays[i%len(delays)] {
			rights = append(rights, joinEvent{left.key, left.seconds + delay})
		}
	}
	slices.SortFunc(rights, func(a, b joinEvent) int { return cmp.Compare(a.seconds, b.seconds) })
	stillOpen := joinEvent{"last", 4000}
	for side, events := range [][]joinEvent{append(lefts, stillOpen), rights} {
		w.produce(spec.Inputs[side], firstOf(len(events), func(i int) *kgo.Record {
			return keyedAt(events[i].seconds, events[i].key, fmt.Sprint(events[i].seconds))
		})...)
	}
	w.put(name, spec)
	batch := outerJoinInABatch(lefts, rights, before, after)
	w.wantRun(name, firstRun, batch)

	w.t.Log("a replay from a time makes no orphan of a record whose partner came before it")
	w.waitPlanFrom(name, 1505)
	w.wantRunFrom(name, w.startRun("reprocess", name, "--from", timeArgument(1505)), 1505, batch)
}
