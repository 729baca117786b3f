package upgrade

import (
	"bytes"
	"errors"
	"fmt"
	"iter"
	"maps"
	"net/url"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"ichido/tests/harness"
)

// A story has the release use one feature, and returns the check that the new binary carries on.
type story func(c *cluster, name string) (carryOn func())

// stories are by the format of the catalog whose releases first had the feature.
var stories = map[int]map[string]story{
	1: {
		"state": stateAndTimers, "rollouts": rollouts, "skips": skips, "letters": letters, "reset": pendingReset,
		"receipts": receipts, "secret": secret, "table": table, "windows": openWindows,
	},
	2: {"chain": chainWithTimeSettings, "join": waitingJoin},
}

func TestDataOfEachReleaseOpensWhole(t *testing.T) {
	for _, from := range releases {
		for name, wipe := range map[string]bool{"with its data directory": false, "from Kafka alone": true} {
			t.Run(from.commit+"/"+name, func(t *testing.T) {
				t.Parallel()
				newCluster(t, from).tellStories(wipe)
			})
		}
	}
}

func (c *cluster) tellStories(wipe bool) {
	host := c.startReleased()
	wasm := c.guest("puppet")
	c.done(c.api.Upload("spare", wasm))
	c.ok(c.api.DeleteVersion("spare", 1))
	c.done(c.api.Upload("spare", wasm))
	checks := map[string]func(){}
	for format := 1; format <= c.from.format; format++ {
		for name, story := range stories[format] {
			checks[name] = story(c, name)
		}
	}
	before := c.documents(maps.Keys(checks))
	c.stop(host)
	if wipe {
		c.ok(host.Wipe())
	}

	c.start(host, current)
	for path, old := range before {
		c.until(path+" to say what it did", func() error { return covers(path, c.document(path), old) })
	}
	downloaded, err := c.api.Download("spare", 2)
	c.ok(err)
	c.same("the module is whole", bytes.Equal(downloaded, wasm), true)
	for name, check := range checks {
		c.Log(name)
		check()
	}
}

// A coordinator has forgotten the release's last commit, which only the hosts' own record can show.
func TestRecordOfCommitsIsStillChecked(t *testing.T) {
	t.Parallel()
	c := newCluster(t, lastRelease)
	host := c.startReleased()
	spec := c.puppet("t", 1, nil)
	c.done(c.api.Put("t", spec))
	c.send(spec, "first")
	c.settle("t", spec)
	group := c.status("t").Group
	var earlier kadm.OffsetResponses
	c.until("the first commit", func() (err error) {
		earlier, err = c.kafka.Admin.FetchOffsets(t.Context(), group)
		return errors.Join(err, harness.Unless(earlier[spec.Inputs[0]][0].At == 1))
	})
	c.send(spec, "second")
	c.settle("t", spec)
	c.stop(host)
	c.ok(host.Wipe())
	c.until("the group to go back", func() error { return c.kafka.Admin.CommitAllOffsets(t.Context(), group, earlier.Offsets()) })

	c.start(host, current)
	c.waitHalt("t", "offsets-expired")
	c.same("the outputs", c.values(spec.Outputs[0]), []string{"first", "second"})
}

// documents returns, by path, what the API says of all that is stored.
func (c *cluster) documents(transforms iter.Seq[string]) map[string]any {
	all := map[string]any{"/v1/modules": c.document("/v1/modules")}
	for name := range transforms {
		handled := fmt.Sprintf("/handled?topic=%s-%s-in&partition=0&offset=0", c.name, name)
		for _, route := range []string{"/revisions", "/offsets", "/dead-letters", handled} {
			path := harness.TransformPath(name) + route
			all[path] = c.document(path)
		}
	}
	return all
}

func (c *cluster) document(path string) (document any) {
	c.Helper()
	// A busy broker can be slower than a host waits for.
	c.until("an answer to "+path, func() error {
		_, err := c.api.Call("GET", path, nil, &document)
		return err
	})
	return document
}

// covers requires that a document says all that an older one did. It may have more fields.
func covers(place string, document, older any) error {
	switch older := older.(type) {
	case map[string]any:
		fields, _ := document.(map[string]any)
		for name, value := range older {
			if err := covers(place+"."+name, fields[name], value); err != nil {
				return err
			}
		}
		return nil
	case []any:
		if items, _ := document.([]any); len(items) == len(older) {
			for i := range older {
				if err := covers(fmt.Sprint(place, ".", i), items[i], older[i]); err != nil {
					return err
				}
			}
			return nil
		}
	default:
		if document == older {
			return nil
		}
	}
	return fmt.Errorf("%s is %v, and was %v", place, document, older)
}

func stateAndTimers(c *cluster, name string) func() {
	table, start := c.topic(name+"-rows", 1, "cleanup.policy=compact"), time.Now().Add(-time.Hour)
	c.ok(c.kafka.Produce(&kgo.Record{Topic: table, Key: []byte("rate"), Value: []byte("7")}))
	spec := c.puppet(name, 1, map[string]string{"ON_TIMER": "emit value=$key"})
	spec.State, spec.Tables = true, []string{table}
	script := "!count n; count n; put gone 1; delete gone; timer event due +60000; timer event fired +0; lookup " + table + " rate"
	c.ok(c.kafka.Produce(&kgo.Record{Topic: spec.Inputs[0], Timestamp: start, Value: []byte(script)}))
	c.done(c.api.Put(name, spec))
	c.until("the first timer", func() error { return harness.Unless(len(c.read(spec.Outputs[0])) == 4) })
	c.settle(name, spec)
	return func() {
		c.send(spec, "!count n; lookup "+table+" rate")
		c.wantOutputs(name, spec, "1", "2", "7", "fired", "3", "7", "due")
		state, err := c.api.State(name, url.Values{"prefix": {""}})
		c.ok(err)
		c.same("the state", fmt.Sprintf("%d %s", len(state.Entries), state.Entries[0].Value), "1 3")
	}
}

// The release's copy has the row that it read last, where the newest is due.
func table(c *cluster, name string) func() {
	table, now := c.topic(name+"-rows", 2, "cleanup.policy=compact"), time.Now()
	write := func(partition int32, at time.Time, key string, value []byte) {
		c.ok(c.kafka.Produce(&kgo.Record{Topic: table, Partition: partition, Timestamp: at, Key: []byte(key), Value: value}))
	}
	write(0, now, "tea", []byte("newer"))
	write(0, now, "rice", []byte("kept"))
	write(0, now, "salt", []byte("deleted"))
	write(0, now, "salt", nil)
	spec := c.puppet(name, 1, map[string]string{"SCRIPT": "lookup " + table + " $value"})
	spec.Tables = []string{table}
	c.done(c.api.Put(name, spec))
	c.send(spec, "tea")
	c.settle(name, spec)
	write(1, now.Add(-time.Hour), "tea", []byte("older"))
	var before []string
	c.until("the release to read the older row", func() error {
		c.send(spec, "tea")
		c.settle(name, spec)
		before = c.values(spec.Outputs[0])
		return harness.Unless(slices.Contains(before, "older"))
	})
	return func() {
		write(1, time.Now(), "miso", []byte("added"))
		c.send(spec, "tea", "rice", "salt", "miso")
		c.wantOutputs(name, spec, append(before, "newer", "kept", "", "added")...)
	}
}

func rollouts(c *cluster, name string) func() {
	spec := c.puppet(name, 1, nil)
	c.done(c.api.Put(name, spec))
	c.settle(name, spec)
	try := func(setting, value string, guard harness.Guard) {
		candidate := spec
		candidate.Config, candidate.Guard = map[string]string{setting: value}, &guard
		c.done(c.api.Put(name, candidate))
	}
	feedUntil := func(state string) {
		c.until("a rollout that is "+state, func() error {
			c.send(spec, "a")
			transform, err := c.api.Transform(name)
			c.ok(err)
			return harness.Unless(transform.Rollout.State == state)
		})
		c.settle(name, spec)
	}
	try("SCRIPT", "fail no luck", harness.Guard{Records: 1})
	feedUntil("rejected")
	// The first release promotes a candidate that differs unasked, and history must not be judged again.
	lenient := harness.Guard{Records: 1}
	if c.from.format > 1 {
		lenient.MaxDifferenceRate = new(1.0)
	}
	try("TAG", "promoted", lenient)
	feedUntil("promoted")
	try("TAG", "cancelled", harness.Guard{})
	c.ok(c.api.CancelRollout(name))
	c.done(c.api.Rollback(name, 1))
	c.settle(name, spec)
	try("UNUSED", "still running", harness.Guard{Records: 1, DeadlineSeconds: 3000})
	return func() {
		feedUntil("promoted")
		c.wantOutputs(name, spec, slices.Repeat([]string{"a"}, len(c.read(spec.Inputs[0])))...)
	}
}

func skips(c *cluster, name string) func() {
	spec := c.puppet(name, 1, nil)
	c.send(spec, "a", "!fail dropped", "!fail lettered", "b", "!fail halted", "c")
	c.done(c.api.Put(name, spec))
	waitHalt := func(offset int64) {
		c.done(c.api.WaitFor(name, fmt.Sprint("to halt at ", offset), func(t harness.Transform) bool {
			return t.Status.State == "halted" && t.Status.Partitions[0].Halt.Offset == offset
		}))
	}
	skip := func(offset int64, deadLetter bool) {
		waitHalt(offset)
		c.ok(c.api.Skip(name, harness.Skip{Topic: spec.Inputs[0], Offset: offset, DeadLetter: deadLetter}))
	}
	skip(1, false)
	skip(2, true)
	waitHalt(4)
	return func() {
		skip(4, false)
		c.wantOutputs(name, spec, "a", "b", "c")
		c.wantLetters(name, "!fail lettered new")
	}
}

// lettering starts a transform that dead-letters the values, and returns a way to change what it fails on.
func (c *cluster) lettering(name string, values ...string) (spec harness.Spec, failOn func(string)) {
	spec = c.puppet(name, 1, nil)
	spec.OnError = "dead-letter"
	failOn = func(text string) {
		spec.Config = map[string]string{"FAIL_ON": text}
		c.done(c.api.Put(name, spec))
		c.settle(name, spec)
	}
	c.send(spec, values...)
	failOn("bad")
	return spec, failOn
}

// wantLetters waits until a transform's letters are these, oldest first, each as "VALUE STATE".
func (c *cluster) wantLetters(name string, want ...string) {
	c.Helper()
	c.until(fmt.Sprintf("the letters %q", want), func() error {
		letters, err := c.api.DeadLetters(name, 50)
		c.ok(err)
		got := make([]string, len(letters))
		for i, letter := range letters {
			got[len(got)-1-i] = string(letter.Record.Value) + " " + letter.State
		}
		if slices.Equal(got, want) {
			return nil
		}
		return fmt.Errorf("they are %q", got)
	})
}

func letters(c *cluster, name string) func() {
	spec, failOn := c.lettering(name, "bad redriven")
	failOn("late")
	c.ok(c.api.Redrive(name))
	c.wantOutputs(name, spec, "bad redriven")
	c.send(spec, "late kept", "late replayed")
	c.settle(name, spec)
	return func() {
		c.wantLetters(name, "bad redriven done", "late kept new", "late replayed new")
		failOn("nothing")
		c.done(c.api.Pause(name))
		c.ok(c.api.Reset(name, harness.Reset{Offsets: []harness.Offset{{Topic: spec.Inputs[0], Offset: 3}}}))
		c.done(c.api.Resume(name))
		c.wantOutputs(name, spec, "bad redriven", "late replayed")
		c.ok(c.api.Redrive(name))
		c.wantOutputs(name, spec, "bad redriven", "late replayed", "late kept")
		c.wantLetters(name, "bad redriven done", "late kept done", "late replayed superseded")
	}
}

// The release resets, and the new binary replays.
func pendingReset(c *cluster, name string) func() {
	spec, failOn := c.lettering(name, "good", "bad")
	failOn("nothing")
	c.done(c.api.Pause(name))
	c.ok(c.api.Reset(name, harness.Reset{To: "earliest"}))
	c.until("the reset", func() error {
		offsets, err := c.api.Offsets(name)
		return harness.Unless(err == nil && offsets[0].Offset == 0)
	})
	return func() {
		c.done(c.api.Resume(name))
		c.wantOutputs(name, spec, "good", "good", "bad")
		c.ok(c.api.Redrive(name))
		c.wantOutputs(name, spec, "good", "good", "bad")
		c.wantLetters(name, "bad superseded")
	}
}

func receipts(c *cluster, name string) func() {
	spec := c.puppet(name, 1, nil)
	write := func() {
		created, err := c.api.Call("PUT", harness.TransformPath(name), spec, nil, "Idempotency-Key: create")
		c.ok(err)
		c.same("the status", created.Status, 201)
		c.done(c.api.Call("POST", "/v1/topics/"+spec.Inputs[0]+"/records", `{"records": [{"value": "once"}]}`, nil, "Idempotency-Key: produce"))
		c.wantOutputs(name, spec, "once")
	}
	write()
	return write
}

func secret(c *cluster, name string) func() {
	spec := c.puppet(name, 1, nil)
	spec.Secrets = map[string]harness.Secret{"SALT": {Env: "ICHIDO_SECRET_SALT"}}
	c.done(c.api.Put(name, spec))
	c.send(spec, "!config SALT")
	c.wantOutputs(name, spec, salt)
	return func() {
		c.send(spec, "!config SALT")
		c.wantOutputs(name, spec, salt, salt)
	}
}
