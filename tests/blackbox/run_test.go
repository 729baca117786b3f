package blackbox

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"

	"ichido/tests/harness"
)

func asUTF16(text string, bigEndian bool) string {
	var encoded []byte
	for _, unit := range utf16.Encode([]rune("\ufeff" + text)) {
		pair := []byte{byte(unit), byte(unit >> 8)}
		if bigEndian {
			slices.Reverse(pair)
		}
		encoded = append(encoded, pair...)
	}
	return string(encoded)
}

// savedForms gives two JSON texts in the ways that people save them.
func savedForms(a, b string) map[string]string {
	return map[string]string{
		"plain":            a + "\n" + b + "\n",
		"no final newline": a + "\n" + b,
		"BOM and CRLF":     "\ufeff" + a + "\r\n" + b + "\r\n",
		"blank lines":      "\n" + a + "\n\n \t\r\n" + b + "\n\n",
		"UTF-16 LE":        asUTF16(a+"\r\n"+b+"\r\n", false),
		"UTF-16 BE":        asUTF16(a+"\n"+b, true),
		"array":            "[" + a + "," + b + "]",
		"indented array":   "\ufeff\r\n[\r\n  " + a + ",\r\n  " + b + "\r\n]\r\n",
	}
}

// Their member order and their numbers' spelling must survive.
var savedValues = []string{`{"z":"一度 😀","a":1.10}`, `{"z":"two","a":12345678901234567890123}`}

func jsonLines[T any](t *testing.T, text string) (items []T) {
	t.Helper()
	for line := range strings.Lines(text) {
		var item T
		if err := json.Unmarshal([]byte(line), &item); err != nil {
			t.Fatalf("%q: %v", line, err)
		}
		items = append(items, item)
	}
	return items
}

func wantOutput(t *testing.T, result harness.Result, exit int, lines ...string) {
	t.Helper()
	want := ""
	for _, line := range lines {
		want += line + "\n"
	}
	if result.Exit != exit || result.Stdout != want {
		t.Fatalf("want exit status %d and %q, got %s", exit, want, result)
	}
}

func TestRunReadsFilesAsPeopleSaveThem(t *testing.T) {
	t.Parallel()
	identity := guestPath(t, "identity")
	for name, content := range savedForms(savedValues[0], savedValues[1]) {
		t.Run(name, func(t *testing.T) {
			wantOutput(t, runIchido(t, content, "run", identity), 0, savedValues...)
		})
	}
	for name, content := range savedForms(`{"value":"一度"}`, `{"key":"k","value":{"base64":"/w=="}}`) {
		t.Run("records in a file, "+name, func(t *testing.T) {
			result := runIchido(t, "", "run", identity, "--format", "records", "--input", tempFile(t, "in.json", content))
			records := jsonLines[harness.Record](t, result.Stdout)
			wantEqual(t, "records in "+result.String(), len(records), 2)
			wantEqual(t, "their bytes", []harness.Bytes{records[0].Key, records[0].Value, records[1].Key, records[1].Value},
				[]harness.Bytes{nil, []byte("一度"), []byte("k"), {0xff}})
		})
	}
	wantOutput(t, runIchido(t, "", "run", identity), 0)
	wantOutput(t, runIchido(t, "[1]\n[2]\n", "run", identity), 0, "[1]", "[2]")
	wantOutput(t, runIchido(t, "[INFO] a log line\n", "run", identity), 0, "[INFO] a log line")
}

func TestRunNamesWhatIsWrongWithItsInput(t *testing.T) {
	t.Parallel()
	identity := guestPath(t, "identity")
	for _, c := range []struct {
		stdin  string
		args   []string
		reason string
	}{
		{"{}\n\n{broken\n", []string{identity, "--format", "records"}, "line 3"},
		{`{"vaule": "x"}`, []string{identity, "--format", "records"}, "vaule"},
		{"", []string{identity, "--input", "nonesuch.json"}, "nonesuch.json"},
		{"", []string{"nonesuch.wasm"}, "nonesuch.wasm"},
		{"", []string{tempFile(t, "text.wasm", "hello")}, "(?i)not (a )?(wasm|webassembly)"},
		{"a\n", []string{guestPath(t, "puppet"), "--set", "INIT=fail no licence"}, "no licence"},
	} {
		result := runIchido(t, c.stdin, append([]string{"run"}, c.args...)...)
		wantEqual(t, fmt.Sprint("the exit status of ", c.args), result.Exit, 1)
		wantMatch(t, "the message", result.Stderr, c.reason)
	}
}

func TestRunReportsFailedRecordsAndGoesOn(t *testing.T) {
	t.Parallel()
	type failure struct {
		Input harness.Record
		Error struct{ Kind, Message string }
	}
	for _, puppet := range puppets {
		result := runIchido(t, "a\n!pass; fail no luck\n!trap\n!spin\n!emit topic=undeclared\n!emit topic=second value=b\n",
			"run", guestPath(t, puppet), "--record-cpu-ms", "100", "--output", "first", "--output", "second")
		wantOutput(t, result, 1, "a", "b")
		var got []string
		for _, f := range jsonLines[failure](t, result.Stderr) {
			got = append(got, fmt.Sprint(f.Input.Topic, " ", *f.Input.Offset, " ", f.Error.Kind))
		}
		wantList(t, puppet+"'s failures", got, []string{"input 1 error", "input 2 trap", "input 3 limit", "input 4 output"})
	}
}

func TestRunHasStateTablesAndTimers(t *testing.T) {
	t.Parallel()
	table := tempFile(t, "table.jsonl", `{"key":"a","value":"1"}`+"\n"+`{"key":"b","value":"2"}`+"\n"+`{"key":"b","value":null}`)
	input := `{"timestamp": 1000, "value": "!count n; lookup people a; lookup people b; timer event soon 2000; timer event late 9000"}
		{"timestamp": 1500, "value": "!count n; fail"}
		{"timestamp": 2000, "value": "!count n"}`
	for _, puppet := range puppets {
		args := []string{"run", guestPath(t, puppet), "--format", "records", "--state", "--out-of-order-seconds", "0", "--table", "people=" + table}
		want := []string{"1", "1", "", "2", "timer event 2000"}
		for range 2 {
			result := runIchido(t, input, args...)
			var got []string
			for _, record := range jsonLines[harness.Record](t, result.Stdout) {
				got = append(got, string(record.Value))
			}
			wantList(t, fmt.Sprint(args, result.Stderr), got, want)
			args, want = append(args, "--drain-timers"), append(want, "timer event 9000")
		}
	}
}
