package blackbox

import (
	"encoding/json"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"ichido/tests/harness"
)

func (w *world) deadLetters(name string, limit int) []harness.Letter {
	w.t.Helper()
	letters, err := w.host.API.DeadLetters(name, limit)
	noError(w.t, err)
	return letters
}

func describeLetters(letters []harness.Letter) (lines []string) {
	for _, letter := range letters {
		lines = append(lines, fmt.Sprintf("%s from %d/%d, redriven %t", letter.Record.Value, letter.Error.Partition, letter.Error.Offset, letter.Redriven))
	}
	return lines
}

// waitRedriven waits for the outputs of a redrive. It then passes a record through each partition
// and waits until none is redriving, so that a duplicate would have come by its return.
func (w *world) waitRedriven(name string, spec harness.Spec, outputs int) (values []string) {
	w.t.Helper()
	const marker = "!drop"
	w.waitRecords(spec.Outputs[0], outputs)
	for _, p := range w.transform(name).Status.Partitions {
		w.produce(p.Topic, onPartition(p.Partition, marker)...)
	}
	w.drain(name)
	w.waitFor(name, "to finish its redrive", func(t harness.Transform) bool {
		return t.Status.State == "running" && !slices.ContainsFunc(t.Status.Partitions, func(p harness.Partition) bool { return p.Redriving })
	})
	return valuesOf(w.read(spec.Outputs[0]))
}

func TestBrowseAndRedriveDeadLetters(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	spec := configured(w.deadLettering(w.pipe("t", "puppet", 1)), "FAIL_ON=bad")
	in, letters, path := spec.Inputs[0], spec.DeadLetterTopic, harness.TransformPath("t")+"/redrive"
	w.deploy("t", spec)
	wantList(t, "letters at first", describeLetters(w.deadLetters("t", 50)), nil)
	w.send(in, "good", "bad one", "bad twice", "bad two")
	w.drain("t")

	t.Log("another transform's letters, and strangers' records, share the topic")
	neighbour := configured(w.pipe("n", "puppet", 1), "FAIL_ON=bad")
	neighbour.OnError, neighbour.DeadLetterTopic = "dead-letter", letters
	w.send(neighbour.Inputs[0], "bad neighbour")
	w.put("n", neighbour)
	w.drain("n")
	w.send(letters, "no letter at all")
	wantList(t, "the letters", describeLetters(w.deadLetters("t", 50)), []string{
		"bad two from 0/3, redriven false", "bad twice from 0/2, redriven false", "bad one from 0/1, redriven false",
	})
	newest := w.deadLetters("t", 1)
	wantList(t, "the newest letter", describeLetters(newest), []string{"bad two from 0/3, redriven false"})
	cause := newest[0].Error
	wantEqual(t, "its cause", []any{cause.Topic, cause.Kind, cause.Message, cause.Version, cause.Timestamp, len(newest[0].Record.Headers)},
		[]any{in, "error", "refused by FAIL_ON", 1, w.read(in)[3].Timestamp.UnixMilli(), 0})
	wantContains(t, "dead-letters", w.cli("dead-letters", "t"), "bad one", "refused by FAIL_ON")
	wantEqual(t, "dead-letters --json", cliJSON[struct{ Letters []harness.Letter }](w, "dead-letters", "t").Letters, w.deadLetters("t", 50))

	t.Log("a record that fails again becomes a new letter, which the same request leaves alone")
	w.deploy("t", configured(spec, "FAIL_ON=twice"))
	accepted := w.wantStatus(202, "POST", path, nil, "Idempotency-Key: first")
	var bounds struct {
		Topic string
		Ends  []int64
	}
	noError(t, json.Unmarshal(accepted.Body, &bounds))
	wantEqual(t, "the redrive's bounds", []any{bounds.Topic, len(bounds.Ends)}, []any{letters, 1})
	wantList(t, "the outputs", w.waitRedriven("t", spec, 3), []string{"good", "bad one", "bad two"})
	w.deploy("t", configured(spec, "FAIL_ON=nothing"))
	w.wantStatus(202, "POST", path, nil, "Idempotency-Key: first")
	wantList(t, "the outputs", w.waitRedriven("t", spec, 3), []string{"good", "bad one", "bad two"})
	wantList(t, "the letters", describeLetters(w.deadLetters("t", 50)), []string{
		"bad twice from 0/2, redriven false",
		"bad two from 0/3, redriven true", "bad twice from 0/2, redriven true", "bad one from 0/1, redriven true",
	})

	t.Log("new requests take only what is left")
	w.cli("redrive", "t")
	w.cli("redrive", "t")
	wantList(t, "the outputs", w.waitRedriven("t", spec, 4), []string{"good", "bad one", "bad two", "bad twice"})
	w.wantValues(in, "good", "bad one", "bad twice", "bad two", "!drop", "!drop", "!drop")
	w.wantValues(neighbour.Outputs[0])

	w.put("plain", w.pipe("plain", "puppet", 1))
	w.wantRefusal([]string{"redrive", "plain"}, "dead_letter_topic")
}

func TestRedrivenRecordIsTheOriginalAndSharesItsState(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	spec := configured(w.deadLettering(w.pipe("t", "puppet", 3)), "SCRIPT=echo; count", "FAIL_ON=bad")
	spec.State = true
	in, out := spec.Inputs[0], spec.Outputs[0]
	original := &kgo.Record{
		Partition: 2, Timestamp: time.Now().Add(-time.Hour), Key: []byte{0xff}, Value: []byte("bad"),
		Headers: []kgo.RecordHeader{{Key: "h"}, {Key: "ichido.error.offset", Value: []byte("99")}, {Key: "h", Value: []byte{}}},
	}
	w.produce(in, &kgo.Record{Partition: 2, Key: []byte{0xff}, Value: []byte("good")}, original)
	w.put("t", spec)
	w.drain("t")
	w.deploy("t", configured(spec, "FAIL_ON=nothing"))
	noError(t, w.host.API.Redrive("t"))
	values := w.waitRedriven("t", spec, 4)
	var got, want any
	noError(t, json.Unmarshal([]byte(values[2]), &got))
	noError(t, json.Unmarshal(fmt.Appendf(nil, `{"topic": %q, "partition": 2, "offset": 1, "timestamp": %d, "key": "ff", "value": "626164", "headers": [
		{"name": "h", "value": null}, {"name": "ichido.error.offset", "value": "3939"}, {"name": "h", "value": ""}]}`, in, original.Timestamp.UnixMilli()), &want))
	wantEqual(t, "what the guest saw", got, want)
	wantList(t, "the count", values[3:], []string{"2"})
	wantEqual(t, "the output's timestamp", w.read(out)[3].Timestamp.UnixMilli(), original.Timestamp.UnixMilli())
}

func TestRedriveIsExactlyOnceAcrossCrashes(t *testing.T) {
	t.Parallel()
	const partitions, count = 2, 3000
	w := newWorld(t)
	spec := configured(w.pipe("t", "puppet", partitions), "FAIL_ON=bad")
	spec.OnError, spec.DeadLetterTopic = "dead-letter", w.topic("letters", 3)
	in, want := spec.Inputs[0], numbered("bad", count)
	w.produce(in, append(onPartition(0, want[:count/2]...), onPartition(1, want[count/2:]...)...)...)
	w.put("t", spec)
	w.drain("t")

	// The fix is slow enough for the redrive to need several transactions.
	fixed := configured(spec, "FAIL_ON=nothing", "SCRIPT=burn 2; pass")
	fixed.Paused = true
	w.put("t", fixed)
	w.waitState("t", "paused")
	noError(t, w.host.API.Redrive("t"))
	w.host.Env = []string{"ICHIDO_CRASH_AT=after-commit"}
	noError(t, w.host.Restart())
	w.waitState("t", "paused")
	w.wantValues(spec.Outputs[0])
	_, _ = w.host.API.Resume("t") // the host may crash before it answers
	_, err := w.host.WaitExit(harness.Patience)
	noError(t, err)
	done := len(w.read(spec.Outputs[0]))
	wantEqual(t, fmt.Sprint("the crash came midway, at ", done), done > 0 && done < count, true)
	for _, point := range []string{"after-send-offsets", "during-commit"} {
		w.host.Env = []string{"ICHIDO_CRASH_AT=" + point}
		noError(t, w.host.Start())
		_, err := w.host.WaitExit(harness.Patience)
		noError(t, err)
	}

	t.Log("two new hosts finish it, each asked once more")
	for range 2 {
		w.host = w.startHost()
		noError(t, w.host.API.Redrive("t"))
	}
	wantInAnyOrder(t, "the outputs", w.waitRedriven("t", spec, count), want)
	wantEqual(t, "letters", len(w.read(spec.DeadLetterTopic)), count)
	wantEqual(t, "inputs", len(w.read(in)), count+partitions)
}

func TestRecordThatAnOperatorDeadLetteredRunsWhenRedriven(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	spec := configured(w.deadLettering(w.pipe("t", "puppet", 1)), "FAIL_ON=bad")
	spec.OnError = "halt"
	w.send(spec.Inputs[0], "bad", "good")
	w.put("t", spec)
	w.waitHaltedAt("t", 0, 0)
	w.cli("skip", "t", "--dead-letter")
	w.drain("t")

	w.deploy("t", configured(spec, "FAIL_ON=nothing"))
	noError(t, w.host.API.Redrive("t"))
	wantList(t, "the outputs", w.waitRedriven("t", spec, 2), []string{"good", "bad"})
	w.wantValues(spec.DeadLetterTopic, "bad")
}

func TestRedriveFindsLettersInARecreatedTopic(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	spec := configured(w.deadLettering(w.pipe("t", "puppet", 3)), "FAIL_ON=bad")
	in, letters := spec.Inputs[0], spec.DeadLetterTopic
	w.deploy("t", spec)
	noError(t, w.kafka.DeleteTopic(letters))
	w.waitProblem("t", "output-missing")
	noError(t, w.kafka.CreateTopic(letters, 3))
	w.produce(in, onPartition(2, "bad one")...)
	w.drain("t")

	t.Log("letters stay where they are looked for when the topic grows")
	noError(t, w.kafka.GrowTopic(letters, 4))
	w.produce(in, onPartition(2, "bad two")...)
	w.drain("t")
	w.deploy("t", configured(spec, "FAIL_ON=nothing"))
	noError(t, w.host.API.Redrive("t"))
	wantList(t, "the outputs", w.waitRedriven("t", spec, 2), []string{"bad one", "bad two"})
}

// Which letters were redriven is stored with the offsets, and is lost with them.
func TestExpiredOffsetsRedriveNoLetterTwice(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	spec := configured(w.deadLettering(w.pipe("t", "puppet", 1)), "FAIL_ON=bad")
	in := spec.Inputs[0]
	w.send(in, "bad old")
	w.put("t", spec)
	group := w.drain("t").Status.Group
	w.deploy("t", configured(spec, "FAIL_ON=new"))
	noError(t, w.host.API.Redrive("t"))
	wantList(t, "the outputs", w.waitRedriven("t", spec, 1), []string{"bad old"})

	w.stopHost(w.host)
	w.waitGroupEmpty(group)
	_, err := w.kafka.Admin.DeleteGroup(t.Context(), group)
	noError(t, err)
	noError(t, w.host.Restart())
	w.waitHalt("t", "offsets-expired")
	w.pauseAndReset("t", harness.Reset{To: "latest"})
	w.send(in, "bad new")
	w.drain("t")
	w.deploy("t", configured(spec, "FAIL_ON=nothing"))
	noError(t, w.host.API.Redrive("t"))
	wantList(t, "the outputs", w.waitRedriven("t", spec, 2), []string{"bad old", "bad new"})
}

func TestUnreadableLetterHaltsOnlyTheRedrivesPartition(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	spec := configured(w.pipe("t", "puppet", 2), "FAIL_ON=bad")
	spec.OnError, spec.DeadLetterTopic = "dead-letter", w.topic("letters", 2)
	in, letters := spec.Inputs[0], spec.DeadLetterTopic
	w.deploy("t", spec)
	w.produce(letters, &kgo.Record{Headers: make([]kgo.RecordHeader, 100_001)})
	w.send(in, "bad")
	w.drain("t")
	spec.Config = nil
	w.deploy("t", spec)
	noError(t, w.host.API.Redrive("t"))
	halted := w.waitHalt("t", "record-unreadable")
	wantEqual(t, "the halted partition", halted.Partition, 0)
	wantContains(t, "the halt", halted.Halt.Message, letters)
	w.produce(in, onPartition(1, "elsewhere")...)
	w.waitRecords(spec.Outputs[0], 1)

	w.deleteRecordsBefore(letters, 1)
	w.cli("pause", "t")
	w.resumeAndDrain("t")
	wantList(t, "the outputs", w.waitRedriven("t", spec, 2), []string{"bad", "elsewhere"})
}
