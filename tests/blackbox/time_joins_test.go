package blackbox

import (
	"encoding/json"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"ichido/tests/harness"
)

func TestInputsMeetInOrderOfTime(t *testing.T) {
	t.Parallel()
	sideBySide(t, map[string]func(*world, string){
		"backlogs":  eachSaleGetsThePriceOfItsMoment(30_000, false),
		"future":    eachSaleGetsThePriceOfItsMoment(1000, true),
		"caught-up": inputThatIsCaughtUpIsNotWaitedFor,
		"tools":     runAndPreviewPairAsWorkersDo,
		"sessions":  sessionsSurviveAReKey,
	})
}

func (w *world) twoInputs(name, module string) harness.Spec {
	w.t.Helper()
	return harness.Spec{
		Module: module, State: true, Outputs: []string{w.topic(name+"-out", 1)},
		Inputs: []string{w.topic(name+"-left", 1, anyFuture), w.topic(name+"-right", 1, anyFuture)},
	}
}

func eachSaleGetsThePriceOfItsMoment(count int, oneFromTheFuture bool) func(*world, string) {
	return func(w *world, name string) {
		spec := w.twoInputs(name, "puppet")
		var prices, sales []*kgo.Record
		for i := range count {
			prices = append(prices, recordAt(ms(i), fmt.Sprint("!put price ", i)))
			sales = append(sales, recordAt(ms(i)+10, "!get price"))
		}
		if oneFromTheFuture {
			prices = slices.Insert(prices, count/2, recordAt(time.Now().AddDate(10, 0, 0).UnixMilli(), "!drop"))
		}
		w.produce(spec.Inputs[0], sales...)
		w.produce(spec.Inputs[1], prices...)
		w.put(name, spec)
		w.drain(name)
		w.wantValues(spec.Outputs[0], numbered("", count)...)
	}
}

// The right input takes an hour to fall silent while the left is busy, so a wait for it would not end.
func inputThatIsCaughtUpIsNotWaitedFor(w *world, name string) {
	spec := w.twoInputs(name, "puppet")
	spec.Time = inOrder()
	spec.Time.IdleSeconds = 3600
	w.keepBusy(spec.Inputs[0], func(int) *kgo.Record { return dated(0, 20, "!drop") })
	w.produce(spec.Inputs[1], dated(0, 10, "then silent"))
	w.put(name, spec)
	w.drain(name)
	w.produce(spec.Inputs[0], dated(0, 50, "later"))
	wantList(w.t, "the outputs", valuesOf(w.waitRecords(spec.Outputs[0], 2)), []string{"then silent", "later"})
	w.waitEventTime(name, 10)
	w.waitFor(name, "to be held back by its right input", func(t harness.Transform) bool {
		return t.Status.HeldBy != nil && *t.Status.HeldBy == harness.Holder{Topic: spec.Inputs[1]}
	})
}

func runAndPreviewPairAsWorkersDo(w *world, name string) {
	w.upload("join")
	spec := w.twoInputs(name, "join")
	spec.Config = map[string]string{"LEFT": spec.Inputs[0], "WITHIN_SECONDS": "300"}
	var supplied []harness.Record
	var file []byte
	for side, topic := range spec.Inputs {
		for _, minute := range []int{side, 20 + side, 40 + side} {
			record := dated(0, 60*minute, fmt.Sprint(minute))
			record.Key = []byte("k")
			w.produce(topic, record)
			supplied = append(supplied, harness.Record{Topic: topic, Timestamp: new(ms(60 * minute)), Key: record.Key, Value: record.Value})
			line, err := json.Marshal(supplied[len(supplied)-1])
			noError(w.t, err)
			file = append(append(file, line...), '\n')
		}
	}
	want := []string{`{"left":0,"right":1}`, `{"left":20,"right":21}`, `{"left":40,"right":41}`}
	valuesIn := func(records []harness.Record) (values []string) {
		for _, record := range records {
			values = append(values, string(record.Value))
		}
		return values
	}

	result := runIchido(w.t, string(file), "run", guestPath(w.t, "join"), "--state", "--format", "records",
		"--set", "LEFT="+spec.Inputs[0], "--set", "WITHIN_SECONDS=300")
	wantList(w.t, "the pairs of `ichido run`", valuesIn(jsonLines[harness.Record](w.t, result.Stdout)), want)
	for what, request := range map[string]fields{"supplied": {"spec": spec, "records": supplied}, "the newest": {"spec": spec, "last": 20}} {
		var outputs []harness.Record
		for _, result := range w.preview(name, request).Results {
			outputs = append(outputs, result.Candidate.Outputs...)
		}
		wantList(w.t, "the pairs of a preview of "+what+" records", valuesIn(outputs), want)
	}
	w.put(name, spec)
	w.drain(name)
	w.wantValues(spec.Outputs[0], want...)
}

// Each session's records are dealt round the source's partitions, and meet only after the re-key.
func sessionsSurviveAReKey(w *world, name string) {
	const partitions, visits, clicks, gap = 6, 40, 12, 60
	w.upload("sessions")
	r := w.newRelay(name, partitions)
	r.writerSpec = configured(r.writerSpec, "SCRIPT=emit key=$value")
	r.readerSpec.Module, r.readerSpec.Config = "sessions", map[string]string{"GAP_SECONDS": fmt.Sprint(gap)}
	var records []*kgo.Record
	var want, got []string
	for visit := range visits {
		user, start := fmt.Sprint("user", visit%3), 300*visit
		for click := range clicks {
			records = append(records, dated(int32(click%partitions), start+20*click, user))
		}
		want = append(want, fmt.Sprintf(`%s {"start":%d,"end":%d,"count":%d}`, user, ms(start), ms(start+20*(clicks-1)+gap), clicks))
	}
	w.produce(r.source, append(records, dated(0, 300*visits+gap, "the end"))...)
	r.start()
	for _, session := range w.waitRecords(r.out, visits) {
		got = append(got, fmt.Sprintf("%s %s", session.Key, session.Value))
	}
	wantInAnyOrder(w.t, "the sessions", got, want)
}
