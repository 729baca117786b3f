package blackbox

import (
	"testing"

	"ichido/tests/harness"
)

func TestKeySettingsBelongToTheState(t *testing.T) {
	t.Parallel()
	sideBySide(t, map[string]func(*world, string){
		"changed": changedKeyNeedsClearedState,
		"grown":   growthHaltsStateByPartition,
	})
}

func changedKeyNeedsClearedState(w *world, name string) {
	spec := configured(w.pipe(name, "puppet", 2), "SCRIPT=count")
	spec.State = true
	w.produce(spec.Inputs[0], keyed(keyA, `{"shop": "s"}`), keyed(keyB, `{"shop": "s"}`))
	stored := w.put(name, spec).Spec
	wantEqual(w.t, "the stored spec's defaults", []any{stored.KeyBy, stored.Tasks, stored.Time}, []any{nil, 0, harness.Time{}})
	w.drain(name)

	byShop, wider := spec, spec
	byShop.KeyBy, wider.Tasks = "/shop", 5
	for field, changed := range map[string]harness.Spec{"key_by": byShop, "tasks": wider} {
		_, err := w.host.API.Put(name, changed)
		wantProblem(w.t, err, 409, "immutable-field", field)
	}

	w.pause(name)
	w.cli("deploy", "--name", name, "--key-by", "/shop", "--tasks", "5")
	_, err := w.host.API.Resume(name)
	wantProblem(w.t, err, 409, "immutable-field", "clear")
	w.cli("reset", name, "--to", "earliest", "--state", "clear")
	w.resumeAndDrain(name)
	w.wantRouted(name, true, 5)
	w.wantState(name, "prefix=", "s=2")
}

func growthHaltsStateByPartition(w *world, name string) {
	spec := configured(w.chainSpec(name, 1), "SCRIPT=count")
	spec.KeyBy = "partition"
	in, out := spec.Inputs[0], spec.Outputs[0]
	w.produce(in, keyed(keyB, ""), keyed(keyB, ""))
	w.put(name, spec)
	w.drain(name)

	noError(w.t, w.kafka.GrowTopic(in, 2))
	w.produce(in, keyed(keyB, ""))
	halt := w.waitHalt(name, "partitions-changed").Halt
	wantContains(w.t, "the reason", halt.Message, in)
	wantContains(w.t, "the remedy", halt.Remedy, "key_by", "--reprocess earliest")
	w.wantValues(out, "1", "2")

	w.t.Log("a reset with the state cleared goes on by partition")
	w.pauseAndReset(name, harness.Reset{To: "earliest", State: "clear"})
	w.drain(name)
	wantInAnyOrder(w.t, "the counts since, from a store for each partition", valuesOf(w.read(out))[2:], []string{"1", "1", "2"})
	w.wantRouted(name, false, 2)

	w.t.Log("the remedy has records meet by key")
	noError(w.t, w.kafka.GrowTopic(in, 3))
	w.produce(in, placedOn(2, keyB, ""))
	w.waitHalt(name, "partitions-changed")
	w.cli("deploy", "--name", name, "--key-by", "key", "--reprocess", "earliest", "--yes")
	w.waitRecords(out, 5+4)
	w.drain(name)
	wantList(w.t, "the counts by key", valuesOf(w.read(out))[5:], []string{"1", "2", "3", "4"})
}
