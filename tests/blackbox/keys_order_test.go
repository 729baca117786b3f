package blackbox

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"ichido/tests/harness"
)

// chainSpec answers each record with the value of its key's record before.
func (w *world) chainSpec(name string, partitions int) harness.Spec {
	w.t.Helper()
	w.upload("puppet")
	return harness.Spec{
		Module: "puppet", Inputs: []string{w.topic(name+"-in", partitions)}, Outputs: []string{w.topic(name+"-out", 1)}, State: true,
		Config: map[string]string{"SCRIPT": "get $key; put $key $value"},
	}
}

// links makes records over forty keys, whose values name their round.
func links(round string) func(i int) *kgo.Record {
	return func(i int) *kgo.Record { return keyed(fmt.Sprint("key", i%40), fmt.Sprint(round, i)) }
}

func firstOf(count int, next func(i int) *kgo.Record) (records []*kgo.Record) {
	for i := range count {
		records = append(records, next(i))
	}
	return records
}

// wantChains requires that each key's records met one state, once each, and in the order in which they were sent.
func (w *world) wantChains(spec harness.Spec, sent ...[]*kgo.Record) {
	w.t.Helper()
	want, got, last := map[string][]string{}, map[string][]string{}, map[string]string{}
	for _, record := range slices.Concat(sent...) {
		key := string(record.Key)
		want[key], last[key] = append(want[key], last[key]), string(record.Value)
	}
	for _, reply := range w.read(spec.Outputs[0]) {
		got[string(reply.Key)] = append(got[string(reply.Key)], string(reply.Value))
	}
	wantList(w.t, "the keys", slices.Sorted(maps.Keys(got)), slices.Sorted(maps.Keys(want)))
	for key := range want {
		wantList(w.t, "what came before each record of "+key, got[key], want[key])
	}
}

func TestEachKeyKeepsItsOrder(t *testing.T) {
	t.Parallel()
	sideBySide(t, map[string]func(*world, string){
		"counter":      countsOutlastGrowth,
		"growth":       backlogSpansGrowth,
		"new-producer": backlogSpansANewProducer,
	})
}

func countsOutlastGrowth(w *world, name string) {
	spec := w.pipe(name, "counter", 4)
	spec.State = true
	w.produce(spec.Inputs[0], firstOf(120, links("before"))...)
	w.put(name, spec)
	w.drain(name)
	w.wantRouted(name, false, 4)
	noError(w.t, w.kafka.GrowTopic(spec.Inputs[0], 6))
	w.produce(spec.Inputs[0], firstOf(120, links("after"))...)
	wantEqual(w.t, "errors", w.drain(name).Status.Errors, 0)
	w.wantCounts(spec)
	w.wantRouted(name, true, 4)

	w.t.Log("a replay counts the same, though each key now lies in two partitions")
	w.pauseAndReset(name, harness.Reset{To: "earliest", State: "clear"})
	w.waitRecords(spec.Outputs[0], 480)
	w.drain(name)
	state, _ := w.stateOf(name, "prefix=")
	var want []string
	for _, key := range numbered("key", 40) {
		want = append(want, key+"=6")
	}
	wantInAnyOrder(w.t, "the counts", state, want)
}

// wantOrderAcross pauses a transform that reads directly, and gives it a backlog from before and after a change.
func (w *world) wantOrderAcross(name string, produceAfterChange func(topic string, records ...*kgo.Record)) {
	w.t.Helper()
	spec := w.chainSpec(name, 4)
	handled, before, after := firstOf(80, links("handled")), firstOf(8000, links("before")), firstOf(400, links("after"))
	w.produce(spec.Inputs[0], handled...)
	w.put(name, spec)
	w.drain(name)
	w.wantRouted(name, false, 4)
	w.pause(name)
	w.produce(spec.Inputs[0], before...)
	produceAfterChange(spec.Inputs[0], after...)
	w.resumeAndDrain(name)
	w.wantChains(spec, handled, before, after)
	w.wantRouted(name, true, 4)
}

func backlogSpansGrowth(w *world, name string) {
	w.wantOrderAcross(name, func(topic string, records ...*kgo.Record) {
		noError(w.t, w.kafka.GrowTopic(topic, 6))
		w.produce(topic, records...)
	})
}

func backlogSpansANewProducer(w *world, name string) { w.wantOrderAcross(name, w.producePython) }

// Forty keys pass from Java's partitioner to Python's, while others go on as they were. One transform
// switches on two healthy hosts, and the other while one of them is being replaced.
func TestSwitchToRoutingUnderLoadAndKills(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	hosts := []*harness.Host{w.host, w.startHost()}
	for _, name := range []string{"router-killed", "killed-at-the-switch"} {
		t.Log(name)
		spec := w.chainSpec(name, 4)
		in, out := spec.Inputs[0], spec.Outputs[0]
		w.put(name, spec)
		steady := w.keepBusy(in, func(i int) *kgo.Record { return keyed(fmt.Sprint("steady", i%7), fmt.Sprint(i)) })
		java := w.startStream(in, links("java"))
		w.waitOwners(name, 2, 2)
		w.waitRecords(out, 500)
		w.wantRouted(name, false, 4)
		before := java.finish()
		python := w.startStreamFrom(w.python(), in, links("python"))

		victim := 1
		if name == "router-killed" {
			w.wantRouted(name, true, 4)
			if w.drain(name).Status.Partitions[0].Host == hostID(t, hosts[0]) {
				victim = 0
			}
		}
		hosts[victim].Kill()
		w.host = hosts[1-victim]
		w.wantRouted(name, true, 4)
		w.drain(name)
		noError(t, hosts[victim].Restart())
		w.drain(name)
		after, others := python.finish(), steady.finish()
		w.drain(name)
		w.wantChains(spec, before, after, others)
		noError(t, w.host.API.Delete(name))
	}
}
