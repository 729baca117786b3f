package blackbox

import (
	"fmt"
	"testing"
	"time"

	"ichido/tests/harness"
)

func TestGuardComparesWhatTimersEmit(t *testing.T) {
	t.Parallel()
	sideBySide(t, map[string]func(*world, string){
		"other-field": guardedWindows("SUM=tax", true, "rejected"),
		"same-sums":   guardedWindows("UNUSED=1", true, "promoted"),
		"none-closed": guardedWindows("SUM=tax", false, "rejected"),
	})
}

// The guard has all its records before any window closes. They come in two transactions, so the
// shadow's state must outlast one.
func guardedWindows(change string, closing bool, verdict string) func(*world, string) {
	return func(w *world, name string) {
		spec := w.totalsSpec(name, w.topic(name+"-in", 1))
		w.deploy(name, spec)
		guard := harness.Guard{Records: 2, MaxDifferenceRate: new(0.0)}
		if !closing {
			guard.DeadlineSeconds = 10
		}
		id := w.startRollout(name, configured(spec, change), guard)
		want := windowTotals{}
		send := func(seconds int, key string) time.Time {
			record := dated(0, seconds, `{"amount": 100, "tax": 8}`)
			record.Key = []byte(key)
			w.produce(spec.Inputs[0], record)
			w.drain(name)
			return record.Timestamp
		}
		// The candidate joins when it is ready, which only the tally shows. A tombstone changes no window.
		w.waitFor(name, "to try its candidate", func(t harness.Transform) bool {
			tombstone := dated(0, 0, "")
			tombstone.Value = nil
			w.produce(spec.Inputs[0], tombstone)
			return t.Rollout.Tally.Records > 0 || t.Rollout.State != "running"
		})
		for seconds := range 2 {
			want.add("k", send(seconds, "k"), time.Minute, 100)
		}
		if closing {
			send(65, "next")
			w.wantTotals(name, want)
		}
		tally := w.wantVerdict(name, id, verdict).Tally
		wantEqual(w.t, fmt.Sprintf("outputs were compared in %+v", tally), tally.Outputs > 0, closing)
		wantEqual(w.t, fmt.Sprintf("one differed in %+v", tally), tally.Differences > 0, closing && verdict == "rejected")
	}
}
