package blackbox

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"ichido/tests/harness"
)

func TestApplyWritesNothingTwice(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	r, production := newRepository(w), []string{"apply", "--env", "production", "--prune"}
	for _, other := range []string{"minutes", "hours"} {
		noError(t, os.RemoveAll(filepath.Join(r.dir, other)))
	}
	r.exits(0, "", production...)
	in, out := w.name("payments"), w.name("payments-masked")
	w.send(in, `{"card": "1"}`)
	w.waitRecords(out, 1)

	t.Log("an environment may not write another's topic")
	r.edit(t, "mask/ichido.toml", "[env.staging]", "[env.staging]\noutputs = ['"+out+"']")
	wantContains(t, "the refusal", r.exits(1, "", "apply", "--env", "staging"), "nothing was changed", out, "its own topics")
	inMask := repository{project{dir: filepath.Join(r.dir, "mask"), cache: r.cache}, w}
	wantContains(t, "the refusal", inMask.exits(1, "", "deploy", "--env", "staging"), out, "its own topics")

	t.Log("a folder with no name may not take a named pipeline's transform")
	file := filepath.Join(r.dir, "pipeline.toml")
	noError(t, os.Rename(file, file+".away"))
	wantContains(t, "the refusal", r.exits(1, "", production...), "belongs to the pipeline")
	noError(t, os.Rename(file+".away", file))

	t.Log("a rename is refused, and its remedy goes on from the old offsets")
	r.edit(t, "mask/ichido.toml", `name = "mask"`, `name = "hide"`)
	start := regexp.MustCompile(`start = \{.*\}`).FindString(r.exits(1, "", production...))
	wantEqual(t, "the revisions", w.revisions(), map[string]int{"mask": 1})
	r.edit(t, "mask/ichido.toml", "[env.production]", "[env.production]\n"+start)
	wantContains(t, "the refusal while the old one runs", r.exits(1, "", production...), "pause that one")
	w.cli("pause", "mask")
	r.exits(0, "", production...)
	w.send(in, `{"card": "2"}`)
	w.drain("hide")
	wantEqual(t, "the number of outputs", len(w.read(out)), 2)

	t.Log("what was pruned by mistake starts over only when told to")
	w.cli("delete", "hide")
	r.edit(t, "mask/ichido.toml", start, "")
	wantContains(t, "the refusal", r.exits(1, "", production...), out, "--start-over")
	r.exits(0, "", append(production, "--start-over")...)
	w.waitRecords(out, 4)
}

func TestApplyRenamesATopicBetweenStagesWithoutLoss(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	r, in, out := repository{project{dir: t.TempDir(), cache: t.TempDir()}, w}, w.topic("in", 1), w.name("out")
	wasm, err := harness.GuestPath("identity")
	noError(t, err)
	write := func(first, middle string) {
		for dir, names := range map[string][3]string{"a": {first, in, w.name(middle)}, "b": {"second", w.name(middle), out}} {
			toml := fmt.Sprintf("name = %q\nwasm = %q\n[spec]\ncreate_topics = true\ninputs = [%q]\noutputs = [%q]", names[0], wasm, names[1], names[2])
			noError(t, os.MkdirAll(filepath.Join(r.dir, dir), 0o700))
			noError(t, os.WriteFile(filepath.Join(r.dir, dir, "ichido.toml"), []byte(toml), 0o600))
		}
	}
	write("first", "old")
	r.exits(0, "", "apply")
	w.cli("pause", "second")
	w.send(in, "1")
	w.drain("first")
	write("renamed", "new")
	wantContains(t, "the refusal", r.exits(1, "", "apply", "--prune"), "takes the place of first")
	write("first", "new")
	wantContains(t, "the refusal", r.exits(1, "", "apply"), "yet to read", "Pause first")
	w.cli("pause", "first")
	w.cli("resume", "second")
	w.waitRecords(out, 1)
	w.drain("second")
	w.waitFor("second", "to show no lag", func(t harness.Transform) bool { return t.Status.Lag != nil && *t.Status.Lag == 0 })
	r.exits(0, "", "apply")
	w.cli("resume", "first")
	w.send(in, "2")
	wantList(t, "the values", valuesOf(w.waitRecords(out, 2)), []string{"1", "2"})
}

func TestGuestsUseTheNamesWithoutTheEnvironmentsPrefix(t *testing.T) {
	t.Parallel()
	run := func(module, spec, records string, flags ...string) string {
		p := project{dir: t.TempDir(), cache: t.TempDir()}
		wasm, err := harness.GuestPath(module)
		noError(t, err)
		toml := "name = 'p'\nwasm = '" + wasm + "'\n[env.staging]\nprefix = 'staging.'\n[spec]\n" + spec
		noError(t, os.WriteFile(filepath.Join(p.dir, "ichido.toml"), []byte(toml), 0o600))
		input := tempFile(t, "in.jsonl", records)
		result, err := p.command("", append([]string{"run", "--env", "staging", "--format", "records", "--input", input}, flags...)...).Run()
		noError(t, err)
		wantEqual(t, "the exit status of "+result.String(), result.Exit, 0)
		return result.Stdout
	}
	joined := run("join", `inputs = ["orders", "paid"]
		outputs = ["matched", "unpaid"]
		state = true
		config = { LEFT = "orders", KIND = "left", WITHIN_SECONDS = "60", UNMATCHED = "unpaid" }`,
		`{"topic": "staging.orders", "key": "a", "value": "1", "timestamp": 1000}
		{"topic": "staging.orders", "key": "b", "value": "2", "timestamp": 1000}
		{"topic": "staging.paid", "key": "a", "value": "3", "timestamp": 2000}
		{"topic": "staging.orders", "key": "z", "value": "4", "timestamp": 9000000}
		{"topic": "staging.paid", "key": "y", "value": "5", "timestamp": 9000000}`)
	for _, want := range []string{`staging.matched.*left\\":1,\\"right\\":3`, `staging.unpaid.*left\\":2`} {
		wantEqual(t, want+" in "+joined, regexp.MustCompile(want).MatchString(joined), true)
	}
	enriched := run("enrich", `inputs = ["orders"]
		outputs = ["out"]
		tables = ["shops"]
		config = { TABLE = "shops", FIELD = "shop", INTO = "row" }`,
		`{"value": {"shop": "s"}}`, "--table", "staging.shops="+tempFile(t, "shops.jsonl", `{"key": "s", "value": {"city": "Kyoto"}}`))
	wantContains(t, "the output", enriched, "staging.out", "Kyoto")
}
