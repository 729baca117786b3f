package blackbox

import (
	"crypto/rand"
	"testing"

	"ichido/tests/harness"
)

// wantNoTopics requires that no topic starts with one of the prefixes.
func (w *world) wantNoTopics(prefixes ...string) {
	w.t.Helper()
	w.topic(rand.Text(), 1) // a broker that knows of this one knows of every earlier change
	for _, prefix := range prefixes {
		topics, err := w.kafka.Topics(prefix)
		noError(w.t, err)
		wantList(w.t, "the topics under "+prefix, topics, nil)
	}
}

func TestRefusedSpecLeavesNoTopic(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	running := w.pipe("running", "identity", 1)
	w.put("running", running)
	in := running.Outputs[0]
	w.topic("taken.name", 1)

	for name, spoil := range map[string]func(spec *harness.Spec){
		"loop":          func(s *harness.Spec) { s.Outputs = append(s.Outputs, running.Inputs[0]) },
		"missing-table": func(s *harness.Spec) { s.Tables = []string{w.name("absent")} },
		"bad-setting": func(s *harness.Spec) {
			s.TopicConfig = harness.TopicConfig{s.DeadLetterTopic: {"no.such.setting": "1"}}
		},
		// Kafka refuses a name that differs from another only in dots and underscores.
		"name-taken": func(s *harness.Spec) { s.Outputs = append(s.Outputs, w.name("taken_name")) },
		"names-collide": func(s *harness.Spec) {
			s.Outputs = []string{s.Outputs[0] + ".x", s.Outputs[0] + "_x"}
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := w.in(t)
			spec := w.creating(name, "identity", in)
			spec.State = true
			spoil(&spec)
			w.wantStatus(422, "PUT", harness.TransformPath(name), spec)
			w.wantNoTopics(w.name(name), w.internal(name))
		})
	}

	t.Log("refusals that depend on the stored transform")
	update, path := w.creating("update", "identity", running.Inputs[0]), harness.TransformPath("running")
	w.wantStatus(412, "PUT", path, update, `If-Match: "7"`)
	w.put("t", w.counterSpec(1))
	w.wantStatus(409, "PUT", harness.TransformPath("t"), update)
	w.wantNoTopics(w.name("update"), w.internal("running"))
}

func TestRolloutCreatesItsTopicsOnlyWhenPromoted(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	spec := w.pipe("t", "puppet", 1)
	w.deploy("t", spec)
	load := w.startStream(spec.Inputs[0], roundRobin(1))
	candidate, prefix := w.creating("next", "puppet", spec.Inputs[0]), w.name("next")

	id := w.startRollout("t", configured(candidate, "SCRIPT=fail"), harness.Guard{Records: 20})
	w.wantVerdict("t", id, "rejected")
	w.wantNoTopics(prefix)

	id = w.startRollout("t", candidate, harness.Guard{Records: 1_000_000})
	w.waitTally("t", 1)
	noError(t, w.host.API.CancelRollout("t"))
	wantEqual(t, "the failures for want of a topic", w.wantVerdict("t", id, "cancelled").Tally.Failures, 0)
	w.wantNoTopics(prefix)

	id = w.startRollout("t", candidate, harness.Guard{Records: 20, MaxDifferenceRate: new(1.0)})
	w.wantVerdict("t", id, "promoted")
	w.waitState("t", "running")
	w.waitRecords(candidate.Outputs[0], 1)
	w.wantSettings(candidate.DeadLetterTopic, "retention.ms=-1")

	t.Log("so does one that a person promotes")
	last := configured(w.creating("last", "puppet", spec.Inputs[0]), "TAG=last")
	w.wantVerdict("t", w.startRollout("t", last, harness.Guard{Records: 20}), "waiting")
	w.wantNoTopics(w.name("last"))
	w.cli("promote", "t")
	w.waitState("t", "running")
	w.waitRecords(last.Outputs[0], 1)

	sent := load.finish()
	w.drain("t")
	var copies []string
	for _, s := range []harness.Spec{spec, candidate, last} {
		copies = append(copies, valuesOf(w.read(s.Outputs[0]))...)
	}
	wantList(t, "the three outputs in turn", copies, valuesOf(sent))
}
