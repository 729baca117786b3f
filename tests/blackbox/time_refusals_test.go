package blackbox

import (
	"fmt"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"ichido/tests/harness"
)

func TestRequestsThatWouldLoseTimeAreRefused(t *testing.T) {
	t.Parallel()
	sideBySide(t, map[string]func(*world, string){
		"restamping":   restampingTopicBetweenStagesIsRefused,
		"halted":       haltedStageIsNotDeletedUnderItsReaders,
		"open-windows": stageWithOpenWindowsIsNotDeleted,
	})
}

func restampingTopicBetweenStagesIsRefused(w *world, name string) {
	source, restamping := w.topic(name+"-source", 1), w.topic(name+"-between", 1, "message.timestamp.type=LogAppendTime")
	first := harness.Spec{Module: "puppet", Inputs: []string{source}, Outputs: []string{restamping}}
	windows := w.totalsSpec(name, restamping)
	wantRefused := func(name string, spec harness.Spec) {
		w.t.Helper()
		_, err := w.host.API.Put(name, spec)
		wantProblem(w.t, err, 422, "invalid-spec", restamping, "LogAppendTime")
	}

	w.t.Log("whichever stage comes second")
	w.put(name, windows)
	wantRefused(name+"-first", first)
	noError(w.t, w.host.API.Delete(name))
	w.put(name+"-first", first)
	wantRefused(name, windows)

	w.t.Log("a stage without state may read it, but passes the wrong times on")
	wantRefused(name+"-third", w.totalsSpec(name+"-third", w.copyOf(name+"-copy", restamping)))

	w.t.Log("a field keeps the time")
	want := windowTotals{}
	w.produce(source, firstOf(61, func(i int) *kgo.Record {
		at := 60*i + 10
		if i < 60 {
			want.add("shop", time.UnixMilli(ms(at)), time.Minute, i)
		}
		return keyedAt(at, "shop", fmt.Sprintf(`{"amount": %d, "at": %d}`, i, ms(at)))
	})...)
	windows.Time.Field = "/at"
	w.put(name, windows)
	w.wantTotals(name, want)
}

func haltedStageIsNotDeletedUnderItsReaders(w *world, name string) {
	r := w.newRelay(name, 2)
	r.writerSpec = configured(r.writerSpec, "FAIL_ON=bad")
	w.produce(r.source, dated(0, 10, "good"), dated(0, 20, "bad"), dated(1, 50, "good"))
	r.start()
	second := r.readerSpec
	second.Outputs = []string{w.topic(name+"-second-out", 1)}
	w.put(name+"-second", second)
	w.waitHalt(r.writer, "record-failed")
	w.waitRecords(r.out, 2)

	wantProblem(w.t, w.host.API.Delete(r.writer), 409, "has-readers", r.reader, name+"-second")
	w.wantRefusal([]string{"delete", r.writer}, r.reader, "force")
	w.wantTimeHeld(r.reader, 20)

	w.cli("delete", r.writer, "--force")
	w.wantStatus(404, "GET", harness.TransformPath(r.writer), nil)
	w.waitEventTime(r.reader, 50)
}

func stageWithOpenWindowsIsNotDeleted(w *world, name string) {
	spec := w.totalsSpec(name, w.topic(name+"-in", 1))
	w.produce(spec.Inputs[0], windowTotals{}.sale(10, "shop"), closing(70))
	w.put(name, spec)
	w.rollUp(name+"-hours", spec)
	w.copyOf(name+"-copy", spec.Outputs[0])
	w.waitRecords(spec.Outputs[0], 1)
	w.drain(name)
	refusal := wantProblem(w.t, w.host.API.Delete(name), 409, "has-readers", name+"-hours")
	wantAbsent(w.t, "the refusal", refusal.Detail, name+"-copy")

	noError(w.t, w.host.API.Delete(name+"-hours"))
	noError(w.t, w.host.API.Delete(name))
}
