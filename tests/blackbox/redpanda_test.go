package blackbox

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"ichido/tests/harness"
)

// Both are built with Redpanda's own SDK; see tests/guests/redpanda.
const (
	redpandaPuppet   = "redpanda-puppet"
	redpandaRegistry = "redpanda-registry"
)

type redpandaFailure struct{ Kind, Message string }

func TestRedpandaModuleRunsOffline(t *testing.T) {
	t.Parallel()
	t.Run("rust", func(t *testing.T) {
		t.Parallel()
		wantRedpandaPuppet(t, guestPath(t, redpandaPuppet), "redpanda-puppet.rs:")
	})
	t.Run("go", func(t *testing.T) {
		t.Parallel()
		module := filepath.Join(t.TempDir(), "puppet.wasm")
		build := exec.Command("go", "build", "-C", "../guests/redpanda-go", "-buildvcs=false", "-o", module)
		build.Env = append(os.Environ(), "GOOS=wasip1", "GOARCH=wasm")
		if output, err := build.CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, output)
		}
		wantRedpandaPuppet(t, module, "main.go:")
	})
}

func wantRedpandaPuppet(t *testing.T, module, panicPlace string) {
	run := func(t *testing.T, stdin string, flags ...string) harness.Result {
		return runIchido(t, stdin, append([]string{"run", module}, flags...)...)
	}

	t.Run("zero, one and many outputs", func(t *testing.T) {
		large := strings.Repeat("一度", 100_000)
		wantOutput(t, run(t, "a\ndrop\ntwice\n"+large+"\nb"), 0, "a", "twice", "again", large, "b")
	})

	t.Run("environment", func(t *testing.T) {
		input := "env REDPANDA_OUTPUT_TOPIC_0\nenv REDPANDA_OUTPUT_TOPIC_1\nenv REDPANDA_OUTPUT_TOPIC_2\nenv COLOUR\nenv PATH"
		result := run(t, input, "--output", "first", "--output", "second", "--set", "COLOUR=朱")
		wantOutput(t, result, 0, "first", "second", "unset", "朱", "unset")
	})

	t.Run("null, empty, headers and time", func(t *testing.T) {
		input := `{"key":"","value":null,"headers":[{"name":"h","value":null},{"name":"h","value":{"base64":"/w=="}}]}
			{"key":null,"value":""}
			{"value":"time","timestamp":4102444800123}
			{"value":"clock","timestamp":1234}`
		result := run(t, input, "--format", "records")
		got := jsonLines[harness.Record](t, result.Stdout)
		if len(got) != 4 {
			t.Fatalf("want 4 records, got %s", result)
		}
		wantEqual(t, "the keys", []harness.Bytes{got[0].Key, got[1].Key}, []harness.Bytes{{}, nil})
		wantEqual(t, "the values", []harness.Bytes{got[0].Value, got[1].Value}, []harness.Bytes{nil, {}})
		wantEqual(t, "the headers", got[0].Headers, []harness.Header{{Name: "h"}, {Name: "h", Value: harness.Bytes{0xff}}})
		wantEqual(t, "the time that the guest saw", string(got[2].Value), "4102444800123")
		wantEqual(t, "the guest's wall clock", string(got[3].Value), "1234")
	})

	t.Run("each failure costs only its record", func(t *testing.T) {
		// The first and the last record of a batch are the easiest to blame wrongly.
		result := run(t, "fail no luck\na\npanic oh dear\nb\nto nowhere\nexit\nc\nspin", "--record-cpu-ms", "100")
		wantOutput(t, result, 1, "a", "b", "c")
		var blamed, messages []string
		for _, failure := range jsonLines[struct {
			Input harness.Record
			Error redpandaFailure
		}](t, onlyJSONLines(result.Stderr)) {
			blamed = append(blamed, failure.Error.Kind+": "+string(failure.Input.Value))
			messages = append(messages, failure.Error.Message)
		}
		wantList(t, "the failures", blamed,
			[]string{"trap: fail no luck", "trap: panic oh dear", "trap: to nowhere", "trap: exit", "limit: spin"})
		wantContains(t, "the error's message", messages[0], "no luck")
		wantContains(t, "the panic's message", messages[1], "oh dear", panicPlace)
	})

	t.Run("a module that cannot start blames no record", func(t *testing.T) {
		result := run(t, "a", "--set", "REFUSE_TO_START=1")
		wantOutput(t, result, 1)
		wantContains(t, "the error", result.Stderr, "told not to start")
		wantEqual(t, "the failed records", onlyJSONLines(result.Stderr), "")
	})
}

// onlyJSONLines leaves out the guest's own log lines, which share standard error with the failures.
func onlyJSONLines(text string) (kept string) {
	for line := range strings.Lines(text) {
		if strings.HasPrefix(line, "{") {
			kept += line
		}
	}
	return kept
}

func TestRedpandaModuleOnKafka(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	version := w.upload(redpandaPuppet)
	wantEqual(t, "the ABI", version.ABI, "redpanda")
	wantList(t, "the notes", version.Notes, nil)

	t.Run("outputs, environment, dead letters and preview", func(t *testing.T) {
		t.Parallel()
		w := w.in(t)
		spec := w.deadLettering(w.pipe("moved", redpandaPuppet, 1))
		in, out, audit := spec.Inputs[0], spec.Outputs[0], w.topic("audit", 1)
		spec.Outputs = append(spec.Outputs, audit)
		spec.Config = map[string]string{"COLOUR": "red"}
		before, after := numbered("before", 300), numbered("after", 300)
		w.send(in, before...)
		w.send(in, "panic oh dear", "to "+audit, "env REDPANDA_INPUT_TOPIC", "env REDPANDA_OUTPUT_TOPIC_1")
		w.send(in, after...)
		w.deploy("moved", spec)
		w.drain("moved")

		w.wantValues(out, append(append(before, in, audit), after...)...)
		w.wantValues(audit, "to "+audit)
		w.wantValues(spec.DeadLetterTopic, "panic oh dear")
		letter := w.read(spec.DeadLetterTopic)[0]
		wantEqual(t, "the blamed offset", headerOf(letter, "ichido.error.offset"), "300")
		wantContains(t, "the letter's message", headerOf(letter, "ichido.error.message"), "oh dear")

		wantRedpandaPreview(w, "moved", spec)
	})

	for partitioner, partitionOf := range map[string]func(input *kgo.Record) int32{
		"": func(input *kgo.Record) int32 { return input.Partition % 3 },
		"key": func(input *kgo.Record) int32 {
			return int32(kgo.StickyKeyPartitioner(nil).ForTopic("").Partition(input, 3))
		},
	} {
		t.Run("partitioner="+partitioner, func(t *testing.T) {
			t.Parallel()
			w, name := w.in(t), "placed"+partitioner
			in, out := w.topic(name+"-in", 5), w.topic(name+"-out", 3)
			want := map[string]int32{}
			var inputs []*kgo.Record
			for i := range 30 {
				key := fmt.Sprint("key", i)
				inputs = append(inputs, &kgo.Record{Partition: int32(i % 5), Key: []byte(key), Value: []byte("v")})
				want[key] = partitionOf(inputs[i])
			}
			w.produce(in, inputs...)
			w.deploy(name, harness.Spec{Module: redpandaPuppet, Inputs: []string{in}, Outputs: []string{out}, Partitioner: partitioner})
			w.drain(name)

			outputs, got := w.read(out), map[string]int32{}
			for _, output := range outputs {
				got[string(output.Key)] = output.Partition
			}
			wantEqual(t, "the number of outputs", len(outputs), len(inputs))
			wantEqual(t, "each key's partition", got, want)
		})
	}

	t.Run("on a host with no schema registry", func(t *testing.T) {
		t.Parallel()
		notes := w.in(t).upload(redpandaRegistry).Notes
		wantContains(t, "the notes", strings.ToLower(strings.Join(notes, "\n")), "schema registry")
		w := w.in(t)
		spec := w.pipe("off", redpandaRegistry, 1)
		w.send(spec.Inputs[0], "any")
		w.put("off", spec)
		w.drain("off")
		w.wantValues(spec.Outputs[0], "[Some(Unknown(-1)), Some(Unknown(-1)), Some(Unknown(-1))]")
	})
}

// wantRedpandaPreview previews a change of config to a transform that runs with COLOUR=red.
func wantRedpandaPreview(w *world, name string, candidate harness.Spec) {
	type side struct {
		Outputs []harness.Record
		Error   *redpandaFailure
	}
	var preview struct {
		Results []struct{ Current, Candidate side }
	}
	candidate.Config = map[string]string{"COLOUR": "blue"}
	records := []harness.Record{{Value: harness.Bytes("fail no luck")}, {Value: harness.Bytes("env COLOUR")}}
	request := map[string]any{"spec": candidate, "records": records}
	_, err := w.host.API.Call("POST", harness.TransformPath(name)+"/preview", request, &preview)
	noError(w.t, err)

	var got []string
	for _, result := range preview.Results {
		for _, side := range []side{result.Current, result.Candidate} {
			if side.Error != nil {
				got = append(got, side.Error.Kind)
			}
			for _, output := range side.Outputs {
				got = append(got, string(output.Value))
			}
		}
	}
	wantList(w.t, "the preview, current and candidate by turns", got, []string{"trap", "trap", "red", "blue"})
}
