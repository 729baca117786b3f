package blackbox

import (
	"fmt"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"ichido/tests/harness"
)

func TestTimeCrossesStages(t *testing.T) {
	t.Parallel()
	sideBySide(t, map[string]func(*world, string){
		"single-record": rollUpPassesAPartitionWithOneRecord,
		"less-grace":    rollUpCatchesUpWhenGraceIsLowered,
		"field":         fieldKeepsTheWatermarkOfAJoin,
		"wall-timers":   readerOfWallTimersClosesItsWindows,
	})
}

// rollUp deploys the sample of that name on the totals of another transform.
func (w *world) rollUp(name string, minutes harness.Spec) {
	w.t.Helper()
	w.upload("roll-up")
	w.put(name, harness.Spec{Module: "roll-up", Inputs: minutes.Outputs, Outputs: []string{w.topic(name, 1)}, State: true})
}

func (all windowTotals) byHour() windowTotals {
	hours := windowTotals{}
	for _, minute := range all {
		start := minute.Start - minute.Start%time.Hour.Milliseconds()
		key := windowTotal{Group: minute.Group, Start: start, End: start + time.Hour.Milliseconds()}
		sum := key
		sum.Count, sum.Total = hours[key].Count+minute.Count, hours[key].Total+minute.Total
		hours[key] = sum
	}
	return hours
}

func rollUpPassesAPartitionWithOneRecord(w *world, name string) {
	const minutes = 480
	spec, want := w.totalsSpec(name, w.topic(name+"-in", 2)), windowTotals{}
	sales := firstOf(minutes, func(i int) *kgo.Record { return want.sale(60*i, keyA) })
	w.produce(spec.Inputs[0], append(sales, want.sale(0, keyB), keyedAt(60*minutes+6, keyA, `{"amount": 0}`))...)
	w.put(name, spec)
	w.rollUp(name+"-hours", spec)
	w.wantTotals(name, want)
	w.wantTotals(name+"-hours", want.byHour())
	w.wantRouted(name, false, 2)
}

func rollUpCatchesUpWhenGraceIsLowered(w *world, name string) {
	const hour = 3600
	spec, want := w.totalsSpec(name, w.topic(name+"-in", 1)), windowTotals{}
	w.produce(spec.Inputs[0], want.sale(10, "shop"), want.sale(2*hour, "shop"))
	w.put(name, configured(spec, fmt.Sprint("GRACE_SECONDS=", 3*hour)))
	w.rollUp(name+"-hours", spec)
	w.drain(name)

	w.t.Log("the windows that are open keep their grace, and still hold the roll-up")
	w.deploy(name, spec)
	w.produce(spec.Inputs[0], want.sale(4*hour, "shop"))
	w.waitRecords(spec.Outputs[0], 1)
	w.wantTimeHeld(name+"-hours", 2*hour+60)
	w.produce(spec.Inputs[0], want.sale(6*hour, "shop"), closing(7*hour+6))
	w.wantTotals(name, want)
	w.wantTotals(name+"-hours", want.byHour())
}

// The join emits a paid order at once, and an unpaid one ten minutes after its time.
func fieldKeepsTheWatermarkOfAJoin(w *world, name string) {
	join, want := w.leftJoinSpec(name+"-join", 1, 1), windowTotals{}
	spec := configured(w.totalsSpec(name, join.Outputs[0]), "SUM=left.amount")
	spec.KeyBy, spec.Time.Field = "/left/shop", "/left/at"
	order := func(seconds int, paid bool) {
		key := orderKey(seconds)
		w.produce(join.Inputs[0], keyedAt(seconds, key, fmt.Sprintf(`{"shop": "shop", "amount": 1, "at": %d}`, ms(seconds))))
		if paid {
			w.produce(join.Inputs[1], keyedAt(seconds, key, "1"))
		}
	}
	for _, seconds := range []int{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 200} {
		order(seconds, seconds != 5)
		want.add("shop", time.UnixMilli(ms(seconds)), time.Minute, 1)
	}
	w.put(name+"-join", join)
	w.put(name, spec)
	w.waitRecords(join.Outputs[0], 11)
	w.drain(name)
	w.wantTimeHeldFor(name, 5, pastSilence)
	order(2000, true)
	w.wantTotals(name, want)
}

func readerOfWallTimersClosesItsWindows(w *world, name string) {
	writer := configured(w.pipe(name+"-writer", "puppet", 2), fmt.Sprintf("ON_TIMER=emit value=hex:%x", `{"amount": 1}`))
	writer.State = true
	w.put(name+"-writer", writer)
	w.put(name, configured(w.totalsSpec(name, writer.Outputs[0]), "WINDOW_SECONDS=1"))
	w.produce(writer.Inputs[0], keyed(keyA, "!timer wall $key +100"), keyed(keyB, "!timer wall $key +2000"))
	want := windowTotals{}
	for _, output := range w.waitRecords(writer.Outputs[0], 2) {
		want.add(string(output.Key), output.Timestamp, time.Second, 1)
	}
	w.wantTotals(name, want)

	w.t.Log("the reader's time has not leapt past a timer that is set later")
	w.produce(writer.Inputs[0], keyed(keyB, "!timer wall $key +100"))
	last := w.waitRecords(writer.Outputs[0], 3)[2]
	want.add(keyB, last.Timestamp, time.Second, 1)
	w.wantTotals(name, want)
}
