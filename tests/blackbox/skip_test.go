package blackbox

import (
	"fmt"
	"slices"
	"testing"

	"ichido/tests/harness"
)

func (w *world) waitHaltedAt(name string, partition int32, offset int64) {
	w.t.Helper()
	w.waitFor(name, fmt.Sprintf("to halt at offset %d of partition %d", offset, partition), func(t harness.Transform) bool {
		return slices.ContainsFunc(t.Status.Partitions, func(p harness.Partition) bool {
			return p.Partition == partition && p.Halt != nil && p.Halt.Offset == offset
		})
	})
}

func TestWaysPastAHaltedRecord(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	spec := w.pipe("t", "puppet", 2)
	in, out, path := spec.Inputs[0], spec.Outputs[0], harness.TransformPath("t")+"/skip"
	w.deploy("t", spec)
	wantProblem(t, w.host.API.Skip("t", harness.Skip{Topic: in}), 409, "not-halted")
	w.wantRefusal([]string{"skip", "t"}, "halted")
	w.send(in, "a", "!fail one", "!fail two", "b", "!trap", "c")
	w.produce(in, onPartition(1, "!fail three", "d")...)
	w.waitHaltedAt("t", 0, 1)
	w.waitHaltedAt("t", 1, 0)

	t.Log("a skip names one record, and a repeated one never takes the next")
	wantProblem(t, w.host.API.Skip("t", harness.Skip{Topic: in, Offset: 2}), 409, "not-halted")
	first := harness.Skip{Topic: in, Offset: 1}
	w.wantStatus(202, "POST", path, first, "Idempotency-Key: skip")
	w.waitHaltedAt("t", 0, 2)
	w.wantStatus(202, "POST", path, first, "Idempotency-Key: skip")
	wantProblem(t, w.host.API.Skip("t", first), 409, "not-halted")

	t.Log("a dead letter needs a topic")
	wantProblem(t, w.host.API.Skip("t", harness.Skip{Topic: in, Offset: 2, DeadLetter: true}), 422, "invalid-request", "dead_letter_topic")
	spec = w.deadLettering(spec)
	spec.OnError = "halt"
	w.put("t", spec)
	w.waitFor("t", "to halt again on the new revision", func(t harness.Transform) bool {
		return !slices.ContainsFunc(t.Status.Partitions, func(p harness.Partition) bool { return p.Revision != 2 || p.Halt == nil })
	})
	w.wantRefusal([]string{"skip", "t"}, "--partition")
	w.cli("skip", "t", "--topic", in, "--partition", "0", "--dead-letter")
	w.waitHaltedAt("t", 0, 4)
	w.cli("skip", "t", "--partition", "1")
	w.waitOffsets("t", 4, 2)
	w.wantValues(out, "a", "b", "d")

	t.Log("a restart changes nothing, and a fix resumes with the record itself")
	w.stopHost(w.host)
	noError(t, w.host.Restart())
	w.waitHaltedAt("t", 0, 4)
	w.cli("deploy", "--name", "t", "--version", "1", "--set", "OBEY=no")
	w.drain("t")
	w.wantValues(out, "a", "b", "!trap", "c", "d")
	w.wantValues(spec.DeadLetterTopic, "!fail two")
	letter := w.read(spec.DeadLetterTopic)[0]
	wantEqual(t, "the letter's offset", headerOf(letter, "ichido.error.offset"), "2")
	wantContains(t, "the letter's message", headerOf(letter, "ichido.error.message"), "two")

	t.Log("a replay meets the skipped records afresh")
	w.pauseAndReset("t", harness.Reset{Offsets: []harness.Offset{{Topic: in, Partition: 1}}})
	w.drain("t")
	w.wantValues(out, "a", "b", "!trap", "c", "d", "!fail three", "d")
}

func TestSkipSparesTheLetterOfAnotherRecordAtThatOffset(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	spec := configured(w.deadLettering(w.pipe("t", "puppet", 1)), "FAIL_ON=bad")
	in := spec.Inputs[0]
	w.send(in, "bad old")
	w.put("t", spec)
	w.drain("t")
	spec.OnError = "halt"
	w.deploy("t", spec)

	noError(t, w.kafka.DeleteTopic(in))
	noError(t, w.kafka.CreateTopic(in, 1))
	w.waitHalt("t", "input-recreated")
	w.pauseAndReset("t", harness.Reset{To: "earliest"})
	w.send(in, "bad new")
	w.waitHalt("t", "record-failed")
	w.cli("skip", "t")
	w.waitState("t", "running")
	w.drain("t")

	w.deploy("t", configured(spec, "FAIL_ON=nothing"))
	noError(t, w.host.API.Redrive("t"))
	wantList(t, "the outputs", w.waitRedriven("t", spec, 1), []string{"bad old"})
}

func TestSkipGetsARedrivePastALetterThatCannotBeWrittenAgain(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	spec := configured(w.deadLettering(w.pipe("t", "puppet", 1)), "FAIL_ON=bad")
	stubborn := "bad for ever " + incompressible(5000)
	w.send(spec.Inputs[0], stubborn, "bad for now")
	w.put("t", spec)
	w.drain("t")
	noError(t, w.kafka.SetTopicConfig(spec.DeadLetterTopic, "max.message.bytes", "2000"))

	w.deploy("t", configured(spec, "FAIL_ON=ever"))
	noError(t, w.host.API.Redrive("t"))
	w.waitHalt("t", "dead-letter-failed")
	w.cli("skip", "t")
	wantList(t, "the outputs", w.waitRedriven("t", spec, 1), []string{"bad for now"})
	w.wantValues(spec.DeadLetterTopic, stubborn, "bad for now")
}
