package blackbox

import (
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"ichido/tests/harness"
)

const privateDomain = "@example.com"

func customer(i int) *kgo.Record {
	return &kgo.Record{Value: fmt.Appendf(nil, `{"email":"noor%d%s"}`, i, privateDomain)}
}

// wantKeptOnlyBriefly requires that each of Ichido's own topics that holds the text expires.
func (w *world) wantKeptOnlyBriefly(text string) {
	w.t.Helper()
	wantAbsent(w.t, "the catalog", w.topicText(w.internal("catalog")), text)
	topics, err := w.kafka.Topics(w.internal(""))
	noError(w.t, err)
	for _, topic := range topics {
		settings, err := w.kafka.TopicConfig(topic)
		noError(w.t, err)
		if !strings.Contains(settings["cleanup.policy"], "delete") || settings["retention.ms"] == "-1" {
			wantAbsent(w.t, topic, w.topicText(topic), text)
		}
	}
}

func (w *world) restartOnAnEmptyDisk() {
	w.t.Helper()
	w.stopHost(w.host)
	noError(w.t, w.host.Wipe())
	noError(w.t, w.host.Restart())
}

func TestRolloutsExamplesAreNotKeptForEver(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	spec := configured(w.pipe("t", "mask", 1), "FIELD=email")
	w.upload("puppet")
	w.deploy("t", spec)
	load := w.startStream(spec.Inputs[0], customer)

	id := w.startRollout("t", configured(spec, "FIELD=emial", "MISSING=pass"), harness.Guard{Records: 20, MaxDifferenceRate: new(0.0)})
	wantContains(t, "a difference", w.wantVerdict("t", id, "rejected").Tally.Examples[0].Detail, privateDomain)
	load.finish()

	t.Log("a candidate whose error quotes the record")
	quoting := spec
	quoting.Module, quoting.Config = "puppet", nil
	spec.Module, spec.Config = "puppet", map[string]string{"OBEY": "no"}
	w.deploy("t", spec)
	load = w.startStream(spec.Inputs[0], func(int) *kgo.Record { return &kgo.Record{Value: []byte("!fail noor" + privateDomain)} })
	id = w.startRollout("t", quoting, harness.Guard{Records: 20})
	wantContains(t, "a failure", w.wantVerdict("t", id, "rejected").Tally.Examples[0].Detail, privateDomain)
	load.finish()
	w.wantKeptOnlyBriefly(privateDomain)
	w.wantSettings(w.internal("examples"), "cleanup.policy=delete", retainedFor(oneDay))

	t.Log("a restarted host has the details, until they expire")
	w.restartOnAnEmptyDisk()
	waitUntil(t, "the details of both rollouts", func() error {
		rollouts := w.historyOf("t").Rollouts
		return harness.Unless(strings.Contains(rollouts[0].Tally.Examples[0].Detail, privateDomain) &&
			strings.Contains(rollouts[1].Tally.Examples[0].Detail, privateDomain))
	})
	w.deleteRecordsBefore(w.internal("examples"), w.endsOf(w.internal("examples"))[0][0])
	w.deleteRecordsBefore(w.internal("status"), w.endsOf(w.internal("status"))[0][0])
	w.restartOnAnEmptyDisk()
	example := w.transform("t").Rollout.Tally.Examples[0]
	wantEqual(t, "what is left of an example", []string{example.Topic, example.Kind}, []string{spec.Inputs[0], "failure"})
	wantAbsent(t, "its detail", example.Detail, privateDomain)
}

func TestSkipKeepsTheGuestsMessageOnlyInTheLetter(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	spec := w.deadLettering(w.pipe("t", "puppet", 1))
	spec.OnError = "halt"
	w.send(spec.Inputs[0], "!fail dropped"+privateDomain, "!fail kept"+privateDomain, "good")
	w.put("t", spec)
	w.waitHaltedAt("t", 0, 0)
	w.cli("skip", "t")
	w.waitHaltedAt("t", 0, 1)
	w.cli("skip", "t", "--dead-letter")
	w.drain("t")

	w.wantValues(spec.Outputs[0], "good")
	letters := w.deadLetters("t", 5)
	wantEqual(t, "letters", len(letters), 1)
	wantEqual(t, "the letter's cause", []string{letters[0].Error.Kind, letters[0].Error.Message}, []string{"error", "kept" + privateDomain})
	w.wantKeptOnlyBriefly(privateDomain)
}
