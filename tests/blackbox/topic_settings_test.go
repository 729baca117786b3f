package blackbox

import (
	"testing"

	"ichido/tests/harness"
)

func TestLetterGoesThroughOnceItsOutputAllowsIt(t *testing.T) {
	t.Parallel()
	for setting, before := range map[string][]string{
		"max.message.bytes": nil,
		// The host does not check this one, so it learns of it only from the broker's refusal.
		"segment.bytes": {"max.message.bytes=4000000", "segment.bytes=1048576"},
	} {
		t.Run(setting, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			spec := w.deadLettering(w.pipe("t", "puppet", 1))
			out := w.topic("narrow", 1, before...)
			spec.Outputs = []string{out}
			w.send(spec.Inputs[0], "before", "!emit value=noise:2000000", "after")
			w.put("t", spec)
			w.drain("t")
			w.wantValues(out, "before", "after")

			noError(t, w.kafka.SetTopicConfig(out, setting, "4000000"))
			noError(t, w.host.API.Redrive("t"))
			waitUntil(t, "the redrive", func() error {
				return harness.Unless(len(w.read(out))+len(w.read(spec.DeadLetterTopic)) > 3)
			})
			wantEqual(t, "letters", len(w.read(spec.DeadLetterTopic)), 1)
			wantEqual(t, "outputs", len(w.read(out)), 3)
		})
	}
}

func TestNoLetterGoesToATopicThatHasBecomeCompacted(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	spec := w.deadLettering(w.pipe("t", "puppet", 1))
	w.deploy("t", spec)
	w.stopHost(w.host)
	noError(t, w.kafka.SetTopicConfig(spec.DeadLetterTopic, "cleanup.policy", "compact"))
	w.produce(spec.Inputs[0], keyed("k", "!fail"))
	noError(t, w.host.Restart())
	wantContains(t, "the halt", w.waitHalt("t", "dead-letter-failed").Halt.Message, "compacted")
	w.wantValues(spec.DeadLetterTopic)
}

// A worker that went by the old retention could trust a local copy that has missed tombstones.
func TestWorkerNoticesAChangelogsNewRetention(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	spec := w.pipe("t", "puppet", 1)
	spec.State, spec.OnError = true, "skip"
	w.deploy("t", spec)
	noError(t, w.kafka.SetTopicConfig(w.changelogOf("t"), "delete.retention.ms", "60000"))
	w.send(spec.Inputs[0], "!emit value=noise:2000000") // a refused output has the settings read at once
	w.drain("t")
	wantContains(t, "the host's log", w.host.Log(), "a topic's settings have changed")
}
