package blackbox

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"ichido/tests/harness"
)

func TestRoutedTransformSpeaksOfOriginalPlaces(t *testing.T) {
	t.Parallel()
	sideBySide(t, map[string]func(*world, string){
		"letters":      routedLetterIsRedrivenToItsKeysState,
		"halt":         routedHaltStopsOneTaskAndIsSkipped,
		"reset":        routedResetGoesByTheInputsOffsets,
		"reset-halted": resetPassesOverRoutedRecords,
		"trimmed":      routedTopicIsTrimmedAndDeleted,
	})
}

// The keys of routedSpec's two tasks.
var keyA, keyB = keyOfTask(0, 2), keyOfTask(1, 2)

// routedSpec is a chainSpec with two tasks on three partitions, so that no task has the number 2.
// It fails a value that holds "bad".
func (w *world) routedSpec(name string) harness.Spec {
	w.t.Helper()
	spec := configured(w.chainSpec(name, 3), "FAIL_ON=bad")
	spec.Tasks = 2
	return spec
}

// routedTopicOf returns a transform's routed topic, which must exist.
func (w *world) routedTopicOf(name string) string {
	w.t.Helper()
	topic := w.changelogOf(name) + ".routed"
	_, err := w.kafka.EndOffsets(topic)
	noError(w.t, err)
	return topic
}

func (w *world) waitTrimmed(topic string) {
	w.t.Helper()
	waitUntil(w.t, topic+" to be trimmed", func() error {
		starts, err := w.kafka.Admin.ListStartOffsets(w.t.Context(), topic)
		if err != nil {
			return err
		}
		for partition, end := range w.endsOf(topic)[0] {
			// A transaction's marker may stay.
			if start := starts[topic][partition].Offset; end-start > 1 {
				return fmt.Errorf("partition %d holds the offsets from %d to %d", partition, start, end)
			}
		}
		return nil
	})
}

func (w *world) waitLag(name string, lag int64) {
	w.t.Helper()
	w.waitFor(name, fmt.Sprint("to lag by ", lag), func(t harness.Transform) bool { return t.Status.Lag != nil && *t.Status.Lag == lag })
}

// haltTaskOfKeyA leaves two records of keyA waiting in the routed topic, at the offsets 1 and 3 of
// partition 2. The records of keyB around them are handled.
func (w *world) haltTaskOfKeyA(name string, spec harness.Spec) (sent []*kgo.Record) {
	w.t.Helper()
	sent = []*kgo.Record{
		placedOn(2, keyA, "a0"), placedOn(2, keyA, "a1 bad"), placedOn(2, keyB, "b0"), placedOn(2, keyA, "a2"), placedOn(2, keyB, "b1"),
	}
	w.produce(spec.Inputs[0], sent...)
	w.put(name, spec)
	w.waitHaltedAt(name, 2, 1)
	w.waitRecords(spec.Outputs[0], 3)
	w.waitOffsets(name, 0, 0, 1)
	return sent
}

func routedLetterIsRedrivenToItsKeysState(w *world, name string) {
	spec := configured(w.deadLettering(w.routedSpec(name)), "SCRIPT=echo; count")
	in := spec.Inputs[0]
	original := placedOn(2, keyB, "bad")
	original.Headers = []kgo.RecordHeader{{Key: "h", Value: []byte("v")}}
	w.produce(in, placedOn(2, keyB, "!count"), placedOn(2, keyA, "!drop"), placedOn(2, keyA, "!drop"), original)
	w.put(name, spec)
	w.drain(name)
	letters := w.deadLetters(name, 5)
	wantList(w.t, "the letters", describeLetters(letters), []string{"bad from 2/3, redriven false"})
	wantEqual(w.t, "its topic and headers", []any{letters[0].Error.Topic, letters[0].Record.Headers},
		[]any{in, []harness.Header{{Name: "h", Value: []byte("v")}}})

	w.deploy(name, configured(spec, "FAIL_ON=nothing"))
	for range 2 {
		noError(w.t, w.host.API.Redrive(name))
		values := w.waitRedriven(name, spec, 3)
		var seen harness.Record
		noError(w.t, json.Unmarshal([]byte(values[1]), &seen))
		wantEqual(w.t, "what the guest saw", []any{seen.Topic, *seen.Partition, *seen.Offset, *seen.Timestamp, len(seen.Headers)},
			[]any{in, int32(2), int64(3), original.Timestamp.UnixMilli(), 1})
		wantList(w.t, "the count", values[2:], []string{"2"})
	}
	wantList(w.t, "the letters", describeLetters(w.deadLetters(name, 5)), []string{"bad from 2/3, redriven true"})
}

func routedHaltStopsOneTaskAndIsSkipped(w *world, name string) {
	spec := w.deadLettering(w.routedSpec(name))
	spec.OnError = "halt"
	in := spec.Inputs[0]
	sent := w.haltTaskOfKeyA(name, spec)
	w.wantChains(spec, sent[:1], sent[2:3], sent[4:])
	w.waitLag(name, 4)
	halted := w.waitHalt(name, "record-failed")
	wantEqual(w.t, "the halted partition", []any{halted.Topic, *halted.Offset, *halted.End}, []any{in, int64(1), int64(5)})

	wantProblem(w.t, w.host.API.Skip(name, harness.Skip{Topic: in, Partition: 0, Offset: 1}), 409, "not-halted")
	noError(w.t, w.host.API.Skip(name, harness.Skip{Topic: in, Partition: 2, Offset: 1, DeadLetter: true}))
	w.drain(name)
	w.wantChains(spec, sent[:1], sent[2:])
	w.waitLag(name, 0)
	wantList(w.t, "the letters", describeLetters(w.deadLetters(name, 5)), []string{"a1 bad from 2/1, redriven false"})

	w.t.Log("handled tells the revisions apart")
	revision := w.deploy(name, configured(spec, "TAG=next")).Revision
	w.produce(in, placedOn(2, keyB, "b2"), placedOn(1, keyA, "a3"))
	w.drain(name)
	w.wantHandledBy(name, in, 2, 0, 1)
	w.wantHandledBy(name, in, 2, 4, 1)
	w.wantHandledBy(name, in, 2, 5, revision)
	w.wantHandledBy(name, in, 1, 0, revision)
}

func routedResetGoesByTheInputsOffsets(w *world, name string) {
	spec := configured(w.routedSpec(name), "SCRIPT=count")
	in := spec.Inputs[0]
	w.produce(in, placedOn(2, keyA, ""), placedOn(2, keyB, ""), placedOn(2, keyA, ""), placedOn(0, keyB, ""))
	w.put(name, spec)
	w.waitOffsets(name, 1, 0, 3)
	w.pause(name)
	w.produce(in, placedOn(1, keyB, ""), placedOn(1, keyB, ""))
	w.waitLag(name, 2)

	w.cli("reset", name, "--offset", in+":2=2", "--state", "keep", "--force")
	w.waitOffsets(name, 1, 0, 2)
	w.waitLag(name, 3)
	w.resumeAndDrain(name)
	counts := func(a, b int) []string { return []string{fmt.Sprint(keyA, "=", a), fmt.Sprint(keyB, "=", b)} }
	state, _ := w.stateOf(name, "prefix=")
	wantInAnyOrder(w.t, "the counts with one record replayed", state, counts(3, 4))

	w.pauseAndReset(name, harness.Reset{To: "earliest", State: "clear"})
	w.waitRecords(spec.Outputs[0], 7+6)
	w.drain(name)
	state, _ = w.stateOf(name, "prefix=")
	wantInAnyOrder(w.t, "the counts from an empty state", state, counts(2, 4))
	wantEqual(w.t, "the outputs", len(w.read(spec.Outputs[0])), 7+6)
}

func resetPassesOverRoutedRecords(w *world, name string) {
	spec := w.routedSpec(name)
	in := spec.Inputs[0]
	sent := w.haltTaskOfKeyA(name, spec)
	w.pause(name)
	amongThem := harness.Reset{Offsets: []harness.Offset{{Topic: in, Partition: 2, Offset: 3}}, State: "keep"}
	wantProblem(w.t, w.host.API.Reset(name, amongThem), 422, "invalid-request", in)

	w.pauseAndReset(name, harness.Reset{To: "latest", State: "keep"})
	later := []*kgo.Record{placedOn(2, keyA, "a3"), placedOn(2, keyB, "b2")}
	w.produce(in, later...)
	w.drain(name)
	w.wantChains(spec, sent[:1], sent[2:3], sent[4:], later)
}

func routedTopicIsTrimmedAndDeleted(w *world, name string) {
	spec := w.routedSpec(name)
	sent := w.haltTaskOfKeyA(name, spec)
	first := w.routedTopicOf(name)

	w.t.Log("trimming spares what a halted task has yet to read")
	more := firstOf(500, func(i int) *kgo.Record { return placedOn(1, keyB, fmt.Sprint("more", i)) })
	w.produce(spec.Inputs[0], more...)
	waitUntil(w.t, "the other task's records to go", func() error {
		starts, err := w.kafka.Admin.ListStartOffsets(w.t.Context(), first)
		noError(w.t, err)
		return harness.Unless(starts[first][1].Offset >= 500)
	})
	w.put(name, configured(spec, "FAIL_ON=nothing"))
	w.drain(name)
	w.wantChains(spec, sent, more)
	w.waitTrimmed(first)

	waitGone := func(prefix string) {
		waitUntil(w.t, prefix+" to go", func() error {
			left, err := w.kafka.Topics(prefix)
			noError(w.t, err)
			return harness.Unless(len(left) == 0)
		})
	}
	w.pauseAndReset(name, harness.Reset{To: "latest", State: "clear"})
	waitGone(first)
	group := w.transform(name).Status.Group
	noError(w.t, w.host.API.Delete(name))
	waitGone(group)
}
