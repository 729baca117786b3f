package blackbox

import (
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"ichido/tests/harness"
)

// lookUp has the puppet of a one-partition transform look keys up. A missing key gives "null".
func (w *world) lookUp(name string, spec harness.Spec, keys ...string) (values []string) {
	w.t.Helper()
	var scripts []string
	for _, key := range keys {
		scripts = append(scripts, fmt.Sprintf("!lookup %s %s", spec.Tables[0], key))
	}
	w.send(spec.Inputs[0], scripts...)
	w.drain(name)
	replies := w.read(spec.Outputs[0])
	for _, reply := range replies[len(replies)-len(keys):] {
		if reply.Value == nil {
			reply.Value = []byte("null")
		}
		values = append(values, string(reply.Value))
	}
	return values
}

func tombstoneFor(key string) *kgo.Record {
	return &kgo.Record{Partition: harness.AnyPartition, Key: []byte(key)}
}

func TestTableIsLoadedFirstThenFollowed(t *testing.T) {
	t.Parallel()
	eachPuppet(t, 1, func(t *testing.T, w *world, spec harness.Spec) {
		name := spec.Module
		table := w.topic(name+"-table", 3, "cleanup.policy=compact")
		spec.Tables = []string{table}
		var filler []*kgo.Record
		for _, key := range numbered("filler", 20000) {
			filler = append(filler, keyed(key, key))
		}
		w.produce(table, filler...)
		w.produce(table, keyed("changed", "old"), keyed("changed", "new"), keyed("deleted", "x"), tombstoneFor("deleted"), keyed("empty", ""))
		noError(t, w.begin(table, keyed("aborted", "x"), tombstoneFor("changed")).Abort())
		w.send(spec.Inputs[0], "!lookup "+table+" changed") // waiting when the transform starts
		w.put(name, spec)
		w.drain(name)
		w.wantValues(spec.Outputs[0], "new")
		wantList(t, "as loaded", w.lookUp(name, spec, "deleted", "empty", "aborted", "never", "filler19999"),
			[]string{"null", "", "null", "null", "filler19999"})

		noError(t, w.begin(table, keyed("aborted later", "x")).Abort())
		noError(t, w.begin(table, keyed("last", "y"), tombstoneFor("changed")).Commit())
		wantList(t, "as followed", w.lookUp(name, spec, "last", "changed", `"aborted later"`), []string{"y", "null", "null"})
	})
}

func TestTableCatchesUpAfterARestart(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	spec := w.pipe("t", "puppet", 1)
	table := w.topic("table", 2, "cleanup.policy=compact")
	spec.Tables = []string{table}
	w.produce(table, keyed("kept", "1"), keyed("deleted", "2"))
	w.put("t", spec)
	wantList(t, "at first", w.lookUp("t", spec, "kept", "deleted"), []string{"1", "2"})

	w.stopHost(w.host)
	wantEqual(t, "the table is on disk", len(stateFiles(w.host)) > 0, true)
	w.produce(table, tombstoneFor("deleted"), keyed("added", "3"))
	noError(t, w.host.Restart())
	wantList(t, "after a restart", w.lookUp("t", spec, "kept", "deleted", "added"), []string{"1", "null", "3"})

	noError(t, w.kafka.DeleteTopic(table))
	wantContains(t, "the problem", w.waitProblem("t", "table-unavailable").Message, table)
	noError(t, w.kafka.CreateTopic(table, 1, "cleanup.policy=compact"))
	w.produce(table, keyed("fresh", "4"))
	wantList(t, "in the new topic", w.lookUp("t", spec, "fresh", "kept", "added"), []string{"4", "null", "null"})
}

func TestTableIsLoadedAgainWhenRecordsWereDeletedUnseen(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	spec := w.pipe("t", "puppet", 1)
	table := w.topic("table", 1, "cleanup.policy=compact")
	spec.Tables = []string{table}
	w.produce(table, keyed("deleted", "1"))
	w.put("t", spec)
	wantList(t, "at first", w.lookUp("t", spec, "deleted"), []string{"1"})

	w.stopHost(w.host)
	w.produce(table, tombstoneFor("deleted"), keyed("added", "2"))
	noError(t, w.kafka.SetTopicConfig(table, "cleanup.policy", "compact,delete"))
	w.deleteRecordsBefore(table, 2)
	noError(t, w.kafka.SetTopicConfig(table, "cleanup.policy", "compact"))
	noError(t, w.host.Restart())
	wantList(t, "after a restart", w.lookUp("t", spec, "deleted", "added"), []string{"null", "2"})
}
