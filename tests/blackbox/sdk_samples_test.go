package blackbox

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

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
		"counter":       {{"--state", ""}},
		"enrich":        {{enrich, "output"}, {enrich + " --set REKEY=true", ""}},
		"filter":        {{"--set FIELD=a --set EQUALS=b", "output"}},
		"identity":      {{"", "output"}},
		"join":          {{"--state --drain-timers --set LEFT=input --set KIND=left", ""}, {"--state --drain-timers --set LEFT=other --set KIND=as-of", ""}},
		"roll-up":       {{"--state --drain-timers", ""}},
		"sessions":      {{"--state --drain-timers", ""}},
		"mask":          {{"--set FIELD=a", "output"}},
		"route":         {{"--set FIELD=a --set ROUTES=1=x,2=y,3=x --output rest --output x --output y", "rest x y"}},
		"split":         {{"", "output"}, {"--set FIELD=a", "output"}},
		"validate":      {{"", "output"}},
		"window-totals": {{"--state --drain-timers --set SUM=a", ""}},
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
