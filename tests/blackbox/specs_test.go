package blackbox

import (
	"maps"
	"testing"

	"ichido/tests/harness"
)

func TestBadSpecsAreRefusedByName(t *testing.T) {
	t.Parallel()
	type fields = map[string]any
	list := func(topics ...string) []string { return append([]string{}, topics...) }
	w := newWorld(t)
	w.upload("identity")
	a, b, c, d := w.topic("a", 1), w.topic("b", 1), w.topic("c", 1), w.topic("d", 2)
	compacted, absent, own := w.topic("compacted", 1, "cleanup.policy=compact"), w.name("absent"), w.internal("catalog")
	w.put("a-to-b", harness.Spec{Module: "identity", Inputs: list(a), Outputs: list(b), Paused: true})
	w.put("b-to-c", harness.Spec{Module: "identity", Inputs: list(b), Outputs: list(c), Paused: true})

	sound := fields{"module": "identity", "inputs": list(c), "outputs": list(d)}
	for _, bad := range []struct {
		name        string
		change      fields
		code, named string
	}{
		{"unknown field", fields{"on_eror": "skip"}, "invalid-spec", "on_eror"},
		{"unknown nested field", fields{"limits": fields{"memory_mb": 5}}, "invalid-spec", "memory_mb"},
		{"unknown policy", fields{"on_error": "ignore"}, "invalid-spec", "ignore"},
		{"wrong type", fields{"inputs": c}, "invalid-spec", "inputs"},
		{"no inputs", fields{"inputs": list()}, "invalid-spec", "inputs"},
		{"no workers", fields{"workers": 0}, "invalid-spec", "workers"},
		{"no time", fields{"start": "yesterday"}, "invalid-spec", "start"},
		{"unknown module", fields{"module": "nonesuch"}, "unknown-module", "nonesuch"},
		{"unknown version", fields{"version": 77}, "unknown-module", "77"},
		{"missing input", fields{"inputs": list(absent)}, "missing-topic", absent},
		{"missing input is not created", fields{"inputs": list(absent), "create_topics": true}, "missing-topic", absent},
		{"missing output", fields{"outputs": list(absent)}, "missing-topic", absent},
		{"missing table", fields{"tables": list(absent)}, "missing-topic", absent},
		{"missing dead-letter topic", fields{"on_error": "dead-letter", "dead_letter_topic": absent}, "missing-topic", absent},
		{"no dead-letter topic", fields{"on_error": "dead-letter"}, "invalid-spec", "dead_letter_topic"},
		{"compacted dead-letter topic", fields{"on_error": "dead-letter", "dead_letter_topic": compacted}, "invalid-spec", compacted},
		{"input is an output", fields{"outputs": list(d, c)}, "topic-loop|invalid-spec", c},
		{"input takes the dead letters", fields{"on_error": "dead-letter", "dead_letter_topic": c}, "topic-loop|invalid-spec", c},
		{"loop through two others", fields{"outputs": list(a)}, "topic-loop", a},
		{"own topic in", fields{"inputs": list(own)}, "invalid-spec", own},
		{"own topic out", fields{"outputs": list(own)}, "invalid-spec", own},
		{"state by partition over unequal inputs", fields{"state": true, "key_by": "partition", "inputs": list(a, d), "outputs": list(c)}, "invalid-spec", "partition"},
		{"key_by without state", fields{"key_by": "/shop"}, "invalid-spec", "key_by"},
		{"key_by that is no pointer", fields{"state": true, "key_by": "shop"}, "invalid-spec", "key_by"},
		{"key_by for no input", fields{"state": true, "key_by": fields{absent: "/shop"}}, "invalid-spec", absent},
		{"tasks without state", fields{"tasks": 2}, "invalid-spec", "tasks"},
		{"no tasks", fields{"state": true, "tasks": 0}, "invalid-spec", "tasks"},
		{"too many tasks", fields{"state": true, "tasks": 1001}, "invalid-spec", "tasks"},
		{"unknown zone", fields{"time": fields{"field": "/at", "zone": "Asia/Nowhere"}}, "invalid-spec", "time.zone"},
		{"time for no input", fields{"time": fields{"inputs": fields{absent: fields{"field": "/at"}}}}, "invalid-spec", absent},
	} {
		t.Run(bad.name, func(t *testing.T) {
			spec := maps.Clone(sound)
			maps.Copy(spec, bad.change)
			reply := w.in(t).request("PUT", "/v1/transforms/bad", spec)
			if reply.Status != 422 {
				_ = w.host.API.Delete("bad")
				t.Fatalf("got %d %s, want 422", reply.Status, reply.Body)
			}
			wantMatch(t, "the code", reply.Problem().Code, "^("+bad.code+")$")
			wantContains(t, "the problem", reply.Problem().Field+" "+reply.Problem().Detail, bad.named)
			wantEqual(t, "the content type", reply.Header.Get("Content-Type"), "application/problem+json")
		})
	}
	wantProblem(t, w.request("PUT", "/v1/transforms/bad", `{"module": `).Problem(), 400, "bad-request")
	wantProblem(t, w.request("PUT", "/v1/transforms/Bad_Name", sound).Problem(), 400, "invalid-name")
	wantProblem(t, w.request("GET", "/v1/transforms/bad", nil).Problem(), 404, "not-found")
	wantEqual(t, "the status for the sound spec", w.request("PUT", "/v1/transforms/good", sound).Status, 201)
}

func TestCreateTopicsFollowsTheInput(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.upload("identity")
	out, letters := w.name("out"), w.name("letters")
	w.deploy("t", harness.Spec{
		Module: "identity", Inputs: []string{w.topic("in", 3)}, Outputs: []string{out},
		OnError: "dead-letter", DeadLetterTopic: letters, CreateTopics: true,
	})
	for _, topic := range []string{out, letters} {
		ends, err := w.kafka.EndOffsets(topic)
		noError(t, err)
		wantEqual(t, "the partitions of "+topic, len(ends), 3)
	}
	settings, err := w.kafka.TopicConfig(letters)
	noError(t, err)
	wantEqual(t, "the dead letters' retention", settings["retention.ms"], "-1")
}
