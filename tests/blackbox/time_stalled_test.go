package blackbox

import (
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"ichido/tests/harness"
)

// The problem takes a minute to show, so both of its causes, and two healthy neighbours, wait side by side.
func TestTimeThatStandsStillIsAProblem(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.upload("puppet")
	r := w.newRelay("t", 2)
	r.writerSpec = configured(r.writerSpec, "FAIL_ON=bad")
	r.readerSpec = configured(r.readerSpec, "SCRIPT=now event; timer event open +1", "ON_TIMER=drop")
	w.produce(r.source, dated(0, 10, "good"), dated(0, 20, "bad"))
	neighbours := map[string]harness.Spec{}
	for _, name := range []string{"no-records", "one-partition-unused", "stuck-clock"} {
		spec := w.pipe(name, "puppet", 2)
		spec.State = true
		w.produce(spec.Inputs[0], dated(0, 0, "!timer event k +172800000"))
		w.put(name, spec)
		neighbours[name] = spec
	}
	w.keepBusy(neighbours["one-partition-unused"].Inputs[0], func(int) *kgo.Record { return &kgo.Record{Value: []byte("!drop")} })
	w.keepBusy(neighbours["stuck-clock"].Inputs[0], func(int) *kgo.Record { return dated(0, 0, "!drop") })
	began := time.Now()
	load := w.keepBusy(r.source, func(i int) *kgo.Record { return dated(1, 30+i, "good") })
	r.start()

	problem := w.waitProblem(r.reader, "time-stalled")
	wantEqual(t, "it waited a minute", time.Since(began) >= time.Minute, true)
	wantContains(t, "the problem", problem.Message, r.writer, "halted")
	wantContains(t, "the CLI's status", w.cli("status", r.reader), "time-stalled")
	wantContains(t, "the problem of a stuck clock", w.waitProblem("stuck-clock", "time-stalled").Message, "time.field")
	for _, name := range []string{"no-records", "one-partition-unused"} {
		wantEqual(t, "the problems of "+name, len(w.transform(name).Status.Problems), 0)
	}

	w.put(r.writer, configured(r.writerSpec, "FAIL_ON=nothing"))
	w.waitState(r.reader, "running")
	r.wantNoneLate(2 + len(load.finish()))
}
