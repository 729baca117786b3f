package blackbox

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"ichido/tests/harness"
)

type misbehaviour struct{ script, kind, message string }

// misbehaviours lists what a guest can do wrong. Each first emits a good record, which must not show.
func misbehaviours(small, compacted string) []misbehaviour {
	return []misbehaviour{
		{"fail no luck", "error", "^no luck$"},
		{"panic out of ideas", "trap", `(?s)\.rs:\d+.*out of ideas`},
		{"trap", "trap", "unreachable"},
		{"spin", "limit", "(?i)cpu|time"},
		{"sleep 3600000", "limit", "(?i)cpu|time|sleep"},
		{"exhaust-memory", "limit", "(?i)memory"},
		{"exhaust-stack", "limit|trap", "(?i)stack|out of bounds"},
		{"flood-output", "limit", "(?i)output|memory"},
		{"flood-log 100000000", "limit", "(?i)cpu|time|log"},
		{"get key", "trap", "state"},
		{"timer wall key +1", "trap", "state"},
		{"lookup undeclared key", "trap", "undeclared"},
		{"emit topic=undeclared", "output", "undeclared"},
		{"emit partition=99", "output", "99"},
		{"emit partition=-2", "output", "-2"},
		{"emit value=noise:1100000", "output", "(?i)large|bytes"},
		{"emit topic=" + small + " header=h:noise:30000", "output", "(?i)large|bytes"},
		{"emit topic=" + compacted + " key=null", "output", "(?i)key"},
		{fmt.Sprint("emit timestamp=", time.Now().Add(48*time.Hour).UnixMilli()), "output", "(?i)timestamp"},
		{"emit timestamp=-5", "output", "(?i)timestamp"},
	}
}

func TestMisbehaviourCostsOneRecord(t *testing.T) {
	t.Parallel()
	eachPuppet(t, 1, func(t *testing.T, w *world, spec harness.Spec) {
		name, in, out := spec.Module, spec.Inputs[0], spec.Outputs[0]
		// Kafka 4 has this limit on timestamps by default; Kafka 3 has none.
		noError(t, w.kafka.SetTopicConfig(out, "message.timestamp.after.max.ms", "3600000"))
		small := w.topic(name+"-small", 1, "max.message.bytes=20000")
		compacted := w.topic(name+"-compacted", 1, "cleanup.policy=compact")
		spec = w.deadLettering(spec)
		spec.Outputs = append(spec.Outputs, small, compacted)
		spec.Limits = harness.Limits{MemoryMiB: 32, RecordCPUMs: 200}

		cases := misbehaviours(small, compacted)
		good := numbered("good", len(cases)+1)
		values := []string{good[0]}
		for i, c := range cases {
			values = append(values, "!emit value=leaked; "+c.script, good[i+1])
		}
		w.send(in, values...) // before the start, so that they share a batch
		w.put(name, spec)
		status := w.drain(name).Status

		w.wantValues(out, good...)
		w.wantValues(small)
		w.wantValues(compacted)
		letters := w.read(spec.DeadLetterTopic)
		wantEqual(t, "dead letters", len(letters), len(cases))
		for i, c := range cases {
			t.Run(strings.ReplaceAll(c.script, w.name(""), ""), func(t *testing.T) {
				message := headerOf(letters[i], "ichido.error.message")
				wantEqual(t, "the offset blamed", headerOf(letters[i], "ichido.error.offset"), fmt.Sprint(2*i+1))
				wantMatch(t, "the kind of "+message, headerOf(letters[i], "ichido.error.kind"), "^("+c.kind+")$")
				wantMatch(t, "the message", message, c.message)
			})
		}
		wantEqual(t, "errors counted", status.Errors, int64(len(cases)))
	})
}

func TestSpinningGuestDoesNotHoldUpOthers(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	spinner, bystander := w.pipe("spinner", "puppet", 1), w.pipe("bystander", "puppet", 1)
	spinner.OnError, spinner.Limits.RecordCPUMs = "skip", 100
	w.deploy("bystander", bystander)
	w.deploy("spinner", spinner)
	// Over an hour of spinning, which must not keep the transform from committing or being deleted.
	w.send(spinner.Inputs[0], numbered("!spin; fail ", 40000)...)
	w.waitFor("spinner", "to commit some failures", func(t harness.Transform) bool { return t.Status.Errors > 0 })

	w.send(bystander.Inputs[0], numbered("v", 100)...)
	wantEqual(t, "the bystander's errors", w.drain("bystander").Status.Errors, 0)
	w.wantValues(bystander.Outputs[0], numbered("v", 100)...)
	group := w.transform("spinner").Status.Group
	noError(t, w.host.API.Delete("spinner"))
	w.waitGroupEmpty(group)
}

// Each record is within its limits, though the batch as a whole is far beyond them.
func TestLimitsBlameNoInnocentRecord(t *testing.T) {
	t.Parallel()
	eachPuppet(t, 1, func(t *testing.T, w *world, spec harness.Spec) {
		spec = w.deadLettering(spec)
		spec.Limits = harness.Limits{MemoryMiB: 32, RecordCPUMs: 200}
		want := numbered("", 48)
		var scripts []string
		for i, value := range want {
			scripts = append(scripts, []string{"!leak 5", "!burn 20", "!sleep 20"}[i/16]+"; emit value="+value)
		}
		w.send(spec.Inputs[0], scripts...)
		w.put(spec.Module, spec)
		w.drain(spec.Module)
		w.wantValues(spec.DeadLetterTopic)
		w.wantValues(spec.Outputs[0], want...)
	})
}

func TestLogFloodIsCutShort(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	spec := w.pipe("t", "puppet", 1)
	w.send(spec.Inputs[0], "!flood-log 50000; emit value=done")
	spec.Limits.RecordCPUMs = 3000
	w.put("t", spec)
	w.drain("t")
	w.wantValues(spec.Outputs[0], "done")
	w.stopHost(w.host)
	stored := 0
	noError(t, w.kafka.EachCommitted(w.internal("logs"), func(r *kgo.Record) { stored += len(r.Value) }))
	if logged := len(w.host.Log()); stored == 0 || stored+logged > 5<<20 {
		t.Fatalf("of 50 MB of lines, Kafka holds %d bytes and the host's log %d", stored, logged)
	}
}

func TestGuestThatCannotStartBlamesNoRecord(t *testing.T) {
	t.Parallel()
	eachPuppet(t, 1, func(t *testing.T, w *world, spec harness.Spec) {
		name := spec.Module
		spec.OnError, spec.Config = "skip", map[string]string{"INIT": "fail no licence"}
		w.send(spec.Inputs[0], "a")
		_, err := w.host.API.Put(name, spec)
		wantProblem(t, err, 422, "guest-start-failed", "no licence")
		spec.Config = nil
		w.deploy(name, spec)
		w.drain(name)
		w.wantValues(spec.Outputs[0], "a")
	})
}

func TestTopicLimitLoweredWhileRunning(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	spec := w.deadLettering(w.pipe("t", "puppet", 1))
	in, out := spec.Inputs[0], spec.Outputs[0]
	w.put("t", spec)
	w.send(in, "!emit key=fits value=noise:50000")
	w.drain("t")

	// The small ones fit one by one, but not in one batch.
	noError(t, w.kafka.SetTopicConfig(out, "max.message.bytes", "10000"))
	want := append([]string{"fits"}, numbered("small", 40)...)
	var scripts []string
	for i, key := range want[1:] {
		scripts = append(scripts, fmt.Sprintf("!emit key=%s value=noise:%d", key, 3000+i))
		if i == 20 {
			scripts = append(scripts, "!emit key=large value=noise:50000")
		}
	}
	w.send(in, scripts...)
	w.drain("t")
	var keys []string
	for _, record := range w.read(out) {
		keys = append(keys, string(record.Key))
	}
	wantList(t, "the keys out", keys, want)
	w.wantValues(spec.DeadLetterTopic, "!emit key=large value=noise:50000")
	wantEqual(t, "the kind", headerOf(w.read(spec.DeadLetterTopic)[0], "ichido.error.kind"), "output")
}
