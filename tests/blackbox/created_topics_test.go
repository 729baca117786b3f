package blackbox

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"ichido/tests/harness"
)

const oneDay, oneMonth = 24 * time.Hour, 30 * 24 * time.Hour

func retainedFor(period time.Duration) string {
	return fmt.Sprint("retention.ms=", period.Milliseconds())
}

func aged(age time.Duration, value string) *kgo.Record {
	return &kgo.Record{Key: []byte("k"), Value: []byte(value), Timestamp: time.Now().Add(-age)}
}

// creating returns a spec whose output and dead-letter topic do not exist yet.
func (w *world) creating(name, module string, inputs ...string) harness.Spec {
	return harness.Spec{
		Module: module, Inputs: inputs, Outputs: []string{w.name(name + "-out")},
		OnError: "dead-letter", DeadLetterTopic: w.name(name + "-letters"), CreateTopics: true,
	}
}

// wantSettings requires a topic to have settings, given as name=value.
func (w *world) wantSettings(topic string, want ...string) {
	w.t.Helper()
	settings, err := w.kafka.TopicConfig(topic)
	noError(w.t, err)
	for _, setting := range want {
		name, value, _ := strings.Cut(setting, "=")
		wantEqual(w.t, name+" of "+topic, settings[name], value)
	}
}

func TestCreatedOutputKeepsRecordsAsLongAsItsInputs(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.upload("identity")
	short, long := retainedFor(oneDay), retainedFor(10*oneDay)
	for name, c := range map[string]struct {
		second string
		age    time.Duration
		start  any
		field  string
		want   string
	}{
		"longest":        {second: long, want: long},
		"for-ever":       {second: "retention.ms=-1", want: "retention.ms=-1"},
		"compacted":      {second: "cleanup.policy=compact", want: "retention.ms=-1"},
		"time-field":     {second: long, field: "/at", want: "retention.ms=-1"},
		"young-backlog":  {second: long, age: 4 * oneDay, want: long},
		"old-backlog":    {second: long, age: 6 * oneDay, want: "retention.ms=-1"},
		"unread-backlog": {second: long, age: 6 * oneDay, start: "latest", want: long},
	} {
		t.Run(name, func(t *testing.T) {
			w := w.in(t)
			spec := w.creating(name, "identity", w.topic(name+"-first", 1, short), w.topic(name+"-second", 1, c.second))
			spec.Start, spec.Paused, spec.Time.Field = c.start, true, c.field
			w.produce(spec.Inputs[1], aged(c.age, "a"))
			w.put(name, spec)
			w.wantSettings(spec.Outputs[0], "cleanup.policy=delete", "retention.bytes=-1", c.want)
			w.wantSettings(spec.DeadLetterTopic, "cleanup.policy=delete", "retention.ms=-1")
			noError(t, w.host.API.Delete(name))
		})
	}
}

func TestSpecOverridesTheSettingsOfCreatedTopics(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.upload("identity")
	spec := w.creating("t", "identity", w.topic("in", 1, "retention.ms=-1"))
	out, letters := spec.Outputs[0], spec.DeadLetterTopic

	for named, config := range map[string]harness.TopicConfig{
		spec.Inputs[0]: {spec.Inputs[0]: {"retention.ms": "1"}},
		letters:        {letters: {"cleanup.policy": "compact"}},
	} {
		spec.TopicConfig = config
		_, err := w.host.API.Put("t", spec)
		wantProblem(t, err, 422, "invalid-spec", named)
	}
	w.wantNoTopics(out, letters)

	spec.TopicConfig = harness.TopicConfig{out: {"cleanup.policy": "compact", "segment.ms": "3600000"}, letters: {"retention.ms": "86400000"}}
	wantEqual(t, "the stored overrides", w.deploy("t", spec).Spec.TopicConfig, spec.TopicConfig)
	w.wantSettings(out, "cleanup.policy=compact", "segment.ms=3600000", "retention.ms=-1")
	w.wantSettings(letters, "cleanup.policy=delete", "retention.ms=86400000")
}
