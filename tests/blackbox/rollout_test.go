package blackbox

import (
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"ichido/tests/harness"
	"ichido/tests/proxy"
)

// startRollout asks for a guarded update, and returns the rollout's id.
func (w *world) startRollout(name string, candidate harness.Spec, guard harness.Guard) any {
	w.t.Helper()
	candidate.Guard = &guard
	var transform harness.Transform
	reply, err := w.host.API.Call("PUT", harness.TransformPath(name), candidate, &transform)
	noError(w.t, err)
	wantEqual(w.t, "the status of a guarded update", reply.Status, 202)
	return transform.Rollout.ID
}

func (w *world) wantVerdict(name string, id any, state string) harness.Rollout {
	w.t.Helper()
	rollout := *w.waitFor(name, "to end its rollout", func(t harness.Transform) bool {
		return t.Rollout != nil && t.Rollout.ID == id && t.Rollout.State != "running"
	}).Rollout
	if rollout.State != state {
		w.t.Fatalf("want a rollout that is %s, got %+v", state, rollout)
	}
	return rollout
}

func (w *world) waitTally(name string, records int64) {
	w.t.Helper()
	w.waitFor(name, fmt.Sprint("to try ", records, " records on the candidate"), func(t harness.Transform) bool {
		return t.Rollout.Tally.Records >= records
	})
}

// everyTenthOdd deals records out as roundRobin does, with "odd" in a tenth of each partition's.
func everyTenthOdd(partitions int) func(int) *kgo.Record {
	return func(i int) *kgo.Record {
		record := roundRobin(partitions)(i)
		if i/partitions%10 == 9 {
			record.Value = append(record.Value, " odd"...)
		}
		return record
	}
}

func TestRejectedCandidatesLeaveNoTrace(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	other := w.via(w.startHost())
	spec := w.deadLettering(w.pipe("t", "puppet", 2))
	in, out, path := spec.Inputs[0], spec.Outputs[0], harness.TransformPath("t")
	w.put("t", spec)
	w.waitOwners("t", 2, 2)

	t.Log("too few records by the deadline")
	id := w.startRollout("t", configured(spec, "TAG=candidate"), harness.Guard{Records: 50, DeadlineSeconds: 2})
	wantMatch(t, "the reason", other.wantVerdict("t", id, "rejected").Reason, `(?i)(too few|only).*50`)
	load := w.startStream(in, everyTenthOdd(2))

	t.Log("failures")
	id = w.startRollout("t", configured(spec, "TAG=candidate", "FAIL_ON=odd"), harness.Guard{Records: 200, MaxFailureRate: 0.02})
	rollout := other.wantVerdict("t", id, "rejected")
	wantContains(t, "the reason", rollout.Reason, "fail")
	wantEqual(t, "some records failed, not all", rollout.Tally.Failures > 0 && rollout.Tally.Failures < rollout.Tally.Records, true)
	failures := 0
	for _, example := range rollout.Tally.Examples {
		if example.Kind == "failure" {
			failures++
			wantEqual(t, "an example", []any{example.Topic, example.Offset % 10, example.Detail}, []any{in, int64(9), "refused by FAIL_ON"})
		}
	}
	wantEqual(t, "failures are among the many differences", failures > 0, true)

	t.Log("differences")
	id = other.startRollout("t", configured(spec, "TAG=candidate"), harness.Guard{Records: 200, MaxDifferenceRate: new(0.5)})
	rollout = w.wantVerdict("t", id, "rejected")
	wantContains(t, "the reason", rollout.Reason, "differ")
	wantEqual(t, "failures and differences", []int64{rollout.Tally.Failures, rollout.Tally.Differences}, []int64{0, rollout.Tally.Records})
	wantEqual(t, "an example's kind", rollout.Tally.Examples[0].Kind, "difference")

	t.Log("a candidate that spins, and one that cannot start")
	id = w.startRollout("t", configured(spec, "SCRIPT=spin"), harness.Guard{Records: 200})
	rollout = w.wantVerdict("t", id, "rejected")
	wantContains(t, "an example", rollout.Tally.Examples[0].Detail, "CPU")
	w.wantRefusal([]string{"deploy", "--name", "t", "--version", "1", "--set", "INIT=fail no licence", "--guard"}, "no licence")

	t.Log("a rejection through the command line")
	w.wantRefusal([]string{"deploy", "--name", "t", "--version", "1", "--set", "TRAP_ON=odd", "--guard", "--guard-records", "100"}, "rejected")

	t.Log("cancelled, and holding its version and the transform until then")
	endless := configured(spec, "TAG=candidate")
	endless.Version = w.uploadNextPuppet("second")
	id = w.startRollout("t", endless, harness.Guard{Records: 1_000_000})
	w.waitTally("t", 1)
	endless.Guard = &harness.Guard{Records: 5}
	wantProblem(t, other.request("PUT", path, endless).Problem(), 409, "rollout-in-progress")
	wantProblem(t, w.host.API.DeleteVersion("puppet", 2), 409, "module-in-use")
	other.wantStatus(200, "DELETE", path+"/rollout", nil)
	w.wantVerdict("t", id, "cancelled")
	noError(t, w.host.API.DeleteVersion("puppet", 2))

	load.finish()
	status := w.drain("t").Status
	w.wantCopy(in, out)
	wantEqual(t, "a candidate's output is there", slices.ContainsFunc(w.read(out), func(r *kgo.Record) bool { return len(r.Headers) > 0 }), false)
	wantEqual(t, "the end of the dead letters", w.endsOf(spec.DeadLetterTopic)[0][0], 0)
	wantEqual(t, "errors counted", status.Errors, 0)
	history := other.historyOf("t")
	wantList(t, "the changes", history.changes(), []string{"create"})
	wantEqual(t, "the newest and oldest rollout", []string{history.Rollouts[0].State, history.Rollouts[len(history.Rollouts)-1].State}, []string{"cancelled", "rejected"})
	wantContains(t, "history", w.cli("history", "t"), "rejected", "cancelled", "refused by FAIL_ON")
}

func TestGoodCandidateIsPromotedOnceForAllHosts(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	other := w.via(w.startHost())
	spec := w.deadLettering(w.pipe("t", "puppet", 2))
	spec.Stamp = true
	in, out := spec.Inputs[0], spec.Outputs[0]
	w.put("t", spec)
	w.waitOwners("t", 2, 2)
	load := w.startStream(in, everyTenthOdd(2))

	t.Log("new code with the same outputs; the stamp is no difference")
	candidate := spec
	candidate.Version = w.uploadNextPuppet("second")
	id := w.startRollout("t", candidate, harness.Guard{Records: 300, MaxDifferenceRate: new(0.0)})
	tally := other.wantVerdict("t", id, "promoted").Tally
	wantEqual(t, "the tally", []any{tally.Records >= 300, tally.Failures, tally.Differences}, []any{true, int64(0), int64(0)})
	w.waitStamped(out, 2, 2)

	t.Log("differences within a stated rate")
	id = other.startRollout("t", configured(candidate, "TAG=new"), harness.Guard{Records: 100, MaxDifferenceRate: new(1.0)})
	w.wantVerdict("t", id, "promoted")
	w.waitStamped(out, 3, 2)
	load.finish()
	w.drain("t")
	w.wantCopy(in, out)
	for _, r := range w.read(out) {
		wantEqual(t, "only revision 3 tags", headerOf(r, "tag") == "new", stampOf(t, r, "revision") == 3)
	}

	t.Log("failures within the allowed rate, counted over both hosts")
	id = w.startRollout("t", configured(candidate, "FAIL_ON=odd"), harness.Guard{Records: 1_000_000, MaxFailureRate: 0.2})
	for partition := range int32(2) {
		waitUntil(t, fmt.Sprint("an example from partition ", partition), func() error {
			w.produce(in, onPartition(partition, "odd")...)
			tally := w.drain("t").Rollout.Tally
			for _, example := range tally.Examples {
				if example.Partition == partition {
					return nil
				}
			}
			return fmt.Errorf("the tally is %+v", tally)
		})
	}
	w.wantStatus(200, "DELETE", harness.TransformPath("t")+"/rollout", nil)
	w.wantVerdict("t", id, "cancelled")
	load = w.startStream(in, everyTenthOdd(2))
	id = w.startRollout("t", configured(candidate, "FAIL_ON=odd"), harness.Guard{Records: 200, MaxFailureRate: 0.3, MaxDifferenceRate: new(1.0)})
	wantEqual(t, "some failed", w.wantVerdict("t", id, "promoted").Tally.Failures > 0, true)
	load.finish()

	history := w.historyOf("t")
	wantList(t, "the changes", history.changes(), []string{"create", "promote", "promote", "promote"})
	wantEqual(t, "the guard in the stored spec", history.Revisions[0].Spec.Guard, nil)
}

func TestRolloutOutlivesTheHostThatStartedIt(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	survivor := w.via(w.startHost())
	spec := w.pipe("t", "puppet", 2)
	w.put("t", spec)
	w.waitOwners("t", 2, 2)
	id := w.startRollout("t", configured(spec, "TAG=new"), harness.Guard{Records: 100, MaxDifferenceRate: new(1.0)})
	w.host.Kill()
	load := w.startStream(spec.Inputs[0], roundRobin(2))
	survivor.wantVerdict("t", id, "promoted")
	load.finish()
	survivor.drain("t")
	w.wantCopy(spec.Inputs[0], spec.Outputs[0])
	wantList(t, "the changes", survivor.historyOf("t").changes(), []string{"create", "promote"})
}

func TestStatefulCandidateReadsRealStateAndWritesNone(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	spec := w.counterSpec(2)
	w.deploy("t", spec)
	load := w.startStream(spec.Inputs[0], countedKeys)
	w.waitRecords(spec.Outputs[0], 100)

	t.Log("a candidate that would wreck the state")
	wrecker := configured(spec, "SCRIPT=put $key 1000000; put stray 1; timer wall late +0; count")
	id := w.startRollout("t", wrecker, harness.Guard{Records: 200, MaxDifferenceRate: new(0.0)})
	wantEqual(t, "its failures", w.wantVerdict("t", id, "rejected").Tally.Failures, 0)

	t.Log("one that counts alike agrees on every record, so it saw the counts so far")
	id = w.startRollout("t", configured(spec, "SCRIPT=drop; count"), harness.Guard{Records: 500, MaxDifferenceRate: new(0.0)})
	w.wantVerdict("t", id, "promoted")
	w.waitState("t", "running")
	load.finish()
	w.drain("t")
	w.wantCounts(spec)
	w.wantState("t", "key=stray")
	wantAbsent(t, "the changelog", w.topicText(w.changelogOf("t")), "stray", "1000000")
}

func TestBadGuardsAreRefusedByName(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	spec, path := w.pipe("t", "puppet", 1), harness.TransformPath("t")
	put := func(guard string) *harness.Problem {
		body := fmt.Sprintf(`{"module": "puppet", "inputs": [%q], "outputs": [%q], "config": {"TAG": "new"}, "guard": %s}`, spec.Inputs[0], spec.Outputs[0], guard)
		return w.request("PUT", path, body).Problem()
	}
	wantProblem(t, put(`{}`), 422, "invalid-spec", "guard") // nothing runs yet to compare with
	w.put("t", spec)
	for field, value := range map[string]string{
		"records": "0", "deadline_seconds": "0", "max_failure_rate": "1.5", "max_difference_rate": "-0.1", "recrods": "5",
	} {
		problem := wantProblem(t, put(fmt.Sprintf(`{%q: %s}`, field, value)), 422, "invalid-spec")
		wantContains(t, "the field", problem.Field, "guard")
		wantContains(t, "the field and detail", problem.Field+problem.Detail, field)
	}
	wantEqual(t, "the rollout", w.transform("t").Rollout, nil)
}

func outageAsACandidateStarts(t *testing.T, w *world, between *proxy.Proxy) {
	spec := w.pipe("t", "puppet", 1)
	w.deploy("t", spec)
	spec.Outputs = []string{w.topic("next", 1)}
	// The deploy reads the output's settings too, before it stores the rollout.
	var stored atomic.Bool
	release := between.Stall(func(request kmsg.Request) bool {
		if writeOf(request, w.internal("catalog")) != nil {
			stored.Store(true)
		}
		describe, is := request.(*kmsg.DescribeConfigsRequest)
		return is && stored.Load() && describe.Resources[0].ResourceName == spec.Outputs[0]
	})
	defer release()
	id := w.startRollout("t", spec, harness.Guard{Records: 10, MaxDifferenceRate: new(1.0)})
	waitUntil(t, "the host to give up waiting", func() error {
		return harness.Unless(strings.Contains(w.host.Log(), "settings of the topic "+spec.Outputs[0]) || w.transform("t").Rollout.State != "running")
	})
	release()
	load := w.startStream(spec.Inputs[0], roundRobin(1))
	w.wantVerdict("t", id, "promoted")
	load.finish()
}
