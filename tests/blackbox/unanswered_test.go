package blackbox

import (
	"errors"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"ichido/tests/harness"
	"ichido/tests/proxy"
)

// In each of these, the broker carries out a request but the host gives up before it hears.

func lateAnswerToACommit(t *testing.T, w *world, between *proxy.Proxy) {
	const workers = 4
	spec := w.pipe("t", "identity", workers)
	spec.Workers = workers
	in, out := spec.Inputs[0], spec.Outputs[0]
	sendToEach := func(value string) {
		var records []*kgo.Record
		for partition := range int32(workers) {
			records = append(records, onPartition(partition, value)...)
		}
		w.produce(in, records...)
	}
	w.put("t", spec)
	group := w.waitOwners("t", 1, workers).Status.Group
	release := between.Stall(func(request kmsg.Request) bool {
		end, is := request.(*kmsg.EndTxnRequest)
		return is && strings.HasPrefix(end.TransactionalID, group)
	})
	defer release()
	sendToEach("in doubt")
	waitUntil(t, "every commit to fail", func() error {
		return harness.Unless(strings.Count(w.host.Log(), "lingering at after-failed-commit") >= workers)
	})
	release()

	sendToEach("after")
	waitUntil(t, "the host to go on", func() error {
		if !w.host.Running() {
			return harness.GiveUp(errors.New("it has died"))
		}
		return harness.Unless(len(w.read(out)) >= 2*workers)
	})
	w.drain("t")
	w.wantCopy(in, out)
}

// No session follows to end the transaction, and readers of the output would wait behind it.
func unansweredOffsetsWhileStopping(t *testing.T, w *world, between *proxy.Proxy) {
	spec := w.pipe("t", "identity", 1)
	group := w.deploy("t", spec).Status.Group
	id := group + "." + hostID(t, w.host) + ".0"
	w.send(spec.Inputs[0], "before")
	w.drain("t")
	var stalled atomic.Bool
	release := between.Stall(func(request kmsg.Request) bool {
		commit, is := request.(*kmsg.TxnOffsetCommitRequest)
		if is && commit.Group == group {
			stalled.Store(true)
		}
		return is && commit.Group == group
	})
	defer release()
	w.send(spec.Inputs[0], "aborted")
	waitUntil(t, "offsets to be sent", func() error { return harness.Unless(stalled.Load()) })
	noError(t, w.host.Signal(syscall.SIGTERM))
	_, err := w.host.WaitExit(harness.Patience)
	noError(t, err)
	found, err := w.kafka.Admin.DescribeTransactions(t.Context(), id)
	noError(t, err)
	wantEqual(t, "the transaction's state", found[id].State, "Empty")

	release()
	noError(t, w.host.Restart())
	w.drain("t")
	w.wantValues(spec.Outputs[0], "before", "aborted")
}

// The worker holds a place in the group, but has yet to hear the id that it must leave under.
func stopWhileJoining(t *testing.T, w *world, between *proxy.Proxy) {
	var group atomic.Pointer[string]
	release := between.Stall(func(request kmsg.Request) bool {
		join, is := request.(*kmsg.JoinGroupRequest)
		ours := is && strings.HasPrefix(join.Group, w.internal(""))
		if ours {
			group.Store(&join.Group)
		}
		return ours
	})
	defer release()
	members := func() int { return len(w.describeGroup(*group.Load()).Members) }
	w.put("t", w.pipe("t", "identity", 1))
	waitUntil(t, "the worker to be admitted", func() error { return harness.Unless(group.Load() != nil && members() == 1) })
	noError(t, w.host.Signal(syscall.SIGTERM))
	waitUntil(t, "the worker to hear of the stop", func() error {
		return harness.Unless(!w.host.Running() || strings.Contains(w.host.Log(), "in order to leave it"))
	})
	release()
	_, err := w.host.WaitExit(harness.Patience)
	noError(t, err)
	wantEqual(t, "members left in the group", members(), 0)
}

// Taken for "nothing that late", the silence would start the partition at its end.
func unansweredSearchByTime(t *testing.T, w *world, between *proxy.Proxy) {
	spec := w.pipe("t", "identity", 1)
	spec.Start = time.Now().Add(-time.Hour).Format(time.RFC3339)
	w.send(spec.Inputs[0], "not to be skipped")
	release := between.Stall(func(request kmsg.Request) bool {
		list, is := request.(*kmsg.ListOffsetsRequest)
		return is && list.Topics[0].Topic == spec.Inputs[0] && list.Topics[0].Partitions[0].Timestamp >= 0
	})
	defer release()
	_, err := w.host.API.Put("t", spec)
	wantProblem(t, err, 503, "kafka-unavailable")

	release()
	waitUntil(t, "the deploy to be accepted", func() error {
		_, err := w.host.API.Put("t", spec)
		return err
	})
	w.drain("t")
	w.wantValues(spec.Outputs[0], "not to be skipped")
}

// Only a replay of everything can do without knowing how far the transform has come.
func unansweredOffsetsAtAReset(t *testing.T, w *world, between *proxy.Proxy) {
	spec := w.pipe("t", "identity", 1)
	w.send(spec.Inputs[0], "a")
	w.put("t", spec)
	group := w.drain("t").Status.Group
	w.cli("pause", "t")
	w.waitState("t", "paused")
	release := between.Stall(func(request kmsg.Request) bool {
		fetch, is := request.(*kmsg.OffsetFetchRequest)
		return is && (fetch.Group == group || len(fetch.Groups) > 0 && fetch.Groups[0].Group == group)
	})
	defer release()
	wantProblem(t, w.host.API.Reset("t", harness.Reset{To: "latest"}), 503, "kafka-unavailable")
	noError(t, w.host.API.Reset("t", harness.Reset{To: "earliest"}))

	release()
	w.send(spec.Inputs[0], "b")
	w.resumeAndDrain("t")
	w.wantValues(spec.Outputs[0], "a", "a", "b")
}
