package blackbox

import (
	"fmt"
	"strconv"
	"testing"

	"ichido/tests/harness"
)

func TestLookUpsSeeEarlierChanges(t *testing.T) {
	t.Parallel()
	sideBySide(t, map[string]func(*world, string){
		"acknowledged": lookUpSeesAnAcknowledgedRow,
		"lagging":      lookUpWaitsForTheTablesWriter,
	})
}

func (w *world) lookUpSpec(name string) harness.Spec {
	w.t.Helper()
	return harness.Spec{
		Module: "puppet", Inputs: []string{w.topic(name+"-in", 1)}, Outputs: []string{w.topic(name+"-out", 1)},
		Tables: []string{w.topic(name+"-table", 3, "cleanup.policy=compact")},
	}
}

func lookUpSeesAnAcknowledgedRow(w *world, name string) {
	const rounds = 2000
	spec := w.lookUpSpec(name)
	table := spec.Tables[0]
	w.deploy(name, spec)
	for _, number := range numbered("", rounds) {
		w.produce(table, keyed(number, number), keyed("latest", number))
		w.send(spec.Inputs[0], fmt.Sprintf("!lookup %s %s; lookup %[1]s latest", table, number))
	}
	w.drain(name)
	replies := valuesOf(w.read(spec.Outputs[0]))
	missed, older := 0, 0
	for round := range rounds {
		if replies[2*round] != fmt.Sprint(round) {
			missed++
		}
		if latest, err := strconv.Atoi(replies[2*round+1]); err != nil || latest < round {
			older++
		}
	}
	wantEqual(w.t, "the look-ups that missed their row, and those that saw an older one", []int{missed, older}, []int{0, 0})
}

func lookUpWaitsForTheTablesWriter(w *world, name string) {
	spec := w.lookUpSpec(name)
	writer, changes := name+"-writer", w.topic(name+"-changes", 1)
	w.produce(changes, keyed("k", "old"))
	w.put(writer, harness.Spec{Module: "puppet", Inputs: []string{changes}, Outputs: spec.Tables})
	w.put(name, spec)
	wantList(w.t, "at first", w.lookUp(name, spec, "k"), []string{"old"})

	w.pause(writer)
	w.produce(changes, keyed("k", "new"))
	w.send(spec.Inputs[0], "!lookup "+spec.Tables[0]+" k")
	waiting := w.waitFor(name, "to wait, or go on", func(t harness.Transform) bool { return waitingFor(t) != "" || offsetOf(t, 0) == 2 })
	wantContains(w.t, "what it waits for", waitingFor(waiting), spec.Tables[0])
	w.resumeAndDrain(writer)
	w.drain(name)
	w.wantValues(spec.Outputs[0], "old", "new")
}
