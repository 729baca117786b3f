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

// windowTotal is an output of the samples window-totals and roll-up.
type windowTotal struct {
	Group                    string
	Start, End, Count, Total int64
}

// windowTotals computes in a batch what those samples do.
type windowTotals map[windowTotal]windowTotal

func (all windowTotals) add(group string, at time.Time, size time.Duration, amount int) {
	start := at.UnixMilli() - at.UnixMilli()%size.Milliseconds()
	key := windowTotal{Group: group, Start: start, End: start + size.Milliseconds()}
	total := key
	total.Count, total.Total = all[key].Count+1, all[key].Total+int64(amount)
	all[key] = total
}

// waitOutputs waits until a transform has written count records, and requires that none failed or was late.
func (w *world) waitOutputs(name string, count int) harness.Transform {
	w.t.Helper()
	now := w.waitFor(name, fmt.Sprintf("to emit %d records, or fail one", count), func(t harness.Transform) bool {
		return t.Status.Errors > 0 || t.Status.State == "halted" || len(w.read(t.Spec.Outputs[0])) >= count
	})
	if now.Status.Errors == 0 && now.Status.State != "halted" {
		// The status follows the outputs by a moment.
		now = w.drain(name)
	}
	if status := now.Status; status.Errors > 0 || status.Late > 0 || status.State == "halted" {
		w.t.Fatalf("%s has %d errors and %d late records:\n%s", name, status.Errors, status.Late, w.cli("status", name))
	}
	return now
}

// wantTotals waits until the transform's event time has closed every window, and requires just these.
func (w *world) wantTotals(name string, all windowTotals) {
	w.t.Helper()
	var want, got []string
	for _, total := range all {
		want = append(want, fmt.Sprint(total))
	}
	now := w.waitOutputs(name, len(want))
	for _, record := range w.read(now.Spec.Outputs[0]) {
		var total windowTotal
		noError(w.t, json.Unmarshal(record.Value, &total))
		wantEqual(w.t, "a window's timestamp", record.Timestamp.UnixMilli(), total.End-1)
		got = append(got, fmt.Sprint(total))
	}
	wantInAnyOrder(w.t, "the windows of "+name, got, want)
}

func TestWindowsEqualABatch(t *testing.T) {
	t.Parallel()
	sideBySide(t, map[string]func(*world, string){
		"re-keyed":       reKeyedBacklogHasNoLateRecord,
		"ten-years":      recordFromTheFutureMakesNoneLate,
		"timer-redriven": deadLetteredTimerIsRedriven,
	})
}

func (w *world) totalsSpec(name, input string) harness.Spec {
	w.t.Helper()
	w.upload("window-totals")
	return harness.Spec{
		Module: "window-totals", Inputs: []string{input}, Outputs: []string{w.topic(name+"-totals", 1)}, State: true,
		Config: map[string]string{"SUM": "amount"}, OnError: "skip",
	}
}

// This is the demo's shape, with default settings.
func reKeyedBacklogHasNoLateRecord(w *world, name string) {
	const count, partitions = 1800, 6
	countries := []string{"JP", "DE", "BR", "KE", "IN"}
	orders, byCountry := w.topic(name+"-orders", partitions), w.topic(name+"-by-country", partitions)
	customers := w.topic(name+"-customers", 1, "cleanup.policy=compact")
	for id, country := range countries {
		w.produce(customers, keyed(fmt.Sprint(id), fmt.Sprintf(`{"country": %q}`, country)))
	}
	var records []*kgo.Record
	want := windowTotals{}
	for i := range count {
		records = append(records, dated(int32(i%partitions), 2*i, fmt.Sprintf(`{"customer": %d, "amount": %d}`, i%len(countries), i)))
		want.add(countries[i%len(countries)], records[i].Timestamp, time.Minute, i)
	}
	w.produce(orders, append(records, dated(0, 2*count+5, `{"customer": 0, "amount": 0}`))...)
	w.upload("enrich")
	w.put(name+"-enrich", harness.Spec{
		Module: "enrich", Inputs: []string{orders}, Outputs: []string{byCountry}, Tables: []string{customers},
		Config: map[string]string{"TABLE": customers, "FIELD": "customer", "TAKE": "country", "INTO": "country", "REKEY": "true"},
	})
	w.put(name, w.totalsSpec(name, byCountry))
	w.wantTotals(name, want)
}

// anyFuture lets a topic take timestamps more than an hour ahead.
const anyFuture = "message.timestamp.after.max.ms=9223372036854775807"

func recordFromTheFutureMakesNoneLate(w *world, name string) {
	const count = 2000
	source, copied := w.topic(name+"-source", 1, anyFuture), w.topic(name+"-copied", 1, anyFuture)
	var records []*kgo.Record
	want := windowTotals{}
	for i := range count {
		records = append(records, dated(0, i, `{"amount": 1}`))
		want.add("k", records[i].Timestamp, time.Minute, 1)
	}
	future := &kgo.Record{Value: []byte(`{"amount": 1}`), Timestamp: time.Now().AddDate(10, 0, 0)}
	records = append(slices.Insert(records, count/2, future), dated(0, count+60, `{"amount": 1}`))
	for _, record := range records {
		record.Key = []byte("k")
	}
	w.produce(source, records...)
	w.put(name+"-copy", harness.Spec{Module: "puppet", Inputs: []string{source}, Outputs: []string{copied}})
	w.put(name+"-first", w.totalsSpec(name+"-first", source))
	w.put(name+"-second", w.totalsSpec(name+"-second", copied))
	w.wantTotals(name+"-first", want)
	w.wantTotals(name+"-second", want)
}

func deadLetteredTimerIsRedriven(w *world, name string) {
	spec := w.deadLettering(harness.Spec{
		Module: "puppet", Inputs: []string{w.topic(name+"-in", 2)}, Outputs: []string{w.topic(name+"-out", 1)}, State: true,
		Config: map[string]string{"ON_TIMER": "fail no luck"},
	})
	w.produce(spec.Inputs[0], dated(1, 1, fmt.Sprint("!put window 42; timer event window ", ms(60))), dated(1, 70, "!drop"))
	w.put(name, spec)
	w.waitRecords(spec.DeadLetterTopic, 1)
	w.deploy(name, configured(spec, "ON_TIMER=get $key; pass; delete $key"))
	for range 2 {
		noError(w.t, w.host.API.Redrive(name))
		wantList(w.t, "the outputs", w.waitRedriven(name, spec, 2), []string{"42", fmt.Sprint("timer event ", ms(60))})
	}
	w.wantState(name, "prefix=")
}
