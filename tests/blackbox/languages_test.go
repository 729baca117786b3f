package blackbox

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"ichido/tests/harness"
)

// A first build downloads tools and compiles a standard library.
const buildPatience = 10 * time.Minute

type language struct {
	name     string
	unitTest []string
	// crashKind is how a panic is reported: as a trap, or as an error where the SDK catches it.
	crashKind string
	// stack matches the function and the place in the source that a panic's message names.
	stack string
	// missingTool is part of the advice that `ichido build` gives on a bare machine.
	missingTool string
}

// The slowest come first, so that they overlap with the rest.
var languages = []language{
	{"python", []string{".venv/bin/pytest"}, "error", `transform\.py", line \d+, in explode`, "python3-venv"},
	{"go", []string{"go", "test", "."}, "error", `main\.explode.*\n.*main\.go:\d+`, "go.dev/dl"},
	{"rust", []string{"cargo", "test"}, "trap", `src/lib\.rs:\d+`, "rustup"},
	{"ts", []string{"npm", "test"}, "error", `explode \(src/transform\.ts:\d+\)`, "nodejs.org"},
	{"js", []string{"npm", "test"}, "error", `explode \(src/transform\.js:\d+\)`, "nodejs.org"},
	{"c", []string{"make", "test"}, "trap", `explode`, "apt-get install make"},
}

// project is a folder made by `ichido new`.
type project struct {
	name, dir string
	// cache keeps `ichido run` from filling the user's own with native code.
	cache string
}

func newProject(t *testing.T, name, lang string) project {
	t.Helper()
	parent := project{name: name, dir: t.TempDir(), cache: t.TempDir()}
	parent.succeed(t, "", "new", name, "--lang", lang)
	parent.dir = filepath.Join(parent.dir, name)
	return parent
}

// command prepares a program to run in the project. An empty path is ichido.
func (p project) command(path string, args ...string) harness.Command {
	env := []string{"ICHIDO_CACHE_DIR=" + p.cache, "CARGO_TARGET_DIR=" + filepath.Join(p.dir, "target")}
	return harness.Command{Path: path, Args: args, Dir: p.dir, Env: env, Timeout: buildPatience}
}

func (p project) succeed(t *testing.T, path string, args ...string) {
	t.Helper()
	result, err := p.command(path, args...).Run()
	noError(t, err)
	if result.Exit != 0 {
		t.Fatalf("%s %q: %s", path, args, result)
	}
}

func (p project) buildAndTest(t *testing.T, unitTest []string) {
	t.Helper()
	p.succeed(t, "", "build")
	p.succeed(t, unitTest[0], unitTest[1:]...)
}

func (p project) module() string { return filepath.Join(p.dir, "build", p.name+".wasm") }

// run gives the built module to `ichido run`.
func (p project) run(t *testing.T, stdin string, flags ...string) harness.Result {
	t.Helper()
	command := p.command("", append([]string{"run", p.module()}, flags...)...)
	command.Stdin = []byte(stdin)
	result, err := command.Run()
	noError(t, err)
	return result
}

// overlay copies a folder of the repository over the project.
func (p project) overlay(t *testing.T, folder string) {
	t.Helper()
	noError(t, harness.Overlay(filepath.Join("..", "..", folder), p.dir))
}

// edit replaces text in one of the project's files.
func (p project) edit(t *testing.T, file, old, replacement string) {
	t.Helper()
	path := filepath.Join(p.dir, file)
	content, err := os.ReadFile(path)
	noError(t, err)
	wantContains(t, file, string(content), old)
	noError(t, os.WriteFile(path, []byte(strings.ReplaceAll(string(content), old, replacement)), 0o600))
}

func TestBuildSaysHowToInstallAMissingTool(t *testing.T) {
	t.Parallel()
	refusal := func(t *testing.T, lang, setting string) string {
		command := newProject(t, "bare", lang).command("", "build")
		command.Env = append(command.Env, setting)
		result, err := command.Run()
		noError(t, err)
		wantEqual(t, "the exit status", result.Exit, 1)
		return result.Stderr
	}
	for _, lang := range languages {
		t.Run(lang.name, func(t *testing.T) {
			wantContains(t, "the error", refusal(t, lang.name, "PATH="+t.TempDir()), lang.missingTool)
		})
	}
	t.Run("c without clang", func(t *testing.T) {
		wantContains(t, "the error", refusal(t, "c", "WASM_CC=no-such-clang"), "apt-get install clang lld wasi-libc")
	})
}

func TestSamplesUseThirdPartyLibraries(t *testing.T) {
	t.Parallel()
	for _, sample := range []struct {
		name, lang         string
		unitTest           []string
		good, want         string
		bad, wantComplaint string
	}{
		{
			"python-phones", "python", []string{".venv/bin/pytest"},
			`{"name": "一度", "phone": "(202) 555-0143", "owes": 90071992547409.93}`,
			`{"name":"\u4e00\u5ea6","phone":"+12025550143","owes":90071992547409.93,"country":"US"}`,
			`{"phone": "none"}`, "NumberParseException",
		},
		{
			"ts-orders", "ts", []string{"npm", "test"},
			`{"id":"一度","email":"a@example.com","items":[{"price":120,"quantity":3}]}`,
			`{"id":"一度","email":"a@example.com","currency":"JPY","items":[{"price":120,"quantity":3}],"total":360}`,
			`{"id":"o2","email":"nobody","items":[]}`, "email: Invalid email address; items: Too small",
		},
	} {
		t.Run(sample.name, func(t *testing.T) {
			t.Parallel()
			p := newProject(t, sample.name, sample.lang)
			p.overlay(t, filepath.Join("samples", sample.name))
			if sample.lang == "python" {
				// It imports parts of Python that the Wasm build lacks.
				p.edit(t, "requirements.txt", "phonenumbers", "fastavro==1.12.1\nphonenumbers")
				p.edit(t, "src/transform.py", "import phonenumbers\n", "import fastavro\nimport phonenumbers\n")
			}
			p.buildAndTest(t, sample.unitTest)
			result := p.run(t, sample.good+"\n"+sample.bad, "--set", "REGION=US")
			wantContains(t, "the failure", result.Stderr, sample.wantComplaint)
			wantEqual(t, "the output", result.Stdout, sample.want+"\n")
			wantList(t, "what a tombstone becomes", deletesIn(t, p.run(t, tombstone, "--format", "records", "--output", "output")), []string{"output"})
		})
	}
}

func TestJavaScriptMistakesFailOnlyTheirRecord(t *testing.T) {
	t.Parallel()
	p := newProject(t, "mistakes", "js")
	noError(t, os.WriteFile(filepath.Join(p.dir, "src", "transform.js"), []byte(`import { parseJson, text, toJson } from "ichido";
const recurse = () => recurse() + 1;
const actions = {
  async: async () => [],
  single: () => ({ value: "not in an array" }),
  bare: () => [new Uint8Array(1)],
  number: () => [{ value: "first" }, { value: 1 }],
  partition: () => [{ value: "", partition: 2 ** 32 }],
  thrown: () => { throw new Error("on line nine"); },
  misspelt: () => [{ key: "k", vaule: "x" }],
  header: () => [{ value: "", headers: [{ name: "h", vaule: "x" }] }],
  recurse,
  digits: () => [{ value: toJson(parseJson('[9007199254740993, -9223372036854775808, 1.5e300, 90071992547409.93, 1e400, "12345678901234567"]')) }],
  zone: () => [{ value: new Date(0).toLocaleDateString("en-US", { timeZone: "Asia/Tokyo" }) }],
  random: () => [{ value: Math.random() + " " + crypto.randomUUID() }],
};
export const transform = (record) => actions[text(record.value)]();
`), 0o600))
	p.succeed(t, "", "build")

	wantOutput(t, p.run(t, "digits"), 0, `[9007199254740993,-9223372036854775808,1.5e+300,90071992547409.93,1e400,"12345678901234567"]`)
	seen := map[string]bool{}
	for action, complaint := range map[string]string{
		"async":     "async is not supported",
		"single":    "return an array of outputs",
		"bare":      "an output must be an object",
		"number":    "must be a Uint8Array or a string, not number",
		"partition": "4294967296 is not a partition",
		"misspelt":  "an output has no field vaule",
		"header":    "a header has no field vaule",
		"thrown":    "src/transform.js:9",
		"zone":      "needs locale data",
		"recurse":   `"error"`,
	} {
		result := p.run(t, action+"\nrandom")
		wantContains(t, "the failure of "+action, result.Stderr, complaint)
		wantMatch(t, "the output after "+action, result.Stdout, `^[\d.e-]+ [0-9a-f-]{14}4[0-9a-f-]{21}\n$`)
		for _, random := range strings.Fields(result.Stdout) {
			wantEqual(t, "whether another instance drew "+random, seen[random], false)
			seen[random] = true
		}
	}
}

// The manual's way in for a language with no SDK.
func TestAComponentNeedsOnlyTheWIT(t *testing.T) {
	t.Parallel()
	manual, err := os.ReadFile("../../docs/writing-transforms.md")
	noError(t, err)
	_, example, _ := strings.Cut(string(manual), "// copy.js\n")
	example, _, _ = strings.Cut(example, "```")

	p := newProject(t, "copy", "js")
	p.succeed(t, "npm", "install", "--prefer-offline", "--no-audit", "componentize-qjs@0.5.0")
	noError(t, os.WriteFile(filepath.Join(p.dir, "copy.js"), []byte(example), 0o600))
	noError(t, os.MkdirAll(filepath.Dir(p.module()), 0o700))
	p.succeed(t, "node_modules/.bin/componentize-qjs",
		"--sync", "--wit", "ichido-sdk/wit", "--world", "transform", "--js", "copy.js", "--output", p.module())
	wantEqual(t, "the output", p.run(t, "一度").Stdout, "一度\n")
}
