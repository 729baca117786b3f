package blackbox

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// stage is a project: a built guest, and the body of its [spec].
type stage struct{ guest, spec string }

// outcomesOf runs a fixture through stages with `ichido test`. It returns the values that reach the
// topic "out", and the messages of the records that fail.
func outcomesOf(t *testing.T, stages []stage, lines ...string) (values, failures []string) {
	t.Helper()
	p := project{dir: t.TempDir(), cache: t.TempDir()}
	write := func(folder, name, content string) {
		noError(t, os.MkdirAll(filepath.Join(p.dir, folder), 0o755))
		noError(t, os.WriteFile(filepath.Join(p.dir, folder, name), []byte(content), 0o600))
	}
	for i, s := range stages {
		name := fmt.Sprint("stage", i)
		write(name, "ichido.toml", fmt.Sprintf("name = %q\nwasm = %q\n[spec]\n%s\n", name, guestPath(t, s.guest), strings.ReplaceAll(s.spec, " | ", "\n")))
	}
	write("tests", "case.input.jsonl", strings.Join(lines, "\n"))
	p.succeed(t, "", "test", "--update")
	p.succeed(t, "", "test")

	expected, err := os.ReadFile(filepath.Join(p.dir, "tests", "case.expected.jsonl"))
	noError(t, err)
	type outcome struct {
		Topic, Error string
		Value        json.RawMessage
	}
	for _, line := range jsonLines[outcome](t, string(expected)) {
		if line.Error != "" {
			failures = append(failures, line.Error)
		} else if line.Topic == "out" || line.Topic == "" {
			values = append(values, strings.Trim(string(line.Value), `"`))
		}
	}
	return values, failures
}

func wantFixture(t *testing.T, stages []stage, lines []string, want ...string) {
	t.Helper()
	values, failures := outcomesOf(t, stages, lines...)
	wantList(t, "the failures", failures, nil)
	wantInAnyOrder(t, "the outputs", values, want)
}

// A guest that counts all keys in one entry is wrong on a real topic, so it must be wrong in a test.
func TestFixturesArePartitionedAndRouted(t *testing.T) {
	t.Parallel()
	const countAll = "outputs = ['out'] | state = true | config.SCRIPT = 'count all'"
	keys := numbered("key", 20)
	var byKey, byValue []string
	for _, key := range keys {
		byKey = append(byKey, fmt.Sprintf(`{"key": %q, "value": "v"}`, key))
		byValue = append(byValue, fmt.Sprintf(`{"key": "same", "value": {"k": %q}}`, key))
	}
	countsOn := func(tasks int) (counts []string) {
		seen := map[int32]int{}
		for _, key := range keys {
			seen[taskOf(key, tasks)]++
			counts = append(counts, fmt.Sprint(seen[taskOf(key, tasks)]))
		}
		return counts
	}
	counter := func(more string) stage { return stage{"puppet", "inputs = ['in'] | " + countAll + " | " + more} }
	onePartition := `{"partitions": {"in": 1}}`
	rekeyed := []stage{
		{"puppet", "inputs = ['in'] | outputs = ['middle'] | config.SCRIPT = 'emit key=$value'"},
		{"puppet", "inputs = ['middle'] | " + countAll},
	}
	var keysAsValues []string
	for _, key := range keys {
		keysAsValues = append(keysAsValues, fmt.Sprintf(`{"key": "same", "value": %q}`, key))
	}
	for name, c := range map[string]struct {
		stages []stage
		lines  []string
		tasks  int
	}{
		"six partitions": {[]stage{counter("")}, byKey, 6},
		"one partition":  {[]stage{counter("")}, append([]string{onePartition}, byKey...), 1},
		"tasks":          {[]stage{counter("tasks = 4")}, append([]string{onePartition}, byKey...), 4},
		"a field":        {[]stage{counter("key_by = '/k'")}, byValue, 6},
		"a later stage":  {rekeyed, keysAsValues, 6},
	} {
		t.Run(name, func(t *testing.T) { wantFixture(t, c.stages, c.lines, countsOn(c.tasks)...) })
	}

	t.Run("two hash functions", func(t *testing.T) {
		const join = "inputs = ['orders', 'payments'] | outputs = ['out'] | state = true | config = { LEFT = 'orders', KIND = 'left' }"
		lines := []string{
			clockAt(0),
			`{"topic": "orders", "partition": 1, "key": "tea", "value": "1"}`,
			`{"topic": "payments", "partition": 4, "key": "tea", "value": "2"}`,
			clockAt(1000),
			`{"topic": "payments", "key": "last", "value": "3"}`,
			clockAt(2000),
		}
		wantFixture(t, []stage{{"join", join}}, lines, `{"left":1,"right":2}`)
		wantFixture(t, []stage{{"join", join + " | key_by = 'partition'"}}, lines, `{"left":1,"right":null}`)
	})
}

func clockAt(seconds int) string { return fmt.Sprintf(`{"clock": %d}`, ms(seconds)) }

// The sales pass through a copy, minutes and hours. Two shops lie in different partitions.
func TestFixturesKeepTimeThroughEveryStage(t *testing.T) {
	t.Parallel()
	pipeline := func(firstStage string) []stage {
		return []stage{
			{"identity", "inputs = ['in'] | outputs = ['copied'] | " + firstStage},
			{"window-totals", "inputs = ['copied'] | outputs = ['minutes'] | state = true | config.SUM = 'amount'"},
			{"roll-up", "inputs = ['minutes'] | outputs = ['out'] | state = true"},
		}
	}
	slow, fast := keyOfTask(0, 6), keyOfTask(1, 6)
	sale := func(seconds int, shop string) string {
		return fmt.Sprintf(`{"key": %q, "timestamp": %d, "value": {"amount": 1}}`, shop, ms(seconds))
	}
	silence := func(seconds int) string { return fmt.Sprintf(`{"advance_seconds": %d}`, seconds) }
	hour := func(shop string, count int) string {
		return fmt.Sprintf(`{"group":%q,"start":%d,"end":%d,"count":%d,"total":%[4]d}`, shop, ms(0), ms(3600), count)
	}
	// After the silence, one more sale of the slow shop comes.
	fixture := func(silent, seconds int) []string {
		return []string{clockAt(10_000), sale(10, slow), sale(62, fast), sale(200, fast), silence(silent), sale(seconds, slow), sale(4000, fast)}
	}
	both := []string{hour(slow, 2), hour(fast, 2)}

	t.Run("a partition that is behind holds time", func(t *testing.T) { wantFixture(t, pipeline(""), fixture(1, 20), both...) })
	t.Run("five seconds of disorder", func(t *testing.T) { wantFixture(t, pipeline(""), fixture(60, 195), both...) })
	t.Run("the first stage's setting", func(t *testing.T) {
		wantFixture(t, pipeline("time.out_of_order_seconds = 190"), fixture(60, 20), both...)
	})
	t.Run("a late record", func(t *testing.T) {
		values, failures := outcomesOf(t, pipeline(""), fixture(60, 20)...)
		wantInAnyOrder(t, "the hours", values, []string{hour(slow, 1), hour(fast, 2)})
		wantEqual(t, "the failures", len(failures), 1)
		wantContains(t, "the message", failures[0], time.UnixMilli(ms(20)).UTC().Format("2006-01-02T15:04:05"), "out_of_order_seconds")
	})
}
