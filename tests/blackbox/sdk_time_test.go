package blackbox

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"ichido/tests/harness"
)

func readTimeCases(t *testing.T) []byte {
	t.Helper()
	data, err := os.ReadFile("../../guest-sdk/conformance/time-cases.json")
	noError(t, err)
	return data
}

// anyOrderCase is laid out in guest-sdk/conformance/README.md.
type anyOrderCase struct {
	Name, Do         string
	Records, Outputs []string
}

// wantTimeCases gives a conformance guest the cases of the unit tests, but as Wasm in the real host.
func (p project) wantTimeCases(t *testing.T) {
	var table struct {
		Cases []anyOrderCase `json:"any_order"`
	}
	noError(t, json.Unmarshal(readTimeCases(t), &table))
	var shared []anyOrderCase
	for _, c := range table.Cases {
		// These take a key from elsewhere than the record's, so a prefix would not keep them apart.
		if c.Do == "foreign" || strings.HasSuffix(c.Do, "-group") {
			c.want(t, p.runInOrderOfTime(t, c.inputs(t, 0, "")), "")
		} else {
			shared = append(shared, c)
		}
	}

	// The rest share a run. Each has a partition of its own, and its number before each key.
	var inputs []harness.Record
	for number, c := range shared {
		inputs = append(inputs, c.inputs(t, int32(number), fmt.Sprint(number, ":"))...)
	}
	outputs := p.runInOrderOfTime(t, inputs)
	for number, c := range shared {
		c.want(t, outputs, fmt.Sprint(number, ":"))
	}
}

func (p project) runInOrderOfTime(t *testing.T, inputs []harness.Record) []harness.Record {
	t.Helper()
	slices.SortStableFunc(inputs, func(a, b harness.Record) int { return cmp.Compare(*a.Timestamp, *b.Timestamp) })
	outcome := p.runCase(t, conformanceCase{inputs: inputs})
	wantEqual(t, "the failures", outcome.failures, nil)
	return outcome.outputs
}

func (c anyOrderCase) inputs(t *testing.T, partition int32, keyPrefix string) (inputs []harness.Record) {
	t.Helper()
	for _, line := range c.Records {
		var topic, key, value string
		var timestamp int64
		_, err := fmt.Sscan(line, &topic, &key, &timestamp, &value)
		noError(t, err)
		record := harness.Record{
			Topic: topic, Partition: &partition, Timestamp: &timestamp, Key: []byte(keyPrefix + key),
			Headers: []harness.Header{{Name: "do", Value: []byte(c.Do)}},
		}
		if value != "null" {
			record.Value = []byte(value)
		}
		inputs = append(inputs, record)
	}
	return inputs
}

func (c anyOrderCase) want(t *testing.T, outputs []harness.Record, keyPrefix string) {
	t.Helper()
	isStamped := strings.Contains(strings.Join(c.Outputs, ""), "@")
	var got []string
	for _, output := range outputs {
		key, isOurs := strings.CutPrefix(string(output.Key), keyPrefix)
		if !isOurs {
			continue
		}
		line := key + " " + cmp.Or(string(output.Value), "null")
		if isStamped {
			line += fmt.Sprint(" @", *output.Timestamp)
		}
		got = append(got, line)
	}
	wantInAnyOrder(t, c.Name, got, c.Outputs)
}

// wantGroupsToStayInTheirTask gives every task records for a window of the one key `all`. Only that
// key's own task may count them, unless the window is partial.
func (p project) wantGroupsToStayInTheirTask(t *testing.T) {
	const keys, tasks = 24, 3
	var inputs []harness.Record
	for window, action := range []string{"foreign-group", "partial-group"} {
		c := anyOrderCase{Do: action}
		for key := range keys {
			c.Records = append(c.Records, fmt.Sprintf("left k%d %d 1", key, window*100))
		}
		inputs = append(inputs, c.inputs(t, 0, "")...)
	}
	outcome := p.runRecords(t, inputs, "--format", "records", "--state", "--drain-timers", "--tasks", fmt.Sprint(tasks))

	for _, failure := range outcome.failures {
		wantEqual(t, "the failure's kind", failure.kind, "error")
		wantContains(t, "the failure's message", failure.message, "key_by")
	}
	parts, totals := map[string]int{}, map[string]int{}
	for _, output := range outcome.outputs {
		var window string
		var sum int
		_, err := fmt.Sscan(string(output.Value), &window, &sum)
		noError(t, err)
		parts[window]++
		totals[window] += sum
	}
	const whole, partial = "0..100", "100..200"
	wantEqual(t, "whether a record failed", len(outcome.failures) > 0, true)
	wantEqual(t, "the tasks that closed each window", parts, map[string]int{whole: 1, partial: tasks})
	wantEqual(t, "the totals", totals, map[string]int{whole: keys - len(outcome.failures), partial: keys})
}
