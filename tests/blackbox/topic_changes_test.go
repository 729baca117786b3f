package blackbox

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"ichido/tests/harness"
)

// Newer brokers call an unknown group an error; older ones call it empty.
func ignoringMissingGroup(err error) error {
	if errors.Is(err, kerr.GroupIDNotFound) {
		return nil
	}
	return err
}

// waitGroupEmpty waits until no worker is in the group, so that none can commit.
func (w *world) waitGroupEmpty(group string) {
	w.t.Helper()
	waitUntil(w.t, group+" to be empty", func() error {
		groups, err := w.kafka.Admin.DescribeGroups(context.Background(), group)
		if members := len(groups[group].Members); members > 0 {
			return fmt.Errorf("it has %d members", members)
		}
		return ignoringMissingGroup(errors.Join(err, groups.Error()))
	})
}

// pauseAndReset takes the documented way out of a halt that needs a new position.
func (w *world) pauseAndReset(name string, reset harness.Reset) {
	w.t.Helper()
	_, err := w.host.API.Pause(name)
	noError(w.t, err)
	noError(w.t, w.host.API.Reset(name, reset))
	_, err = w.host.API.Resume(name)
	noError(w.t, err)
	w.waitState(name, "running")
}

// deleteRecordsBefore does to a topic's partition 0 what retention would.
func (w *world) deleteRecordsBefore(topic string, offset int64) {
	w.t.Helper()
	var upTo kadm.Offsets
	upTo.AddOffset(topic, 0, offset, -1)
	// A broker describes a new cleanup.policy a moment before its log follows it.
	waitUntil(w.t, "the records to be deleted", func() error {
		deleted, err := w.kafka.Admin.DeleteRecords(w.t.Context(), upTo)
		return errors.Join(err, deleted.Error())
	})
}

// copierPast starts a transform "t" that has copied the given values.
func copierPast(t *testing.T, values ...string) (w *world, in, out string) {
	t.Helper()
	w = newWorld(t)
	spec := w.pipe("t", "identity", 1)
	w.send(spec.Inputs[0], values...)
	w.put("t", spec)
	w.drain("t")
	return w, spec.Inputs[0], spec.Outputs[0]
}

func TestAddedPartitionsAreReadFromTheirBeginning(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	spec := w.pipe("t", "identity", 1)
	in, out := spec.Inputs[0], spec.Outputs[0]
	w.send(in, "before the start")
	spec.Start = "latest"
	w.deploy("t", spec)

	noError(t, w.kafka.GrowTopic(in, 2))
	w.produce(in, onPartition(1, "added while running")...)
	w.drain("t")
	w.stopHost(w.host)
	noError(t, w.kafka.GrowTopic(in, 3))
	w.produce(in, onPartition(2, "added while stopped")...)
	noError(t, w.host.Restart())
	w.drain("t")
	w.wantValues(out, "added while running", "added while stopped")
}

// The client joins again by itself when an input grows. An assignment that was still waiting would
// then commit under a generation in which its partitions may be another's.
func TestAssignmentOvertakenByAGrowingInputIsRefused(t *testing.T) {
	t.Parallel()
	w := emptyWorld(t)
	noError(t, w.newHost(harness.HostOptions{
		Env:   []string{"ICHIDO_LINGER_AT=after-join"},
		Flags: []string{"-X", "topic.metadata.refresh.interval.ms=100"},
	}).Restart())
	spec := w.pipe("t", "identity", 1)
	in, partitions := spec.Inputs[0], 1
	w.send(in, "first")
	w.put("t", spec)
	waitUntil(t, "an assignment to be refused", func() error {
		partitions++
		noError(t, w.kafka.GrowTopic(in, partitions))
		return harness.Unless(strings.Contains(w.host.Log(), "the group moved on before its assignment was taken"))
	})
	w.produce(in, onPartition(int32(partitions-1), "last")...)
	w.drain("t")
	wantInAnyOrder(t, "the outputs", valuesOf(w.read(spec.Outputs[0])), []string{"first", "last"})
}

func TestInputDeletedThenRecreated(t *testing.T) {
	t.Parallel()
	w, in, out := copierPast(t, "old0", "old1")
	noError(t, w.kafka.DeleteTopic(in))
	wantContains(t, "the problem", w.waitProblem("t", "input-missing").Message, in)

	noError(t, w.kafka.CreateTopic(in, 1))
	w.send(in, "new0", "new1", "new2")
	wantContains(t, "the remedy", w.waitHalt("t", "input-recreated").Halt.Remedy, "reset")
	w.wantValues(out, "old0", "old1")

	w.pauseAndReset("t", harness.Reset{To: "earliest"})
	w.drain("t")
	w.wantValues(out, "old0", "old1", "new0", "new1", "new2")
}

// In one and the same log, such a reset never moves an offset back.
func TestResetToLatestInAShorterLog(t *testing.T) {
	t.Parallel()
	w, in, out := copierPast(t, "old0", "old1")
	noError(t, w.kafka.DeleteTopic(in))
	noError(t, w.kafka.CreateTopic(in, 1))
	w.send(in, "passed over")
	w.waitHalt("t", "input-recreated")
	w.pauseAndReset("t", harness.Reset{To: "latest"})
	w.send(in, "new1", "new2")
	w.drain("t")
	w.wantValues(out, "old0", "old1", "new1", "new2")
}

// The new log is longer than the old, so a consumer that only trusted its position would skip records.
func TestInputRecreatedWhileTheHostSeesNothing(t *testing.T) {
	t.Parallel()
	for _, how := range []string{"stopped", "frozen"} {
		t.Run(how, func(t *testing.T) {
			t.Parallel()
			w, in, out := copierPast(t, "old0", "old1")
			wake := w.host.Restart
			if how == "frozen" {
				wake = w.host.Thaw
				noError(t, w.host.Freeze())
			} else {
				w.stopHost(w.host)
			}
			noError(t, w.kafka.DeleteTopic(in))
			noError(t, w.kafka.CreateTopic(in, 1))
			w.send(in, "new0", "new1")
			w.send(in, "new2")
			noError(t, wake())
			w.waitHalt("t", "input-recreated")
			w.wantValues(out, "old0", "old1")

			w.pauseAndReset("t", harness.Reset{To: "earliest"})
			w.drain("t")
			w.wantValues(out, "old0", "old1", "new0", "new1", "new2")
		})
	}
}

func TestRetentionOvertakesTheCommittedOffset(t *testing.T) {
	t.Parallel()
	w, in, out := copierPast(t, "seen")
	w.stopHost(w.host)
	w.send(in, "lost0", "lost1", "kept")
	w.deleteRecordsBefore(in, 3)

	noError(t, w.host.Restart())
	wantContains(t, "the remedy", w.waitHalt("t", "offset-out-of-range").Halt.Remedy, "reset")
	w.wantValues(out, "seen")

	w.pauseAndReset("t", harness.Reset{To: "earliest"})
	w.drain("t")
	w.wantValues(out, "seen", "kept")
}

func TestExpiredOffsetsAreNotAFirstStart(t *testing.T) {
	t.Parallel()
	w, in, out := copierPast(t, "a", "b")
	group := w.transform("t").Status.Group
	w.stopHost(w.host)
	noError(t, w.host.Wipe())
	w.waitGroupEmpty(group)
	_, err := w.kafka.Admin.DeleteGroup(context.Background(), group)
	noError(t, err)
	w.send(in, "c")

	noError(t, w.host.Restart())
	wantContains(t, "the remedy", w.waitHalt("t", "offsets-expired").Halt.Remedy, "reset")
	w.wantValues(out, "a", "b")

	w.pauseAndReset("t", harness.Reset{Offsets: []harness.Offset{{Topic: in, Offset: 2}}})
	w.drain("t")
	w.wantValues(out, "a", "b", "c")
}

func TestDeletedOutputBlamesNoRecord(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	spec := w.pipe("t", "identity", 1)
	in, out := spec.Inputs[0], spec.Outputs[0]
	spec.OnError = "skip" // a record that was blamed would be lost
	w.send(in, "gone with the topic")
	w.put("t", spec)
	w.drain("t")

	noError(t, w.kafka.DeleteTopic(out))
	w.send(in, "a", "b")
	wantContains(t, "the problem", w.waitProblem("t", "output-missing").Message, out)

	noError(t, w.kafka.CreateTopic(out, 1))
	w.drain("t")
	w.wantValues(out, "a", "b")
	wantEqual(t, "errors", w.waitState("t", "running").Status.Errors, 0)
}
