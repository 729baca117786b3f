package blackbox

import (
	"fmt"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"ichido/tests/harness"
)

// counterSpec is a stateful puppet "t" that answers each record with its key's running count.
func (w *world) counterSpec(partitions int) harness.Spec {
	w.t.Helper()
	spec := w.pipe("t", "puppet", partitions)
	spec.State, spec.Config = true, map[string]string{"SCRIPT": "count"}
	return spec
}

func countedKeys(i int) *kgo.Record { return keyed(fmt.Sprint("key", i%23), "") }

// wantCounts requires that each key's outputs are 1, 2, 3 and so on, one for each of its inputs.
func (w *world) wantCounts(spec harness.Spec) {
	w.t.Helper()
	want, got := map[string]int{}, map[string]int{}
	for _, input := range spec.Inputs {
		for _, r := range w.read(input) {
			want[string(r.Key)]++
		}
	}
	for _, r := range w.read(spec.Outputs[0]) {
		got[string(r.Key)]++
		wantEqual(w.t, "the count of "+string(r.Key), string(r.Value), fmt.Sprint(got[string(r.Key)]))
	}
	wantEqual(w.t, "there was input", len(want) > 0, true)
	wantEqual(w.t, "the final counts", got, want)
}

// changelogOf returns the one changelog topic of a transform.
func (w *world) changelogOf(name string) string {
	w.t.Helper()
	topics, err := w.kafka.Topics(w.transform(name).Status.Group + ".changelog")
	noError(w.t, err)
	topics = slices.DeleteFunc(topics, func(topic string) bool { return strings.HasSuffix(topic, ".routed") })
	wantEqual(w.t, "changelog topics", len(topics), 1)
	return topics[0]
}

// stateOf answers a query over HTTP as key=value lines, waiting for the partitions' owners.
func (w *world) stateOf(name, query string) (lines []string, truncated bool) {
	w.t.Helper()
	values, err := url.ParseQuery(query)
	noError(w.t, err)
	var state harness.State
	waitUntil(w.t, "the state of "+name, func() error {
		state, err = w.host.API.State(name, values)
		if problem, refused := err.(*harness.Problem); refused && problem.Status != 503 {
			return harness.GiveUp(err)
		}
		return err
	})
	for _, entry := range state.Entries {
		lines = append(lines, fmt.Sprintf("%s=%s", entry.Key, entry.Value))
	}
	return lines, state.Truncated
}

func (w *world) wantState(name, query string, want ...string) {
	w.t.Helper()
	got, _ := w.stateOf(name, query)
	wantList(w.t, "the state for "+query, got, want)
}

func TestStateReadsSeeCommittedAndPendingWrites(t *testing.T) {
	t.Parallel()
	eachPuppet(t, 1, func(t *testing.T, w *world, spec harness.Spec) {
		name, in := spec.Module, spec.Inputs[0]
		spec.State = true
		w.put(name, spec)
		w.send(in, `!put a 1; put b 2; put d 4; put "" first; put empty ""`)
		w.drain(name)
		w.send(in, "!delete b; put c 3; put d four", `!scan "" null 10; scan a d 10; scan b null 2; scan d a 10; scan a null 0`, "!get b; get empty")
		w.drain(name)
		w.wantValues(spec.Outputs[0], "=first,a=1,c=3,d=four,empty=", "a=1,c=3", "c=3,d=four", "", "", "", "")
		replies := w.read(spec.Outputs[0])
		wantEqual(t, "a deleted and an empty value", [][]byte{replies[5].Value, replies[6].Value}, [][]byte{nil, {}})
	})
}

func TestFailedRecordsWritesAreUndone(t *testing.T) {
	t.Parallel()
	eachPuppet(t, 1, func(t *testing.T, w *world, spec harness.Spec) {
		name := spec.Module
		spec = w.deadLettering(spec)
		spec.State, spec.Limits.RecordCPUMs = true, 200
		failures := []struct{ script, kind string }{
			{"fail", "error"}, {"trap", "trap"}, {"spin", "limit"}, {"emit topic=undeclared", "output"},
			{"put large noise:1200000", "limit|output"}, {"put size:40000 v", "limit|output"},
		}
		scripts, want := []string{"!put kept 1"}, []string{}
		for i, failure := range failures {
			scripts = append(scripts,
				"!count n; delete kept; put stray 1; timer event stray 1; "+failure.script,
				"!count n; scan a z 10")
			want = append(want, fmt.Sprint(i+1), fmt.Sprint("kept=1,n=", i+1))
		}
		w.send(spec.Inputs[0], scripts...)
		w.put(name, spec)
		w.drain(name)
		w.wantValues(spec.Outputs[0], want...)
		w.wantState(name, "prefix=", "kept=1", fmt.Sprint("n=", len(failures)))
		letters := w.read(spec.DeadLetterTopic)
		wantEqual(t, "dead letters", len(letters), len(failures))
		for i, failure := range failures {
			wantMatch(t, "the kind for "+failure.script, headerOf(letters[i], "ichido.error.kind"), failure.kind)
		}
		for _, change := range w.read(w.changelogOf(name)) {
			wantEqual(t, "a failed write is in the changelog", strings.Contains(string(change.Key), "stray"), false)
		}
	})
}

func TestStateSurvivesVersionChanges(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	spec := w.counterSpec(2)
	w.put("t", spec)
	load := w.startStream(spec.Inputs[0], countedKeys)
	w.waitRecords(spec.Outputs[0], 50)
	spec.Version = w.uploadAs("puppet", guestBytes(t, "puppet-record-component")).Version
	spec.Config["TAG"] = "second"
	w.deploy("t", spec)
	w.produce(spec.Inputs[0], countedKeys(0))
	w.drain("t")
	w.cli("rollback", "t")
	w.waitState("t", "running")
	load.finish()
	w.drain("t")
	w.wantCounts(spec)
	tagged := func(r *kgo.Record) bool { return headerOf(r, "tag") == "second" }
	wantEqual(t, "the second version ran", slices.ContainsFunc(w.read(spec.Outputs[0]), tagged), true)

	for _, change := range []func(*harness.Spec){
		func(s *harness.Spec) { s.State = false },
		func(s *harness.Spec) { s.Inputs = []string{w.topic("other", 2)} },
	} {
		changed := spec
		change(&changed)
		_, err := w.host.API.Put("t", changed)
		wantProblem(t, err, 409, "immutable-field")
	}
}

func TestStateFollowsItsPartitionAcrossHosts(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	spec := w.counterSpec(4)
	spec.Inputs = append(spec.Inputs, w.topic("in2", 4)) // both count into the same stores
	for _, input := range spec.Inputs {
		w.produce(input, firstOf(23, countedKeys)...) // enough keys to show that the input is in place
	}
	w.put("t", spec)
	loads := []*stream{w.startStream(spec.Inputs[0], countedKeys), w.startStream(spec.Inputs[1], countedKeys)}
	w.waitRecords(spec.Outputs[0], 100)

	// The second host comes back to stores that have gone stale in its absence.
	second := w.startHost()
	for _, leave := range []func(){func() { w.stopHost(second) }, second.Kill} {
		owners := map[int32]string{}
		for _, p := range w.waitOwners("t", 2, 2).Status.Partitions {
			if owners[p.Partition] == "" {
				owners[p.Partition] = p.Host
			}
			wantEqual(t, "the owner of both inputs' partition", p.Host, owners[p.Partition])
		}
		w.drain("t")
		leave()
		w.waitOwners("t", 1, 1)
		w.drain("t")
		noError(t, second.Restart())
	}
	w.waitOwners("t", 2, 2)
	loads[0].finish()
	loads[1].finish()
	w.drain("t")
	w.wantCounts(spec)
}

func TestStateOverHTTPFromAnotherHost(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	other := w.via(w.startHost())
	spec := w.pipe("t", "puppet", 2)
	spec.State = true
	w.put("t", spec)
	w.waitOwners("t", 2, 2)
	w.produce(spec.Inputs[0], onPartition(0, "!put user:1 a; put user:3 c; put zone z; put hex:ff00 binary; timer wall user:9 +3600000")...)
	w.produce(spec.Inputs[0], onPartition(1, "!put user:2 b; put user:4 d", "!delete user:4", "!put user:5 e; fail")...)

	for _, view := range []*world{w, other} {
		view.waitHalt("t", "record-failed")
		view.waitFor("t", "to commit all before the halt", func(t harness.Transform) bool {
			return t.Status.Lag != nil && *t.Status.Lag == 1
		})
		view.wantState("t", "prefix=user:", "user:1=a", "user:2=b", "user:3=c")
		view.wantState("t", "prefix=user:&partition=1", "user:2=b")
		view.wantState("t", "key=user:1", "user:1=a")
		view.wantState("t", "key=user:2", "user:2=b")
		view.wantState("t", "key=user:")
		view.wantState("t", "key=%2FwA%3D&encoding=base64", "\xff\x00=binary")
		lines, truncated := view.stateOf("t", "prefix=user:&limit=2")
		wantList(t, "the first two", lines, []string{"user:1=a", "user:2=b"})
		wantEqual(t, "truncated", truncated, true)
	}
	wantContains(t, "ichido state", other.cli("state", "t", "--prefix", "zo"), "zone")
}

func TestHaltStopsEveryInputThatSharesTheStore(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	spec := w.pipe("t", "puppet", 2)
	spec.State, spec.KeyBy, spec.Inputs = true, "partition", append(spec.Inputs, w.topic("in2", 2))
	w.send(spec.Inputs[0], "!fail")
	w.put("t", spec)
	w.waitHalt("t", "record-failed")
	w.send(spec.Inputs[1], "held")
	w.produce(spec.Inputs[1], onPartition(1, "free")...)
	w.waitRecords(spec.Outputs[0], 1)
	w.wantValues(spec.Outputs[0], "free")

	noError(t, w.host.API.Skip("t", harness.Skip{Topic: spec.Inputs[0]}))
	w.drain("t")
	w.wantValues(spec.Outputs[0], "held", "free")
}
