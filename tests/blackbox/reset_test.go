package blackbox

import (
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"ichido/tests/harness"
	"ichido/tests/proxy"
)

// waitOffsets waits until a transform's committed offsets are these, by partition.
func (w *world) waitOffsets(name string, want ...int64) {
	w.t.Helper()
	waitUntil(w.t, fmt.Sprint("the offsets ", want), func() error {
		offsets, err := w.host.API.Offsets(name)
		got := make([]int64, len(offsets))
		for _, offset := range offsets {
			got[offset.Partition] = offset.Offset
		}
		if err == nil && !slices.Equal(got, want) {
			err = fmt.Errorf("they are %+v", offsets)
		}
		return err
	})
}

func (w *world) pause(name string) {
	w.t.Helper()
	w.cli("pause", name)
	w.waitState(name, "paused")
}

// resumeAndDrain returns once a paused transform has caught up.
func (w *world) resumeAndDrain(name string) {
	w.t.Helper()
	w.cli("resume", name)
	w.waitState(name, "running")
	w.drain(name)
}

func TestPauseHoldsAcrossARestartAndLosesNothing(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	spec := w.pipe("t", "identity", 2)
	in, out := spec.Inputs[0], spec.Outputs[0]
	group := w.deploy("t", spec).Status.Group
	load := w.startStream(in, roundRobin(2))
	w.waitRecords(out, 100)
	w.pause("t")
	held := len(w.read(out))
	w.onlyMember(group) // an empty group's offsets would expire
	w.stopHost(w.host)
	noError(t, w.host.Restart())
	w.waitState("t", "paused")
	waiting := int64(len(load.finish()) - held)
	w.waitLag("t", waiting)
	wantEqual(t, "records are waiting", waiting > 0, true)
	wantEqual(t, "outputs while paused", len(w.read(out)), held)
	w.resumeAndDrain("t")
	w.wantCopy(in, out)
}

func TestEveryFormOfReset(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	other := w.via(w.startHost())
	spec := w.pipe("t", "identity", 2)
	in, out, path := spec.Inputs[0], spec.Outputs[0], harness.TransformPath("t")+"/offsets"
	start := time.Now().Add(-time.Hour).Truncate(time.Second).UTC()
	minute := func(n int) time.Time { return start.Add(time.Duration(n) * time.Minute) }
	for i := range 3 {
		w.produce(in, &kgo.Record{Partition: 0, Timestamp: minute(2 * i), Value: fmt.Append(nil, "a", i)},
			&kgo.Record{Partition: 1, Timestamp: minute(i), Value: fmt.Append(nil, "b", i)})
	}
	w.put("t", spec)
	w.waitOwners("t", 2, 2)
	w.drain("t")
	wantProblem(t, w.host.API.Reset("t", harness.Reset{To: "earliest"}), 409, "not-paused")
	w.wantRefusal([]string{"reset", "t", "--to", "earliest"}, "pause")

	want := [][]string{{"a0", "a1", "a2"}, {"b0", "b1", "b2"}}
	for _, c := range []struct {
		flags   []string
		offsets []int64
	}{
		{[]string{"--to", "earliest"}, []int64{0, 0}},
		// The second partition has nothing that late, so it goes to its end.
		{[]string{"--to", minute(3).In(time.FixedZone("", 9*3600)).Format(time.RFC3339)}, []int64{2, 3}},
		{[]string{"--offset", in + ":1=1"}, []int64{3, 1}},
	} {
		t.Log(c.flags)
		w.pause("t")
		other.cli(append([]string{"reset", "t"}, c.flags...)...)
		w.waitOffsets("t", c.offsets...)
		w.resumeAndDrain("t")
		for partition, from := range c.offsets {
			want[partition] = append(want[partition], want[partition][from:3]...)
		}
		w.wantValues(out, slices.Concat(want...)...)
	}
	w.wantHandledBy("t", in, 0, 0, 1, 3)

	t.Log("latest passes over what is waiting, but not what comes after the request")
	w.pause("t")
	w.send(in, "passed over")
	var accepted struct{ Offsets []harness.Offset }
	reply, err := w.host.API.Call("PATCH", path, harness.Reset{To: "latest"}, &accepted, "Idempotency-Key: latest")
	noError(t, err)
	wantEqual(t, "the answer", []any{reply.Status, accepted.Offsets},
		[]any{202, []harness.Offset{{Topic: in, Offset: 4}, {Topic: in, Partition: 1, Offset: 3}}})
	w.send(in, "wanted")
	other.wantStatus(202, "PATCH", path, harness.Reset{To: "latest"}, "Idempotency-Key: latest")

	for named, reset := range map[string]harness.Reset{
		"RFC 3339": {To: "yesterday"},
		"999":      {Offsets: []harness.Offset{{Topic: in, Offset: 999}}},
		"77":       {Offsets: []harness.Offset{{Topic: in, Partition: 77}}},
		out:        {Offsets: []harness.Offset{{Topic: out}}},
		"offsets":  {To: "earliest", Offsets: []harness.Offset{{Topic: in}}},
		"to":       {},
	} {
		wantProblem(t, w.host.API.Reset("t", reset), 422, "invalid-request", named)
	}
	w.resumeAndDrain("t")

	t.Log("a new owner applies no reset again")
	w.stopHost(other.host)
	w.waitOwners("t", 1, 1)
	w.produce(in, append(onPartition(0, "last"), onPartition(1, "last")...)...)
	w.drain("t")
	w.wantValues(out, slices.Concat(want[0], []string{"wanted", "last"}, want[1], []string{"last"})...)
	offsets, err := w.host.API.Offsets("t")
	noError(t, err)
	wantEqual(t, "the first partition", offsets[0], harness.Offset{Topic: in, Offset: 6, End: 6})
}

func TestResetKeepsOrClearsState(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	spec := w.counterSpec(1)
	in, out := spec.Inputs[0], spec.Outputs[0]
	w.send(in, "!put early 1")
	w.produce(in, keyed("k", ""), keyed("k", ""))
	w.put("t", spec)
	w.drain("t")
	replay := []string{"reset", "t", "--offset", in + ":0=1"}

	w.pause("t")
	wantEqual(t, "the field", wantProblem(t, w.host.API.Reset("t", harness.Reset{To: "earliest"}), 422, "invalid-request").Field, "state")
	w.cli(append(replay, "--state", "keep", "--force")...)
	w.resumeAndDrain("t")
	w.wantValues(out, "1", "2", "3", "4")
	w.wantState("t", "prefix=", "early=1", "k=4")

	t.Log("cleared state stays cleared when it is rebuilt from Kafka")
	w.pause("t")
	w.cli(append(replay, "--state", "clear")...)
	w.resumeAndDrain("t")
	w.wantState("t", "prefix=", "k=2")
	w.stopHost(w.host)
	noError(t, w.host.Wipe())
	noError(t, w.host.Restart())
	w.produce(in, keyed("k", ""))
	w.drain("t")
	w.wantState("t", "prefix=", "k=3")
	w.wantValues(out, "1", "2", "3", "4", "1", "2", "3")
}

func TestClearingStateDropsTimersAndEventTime(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	spec := w.pipe("t", "puppet", 1)
	spec.State, spec.Time = true, inOrder()
	in, start := spec.Inputs[0], time.Now().Add(-time.Hour).UnixMilli()
	w.produce(in, recordAt(start, "!timer event stale +1000"))
	w.put("t", spec)
	w.drain("t")
	w.pauseAndReset("t", harness.Reset{To: "latest", State: "clear"})
	w.produce(in, recordAt(start+2000, "!now event"), recordAt(start+3000, "after"))
	w.drain("t")
	w.wantValues(spec.Outputs[0], "", "after")
}

// It runs on through the pause, so a reset must wait for it: its offsets are still moving.
func hostThatIsLateForAReset(t *testing.T, w *world, between *proxy.Proxy) {
	spec := w.pipe("t", "identity", 2)
	in, out := spec.Inputs[0], spec.Outputs[0]
	sendToBoth := func(value string) { w.produce(in, append(onPartition(0, value), onPartition(1, value)...)...) }
	punctual := w.via(w.startHost())
	catalog := w.topicID(w.internal("catalog"))
	w.put("t", spec)
	w.waitOwners("t", 2, 2)
	var deaf atomic.Bool
	release := between.Stall(func(request kmsg.Request) bool {
		if fetchOf(request, catalog) == nil {
			return false
		}
		deaf.Store(true)
		return true
	})
	defer release()
	waitUntil(t, "the catalog to be held back", func() error { return harness.Unless(deaf.Load()) })
	punctual.cli("pause", "t")
	sendToBoth("during")
	w.waitRecords(out, 1)
	wantProblem(t, punctual.host.API.Reset("t", harness.Reset{To: "latest"}), 409, "not-paused", in)

	release()
	punctual.cli("reset", "t", "--offset", in+":0=0", "--offset", in+":1=0")
	punctual.cli("reset", "t", "--to", "latest")
	w.resumeAndDrain("t")
	sendToBoth("after")
	w.drain("t")
	wantInAnyOrder(t, "the outputs", valuesOf(w.read(out)), []string{"during", "after", "after"})
}
