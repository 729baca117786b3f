package blackbox

import (
	"testing"

	"ichido/tests/harness"
)

func TestCandidateThatDiffersWaitsForAPerson(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	spec := configured(w.pipe("t", "mask", 1), "FIELD=email")
	in, out := spec.Inputs[0], spec.Outputs[0]
	w.deploy("t", spec)
	load := w.startStream(in, customer)

	result := w.cliWith("", "deploy", "--name", "t", "--version", "1", "--set", "FIELD=emial", "--set", "MISSING=pass", "--guard", "--guard-records", "100")
	wantEqual(t, "the exit status", result.Exit, 1)
	wantContains(t, "what deploy printed", result.Stdout+result.Stderr, "ichido promote t", privateDomain)
	id := w.transform("t").Rollout.ID
	tally := w.wantVerdict("t", id, "waiting").Tally
	wantEqual(t, "every record differed", tally.Records >= 100 && tally.Differences == tally.Records, true)

	t.Log("it waits over a restart, and holds the transform, while the old revision runs")
	w.restartOnAnEmptyDisk()
	w.waitRecords(out, len(w.read(out))+100)
	w.wantVerdict("t", id, "waiting")
	another := configured(spec, "FIELD=name")
	another.Guard = &harness.Guard{}
	wantProblem(t, w.request("PUT", harness.TransformPath("t"), another).Problem(), 409, "rollout-in-progress")

	t.Log("cancelled, it can no longer be promoted")
	w.cli("cancel", "t")
	w.wantVerdict("t", id, "cancelled")
	w.wantRefusal([]string{"promote", "t"}, "rollout")
	sent := load.finish()
	wantEqual(t, "the revision", w.drain("t").Revision, 1)
	wantEqual(t, "outputs", len(w.read(out)), len(sent))
	wantAbsent(t, "the output", w.topicText(out), privateDomain)
}

func TestPromoteEndsTheWaitOnce(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	other := w.via(w.startHost())
	spec := w.pipe("t", "puppet", 2)
	spec.Stamp = true
	in, out, path := spec.Inputs[0], spec.Outputs[0], harness.TransformPath("t")+"/promote"
	w.put("t", spec)
	w.waitOwners("t", 2, 2)
	load := w.startStream(in, roundRobin(2))

	t.Log("a candidate that agrees needs nobody")
	other.cli("deploy", "--name", "t", "--version", "1", "--set", "UNUSED=1", "--guard", "--guard-records", "50")

	id := w.startRollout("t", configured(spec, "TAG=new"), harness.Guard{Records: 50})
	other.wantVerdict("t", id, "waiting")
	other.wantStatus(200, "POST", path, nil, "Idempotency-Key: once", "Ichido-Author: noor")
	w.wantStatus(200, "POST", path, nil, "Idempotency-Key: once", "Ichido-Author: noor")
	wantContains(t, "the reason", w.wantVerdict("t", id, "promoted").Reason, "noor")
	w.wantRefusal([]string{"promote", "t"}, "rollout")
	w.waitStamped(out, 3, 2)

	load.finish()
	w.drain("t")
	w.wantCopy(in, out)
	for _, r := range w.read(out) {
		wantEqual(t, "only revision 3 tags", headerOf(r, "tag") == "new", stampOf(t, r, "revision") == 3)
	}
	wantList(t, "the changes", w.historyOf("t").changes(), []string{"create", "promote", "promote"})
}
