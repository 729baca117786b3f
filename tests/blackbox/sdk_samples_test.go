package blackbox

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf8"

	"ichido/tests/harness"
)

const tombstone = `{"key": "gone", "value": null, "timestamp": 1000}`

func runSample(t *testing.T, name, stdin string, flags ...string) harness.Result {
	t.Helper()
	args := append([]string{"run", guestPath(t, name)}, flags...)
	return mustSucceed(t, harness.Command{Args: args, Stdin: []byte(stdin), Env: []string{"ICHIDO_CACHE_DIR=" + t.TempDir()}})
}

// deletesIn gives the topic of each output, all of which must be copies of the tombstone.
func deletesIn(t *testing.T, result harness.Result) (topics []string) {
	t.Helper()
	outcome := outcomeOf(t, result)
	wantEqual(t, "the number of failures", len(outcome.failures), 0)
	for _, output := range outcome.outputs {
		if string(output.Key) != "gone" || output.Value != nil {
			t.Fatalf("want only tombstones, got %s", result)
		}
		topics = append(topics, output.Topic)
	}
	return topics
}

// The templates and the samples in other languages meet their tombstones where they are built.
func TestEverySampleTakesATombstone(t *testing.T) {
	t.Parallel()
	enrich := "--set TABLE=rows --set FIELD=id --set INTO=row --table rows=" + os.DevNull
	cases := map[string][]struct{ flags, wantTopics string }{
		"counter":        {{"--state", ""}},
		"deltas":         {{"--state --set SUM=a --set GROUP_BY=b", ""}},
		"running-totals": {{"--state", ""}},
		"unwrap":         {{"--state", ""}},
		"enrich":         {{enrich, "output"}, {enrich + " --set REKEY=true", ""}},
		"filter":         {{"--set FIELD=a --set EQUALS=b", "output"}},
		"identity":       {{"", "output"}},
		"join":           {{"--state --drain-timers --set LEFT=input --set KIND=left", ""}, {"--state --drain-timers --set LEFT=other --set KIND=as-of", ""}},
		"roll-up":        {{"--state --drain-timers", ""}},
		"sessions":       {{"--state --drain-timers", ""}},
		"mask":           {{"--set FIELD=a", "output"}},
		"route":          {{"--set FIELD=a --set ROUTES=1=x,2=y,3=x --output rest --output x --output y", "rest x y"}},
		"split":          {{"", "output"}, {"--set FIELD=a", "output"}},
		"table-join":     {{"--state --set LEFT=input --set INTO=a", ""}, {"--state --set LEFT=other --set INTO=a", ""}},
		"validate":       {{"", "output"}},
		"window-totals":  {{"--state --drain-timers --set SUM=a", ""}},
	}
	manifests, err := filepath.Glob("../../samples/*/Cargo.toml")
	noError(t, err)
	wantEqual(t, "the number of samples with a case", len(cases), len(manifests))
	for name, runs := range cases {
		t.Run(name, func(t *testing.T) {
			for _, run := range runs {
				result := runSample(t, name, tombstone, strings.Fields("--format records "+run.flags)...)
				wantList(t, "the topics of the delete", deletesIn(t, result), strings.Fields(run.wantTopics))
			}
		})
	}
}

// In Wasm the SDK reads strings sixteen bytes at a time, with instructions that its unit tests cannot run.
func TestMaskJudgesEachByteOfAStringAsGoDoes(t *testing.T) {
	t.Parallel()
	var input, want []string
	for _, piece := range []string{`"`, `\`, `\"`, `\\`, `\u00e9`, "\x00", "\x1f", " ", "\x7f", "é", "\xff"} {
		for before := range 36 {
			text := strings.Repeat("x", before) + piece + strings.Repeat("y", 35-before)
			value := []byte(`{"a":"` + text + `","email":1}`)
			record, err := json.Marshal(map[string]any{"value": map[string][]byte{"base64": value}})
			noError(t, err)
			input = append(input, string(record))
			if json.Valid(value) && utf8.Valid(value) {
				want = append(want, `{"a":"`+text+`","email":"***"}`)
			}
		}
	}
	result, err := harness.Command{
		Args:  []string{"run", guestPath(t, "mask"), "--format", "records", "--set", "FIELD=email"},
		Stdin: []byte(strings.Join(input, "\n")),
		Env:   []string{"ICHIDO_CACHE_DIR=" + t.TempDir()},
	}.Run()
	noError(t, err)
	outcome := outcomeOf(t, result)
	var got []string
	for _, output := range outcome.outputs {
		got = append(got, string(output.Value))
	}
	wantList(t, "the masked values", got, want)
	wantEqual(t, "the number of failures", len(outcome.failures), len(input)-len(want))
}

func TestSamplesJoinAndRollUpByEventTime(t *testing.T) {
	t.Parallel()
	run := func(name, input, flags string) string {
		return runSample(t, name, input, strings.Fields("--format records --state --drain-timers "+flags)...).Stdout
	}
	lines := func(stdout string) (lines []string) {
		for _, output := range jsonLines[harness.Record](t, stdout) {
			lines = append(lines, fmt.Sprintf("%s @%d", output.Value, *output.Timestamp))
		}
		return lines
	}
	const input = `{"topic": "a", "key": "k", "timestamp": 1000, "value": "{\"n\":1}"}
{"topic": "b", "key": "k", "timestamp": 2000, "value": "{\"n\":2}"}
{"topic": "a", "key": "k", "timestamp": 3599999, "value": "{\"n\":4}"}
{"topic": "a", "key": "k", "timestamp": 3600000, "value": "{\"n\":8}"}
`
	minutes := run("window-totals", input, "--set SUM=n --set GRACE_SECONDS=30")
	wantList(t, "the hours", lines(run("roll-up", minutes, "")), []string{
		`{"group":"k","start":0,"end":3600000,"count":3,"total":7} @3599999`,
		`{"group":"k","start":3600000,"end":7200000,"count":1,"total":8} @7199999`,
	})
	wantList(t, "the sessions", lines(run("sessions", input, "--set GAP_SECONDS=60")), []string{
		`{"start":1000,"end":62000,"count":2} @61999`, `{"start":3599999,"end":3660000,"count":2} @3659999`,
	})
	wantList(t, "the left join", lines(run("join", input, "--set LEFT=a --set KIND=left")), []string{
		`{"left":{"n":1},"right":{"n":2}} @2000`, `{"left":{"n":4},"right":null} @3599999`, `{"left":{"n":8},"right":null} @3600000`,
	})
	wantList(t, "the as-of join", lines(run("join", input, "--set LEFT=a --set KIND=as-of")), []string{
		`{"left":{"n":1},"right":null} @1000`, `{"left":{"n":4},"right":{"n":2}} @3599999`, `{"left":{"n":8},"right":{"n":2}} @3600000`,
	})
}

func TestMaskReachesANestedField(t *testing.T) {
	t.Parallel()
	const input = `{"after":{"email":"noor@example.com"},"email":"kept"}
{"after":[{"email":"noor@example.com"},{"\u0065mail":"noor@example.com"}]}
{"after":{"email":"noor@example.com"},"after":null}
`
	for field, input := range map[string]string{
		"after.email":  input + `{"after.email":"noor@example.com"}` + "\n",
		"/after/email": input,
	} {
		result := runSample(t, "mask", input, "--set", "FIELD="+field)
		wantEqual(t, "the output for "+field, result.Stdout, strings.ReplaceAll(input, "noor@example.com", "***"))
	}
}
