package upgrade

import (
	"bytes"
	"fmt"
	"net/url"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"ichido/tests/harness"
)

// releasedGuests says, for each language, which files of the release's conformance guest go where
// in a project. The first has the actions for time, which guest-sdk/conformance/README.md explains.
var releasedGuests = map[string][]struct{ from, to string }{
	"rust":   {{"tests/time/timed.rs", "src/timed.rs"}, {"src/lib.rs", "src/lib.rs"}},
	"go":     {{"timed.go", "timed.go"}, {"main.go", "main.go"}},
	"python": {{"src/timed.py", "src/timed.py"}, {"src/transform.py", "src/transform.py"}},
	"js":     {{"src/timed.js", "src/timed.js"}, {"src/transform.js", "src/transform.js"}},
	"ts":     {{"src/timed.js", "src/timed.js"}, {"src/transform.ts", "src/transform.ts"}},
}

func (c *cluster) releasedGuest(lang, leftTopic string) project {
	c.Helper()
	p := c.newReleasedProject(lang)
	for _, file := range releasedGuests[lang] {
		p.takeFromRelease(filepath.Join("guest-sdk", "conformance", lang, file.from), file.to)
	}
	p.edit(releasedGuests[lang][0].to, `== "left"`, fmt.Sprintf("== %q", leftTopic))
	if lang == "rust" {
		// The release has these actions only in a native test.
		p.edit("Cargo.toml", `path = "ichido-sdk"`, `path = "ichido-sdk", features = ["serde"]`)
		p.edit("src/lib.rs", "ichido_sdk::export!(transform, init = init, on_timer = on_timer);",
			"mod timed;\nuse crate as guest;\nichido_sdk::export!(timed::transform, init = init, on_timer = timed::on_timer);")
	}
	return p
}

// timedInput is a record for a helper, so many milliseconds after the start.
type timedInput struct {
	side  string
	at    int64
	value string
}

// spanningCase has records for each build. Its results need what the first has stored.
type spanningCase struct {
	action        string
	before, after []timedInput
	want          []string
}

// Every size, gap and bound is 100 ms, and the hop 40.
func spanningCases(start int64) []spanningCase {
	type inputs = []timedInput
	window := func(from, to, sum int64) string { return fmt.Sprintf("%d..%d %d", start+from, start+to, sum) }
	return []spanningCase{
		{"tumbling", inputs{{"left", 10, "1"}, {"left", 110, "2"}}, inputs{{"left", 20, "4"}}, []string{window(0, 100, 1+4), window(100, 200, 2)}},
		{"hopping", inputs{{"left", 110, "1"}}, inputs{{"left", 150, "2"}}, []string{window(40, 140, 1), window(80, 180, 1+2), window(120, 220, 2)}},
		{
			"sessions", inputs{{"left", 10, "1"}, {"left", 190, "2"}, {"left", 500, "8"}}, inputs{{"left", 100, "4"}},
			[]string{window(10, 290, 1+2+4), window(500, 600, 8)},
		},
		{"inner", inputs{{"left", 10, "a"}, {"right", 500, "y"}}, inputs{{"right", 20, "x"}, {"left", 510, "b"}}, []string{"a+x", "b+y"}},
		{
			"left", inputs{{"left", 10, "paid"}, {"right", 20, "x"}, {"left", 300, "waits"}, {"left", 600, "never"}}, inputs{{"right", 310, "y"}},
			[]string{"paid+x", "waits+y", "never+none"},
		},
		{"as-of", inputs{{"right", 10, "old"}, {"left", 20, "a"}}, inputs{{"left", 30, "b"}, {"right", 40, "new"}, {"left", 50, "c"}}, []string{"a+old", "b+old", "c+new"}},
		{"ordered", inputs{{"left", 30, "held"}}, inputs{{"left", 10, "new"}}, []string{"new", "held"}},
		{"dedup", inputs{{"left", 10, "first"}}, inputs{{"left", 20, "again"}}, []string{"first"}},
		{"expiring", inputs{{"left", 10, "1"}}, inputs{{"left", 20, "2"}}, []string{"1", "3"}},
	}
}

func TestModuleRebuiltWithTheNewSDKGoesOnFromItsState(t *testing.T) {
	for lang := range releasedGuests {
		t.Run(lang, func(t *testing.T) {
			t.Parallel()
			emptyCluster(t).swapForARebuild(lang)
		})
	}
}

func (c *cluster) swapForARebuild(lang string) {
	const keysPerCase, partitions = 4, 3
	topics := map[string]string{"left": c.topic("left", partitions), "right": c.topic("right", partitions)}
	p := c.releasedGuest(lang, topics["left"])
	released, rebuilt := p.build(), p.rebuildWithCurrentSDK()
	c.same("whether the two builds are equal", bytes.Equal(released, rebuilt), false)

	start := longAgo().UnixMilli()
	record := func(action, key string, input timedInput) *kgo.Record {
		return &kgo.Record{
			Topic: topics[input.side], Partition: harness.AnyPartition, Timestamp: time.UnixMilli(start + input.at),
			Key: []byte(key), Value: []byte(input.value), Headers: []kgo.RecordHeader{{Key: "do", Value: []byte(action)}},
		}
	}
	var before, after []*kgo.Record
	var want []string
	for _, spanning := range spanningCases(start) {
		for i := range keysPerCase {
			key := fmt.Sprint(spanning.action, i)
			for _, input := range spanning.before {
				before = append(before, record(spanning.action, key, input))
			}
			for _, input := range spanning.after {
				after = append(after, record(spanning.action, key, input))
			}
			for _, value := range spanning.want {
				want = append(want, key+" "+value)
			}
		}
	}

	c.startHost(current)
	spec := harness.Spec{Module: projectName, Inputs: []string{topics["left"], topics["right"]}, Outputs: []string{c.topic("out", 1)}, State: true}
	runOn := func(wasm []byte, records []*kgo.Record) {
		version, err := c.api.Upload(projectName, wasm)
		c.ok(err)
		spec.Version = version.Version
		c.done(c.api.Put("t", spec))
		c.done(c.api.WaitState("t", "running"))
		c.ok(c.kafka.Produce(records...))
		c.settle("t", spec)
	}
	// The five seconds of disorder keep everything open.
	runOn(released, before)
	runOn(rebuilt, after)
	for side := range topics {
		c.ok(c.kafka.Produce(record("forget", "closing", timedInput{side, time.Hour.Milliseconds(), "0"})))
	}

	c.done(c.api.WaitFor("t", "to close everything", func(t harness.Transform) bool {
		return t.Status.State != "running" || t.Status.EventTime != nil && *t.Status.EventTime > start+time.Minute.Milliseconds()
	}))
	c.same("the state of the transform", c.status("t").State, "running")
	c.until(fmt.Sprint(len(want), " results"), func() error { return harness.Unless(len(c.read(spec.Outputs[0])) >= len(want)) })
	var got []string
	for _, output := range c.read(spec.Outputs[0]) {
		got = append(got, fmt.Sprintf("%s %s", output.Key, output.Value))
	}
	c.same("the results", slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want)))
	c.until("the state to be empty", func() error {
		state, err := c.api.State("t", url.Values{"prefix": {""}})
		if err == nil && len(state.Entries) > 0 {
			err = fmt.Errorf("it has %q and %d more", state.Entries[0].Key, len(state.Entries)-1)
		}
		return err
	})
}
