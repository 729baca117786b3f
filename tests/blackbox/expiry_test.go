package blackbox

import (
	"testing"

	"ichido/tests/harness"
)

func TestDeployIsRefusedWhenAnOutputWouldExpireItsRecords(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.upload("identity")
	in, brief := w.topic("in", 2, "retention.ms=-1"), w.topic("brief", 1, retainedFor(oneDay))
	old := aged(oneMonth, "old")
	old.Partition = 1
	w.produce(in, old)
	spec := harness.Spec{Module: "identity", Inputs: []string{in}, Outputs: []string{brief}}
	overridden := w.creating("created", "identity", in)
	overridden.TopicConfig = harness.TopicConfig{overridden.Outputs[0]: {"retention.ms": "86400000"}}
	for _, refused := range []harness.Spec{spec, overridden} {
		_, err := w.host.API.Put("t", refused)
		problem := wantProblem(t, err, 422, "invalid-spec", refused.Outputs[0], "retention.ms", "allow_expiry")
		wantEqual(t, "the field", problem.Field, "outputs")
	}
	w.wantNoTopics(w.name("created"))

	t.Log("a spec may accept the loss")
	w.send(brief, "keeps the segment from expiring during the test")
	spec.AllowExpiry = true
	w.put("t", spec)
	w.drain("t")
	wantList(t, "the copies", valuesOf(w.read(brief))[1:], []string{"old"})

	t.Log("there is no loss if the record is not read, or the output does not go by its age")
	spec.AllowExpiry, spec.Start = false, "latest"
	w.deploy("latest", spec)
	for name, setting := range map[string]string{"compacted": "cleanup.policy=compact", "restamping": "message.timestamp.type=LogAppendTime"} {
		out := w.topic(name, 1, retainedFor(oneDay), setting)
		w.put(name, harness.Spec{Module: "identity", Inputs: []string{in}, Outputs: []string{out}})
		w.drain(name)
		w.wantValues(out, "old")
	}
}

func TestRecordThatItsOutputWouldExpireFails(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.upload("identity")
	for name, keeping := range map[string]string{"for-ever": "retention.ms=-1", "compacted": "cleanup.policy=compact", "longer": retainedFor(2 * oneMonth)} {
		t.Run(name, func(t *testing.T) {
			w := w.in(t)
			in, out := w.topic(name+"-in", 1, keeping), w.topic(name+"-out", 1, retainedFor(oneDay))
			w.deploy(name, harness.Spec{Module: "identity", Inputs: []string{in}, Outputs: []string{out}})
			w.produce(in, aged(0, "before"), aged(oneMonth, "old"), aged(0, "after"))
			halt := w.waitHalt(name, "record-failed").Halt
			wantEqual(t, "the halt", []any{halt.Kind, halt.Offset}, []any{"output", int64(1)})
			wantContains(t, "its message", halt.Message, out, "retention.ms")
			w.wantValues(out, "before")

			noError(t, w.kafka.SetTopicConfig(out, "retention.ms", "-1"))
			w.pause(name)
			w.resumeAndDrain(name)
			w.wantValues(out, "before", "old", "after")
		})
	}
}

func TestRecordThatItsInputIsDueToExpireIsCopied(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	spec := w.pipe("t", "identity", 1)
	// The young records keep the segments from expiring during the test.
	w.produce(spec.Inputs[0], aged(oneMonth, "old"), aged(0, "young"))
	w.deploy("t", spec)
	w.produce(spec.Inputs[0], aged(oneMonth, "old, later"))
	w.drain("t")
	w.wantValues(spec.Outputs[0], "old", "young", "old, later")
}
