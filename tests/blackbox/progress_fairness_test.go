package blackbox

import (
	"slices"
	"testing"
	"time"

	"ichido/tests/harness"
)

// offsetOf is the committed offset in one of the first input's partitions, or 0 if none is known.
func offsetOf(t harness.Transform, partition int32) int64 {
	for _, p := range t.Status.Partitions {
		if p.Topic == t.Spec.Inputs[0] && p.Partition == partition && p.Offset != nil {
			return *p.Offset
		}
	}
	return 0
}

func TestFreshRecordDoesNotWaitForAnotherPartitionsBacklog(t *testing.T) {
	t.Parallel()
	const backlog = 90_000
	w := newWorld(t)
	for name, stateful := range map[string]bool{"stateless": false, "stateful": true} {
		t.Run(name, func(t *testing.T) {
			w := w.in(t)
			spec := w.pipe(name, "puppet", 2)
			spec.State = stateful
			w.send(spec.Inputs[0], slices.Repeat([]string{"!burn 1"}, backlog)...)
			w.put(name, spec)
			w.waitFor(name, "to begin its backlog", func(t harness.Transform) bool { return offsetOf(t, 0) > 0 })

			began := time.Now()
			w.produce(spec.Inputs[0], onPartition(1, "fresh")...)
			now := w.waitFor(name, "to take the fresh record, or half its backlog", func(t harness.Transform) bool {
				return offsetOf(t, 1) == 1 || offsetOf(t, 0) > backlog/2
			})
			t.Logf("after %s, with %d of the backlog done", time.Since(began).Round(time.Millisecond), offsetOf(now, 0))
			wantEqual(t, "the fresh record came first", offsetOf(now, 0) <= backlog/2, true)
			w.wantValues(spec.Outputs[0], "fresh")
			noError(t, w.host.API.Delete(name))
		})
	}
}

func TestTimerThatIsAlwaysDueStarvesNoPartition(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	spec := configured(w.pipe("t", "puppet", 2), "ON_TIMER=burn 1; timer wall $key 0")
	spec.State = true
	in := spec.Inputs[0]
	w.deploy("t", spec)
	w.send(in, "!timer wall again 0")
	w.drain("t")

	began := time.Now()
	w.send(in, "beside the timer")
	w.produce(in, onPartition(1, "on another partition", `!timer wall "!emit value=another-timer" 0`)...)
	wantInAnyOrder(t, "the outputs", valuesOf(w.waitRecords(spec.Outputs[0], 3)),
		[]string{"beside the timer", "on another partition", "another-timer"})
	t.Logf("after %s", time.Since(began).Round(time.Millisecond))
}
