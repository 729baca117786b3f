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

// wantTimeCases gives a conformance guest what its unit tests gave it, but as Wasm in the real host.
// Each case has a partition of its own, and its number before each key.
func (p project) wantTimeCases(t *testing.T) {
	var table struct {
		Cases []struct {
			Name, Do         string
			Records, Outputs []string
		} `json:"any_order"`
	}
	noError(t, json.Unmarshal(readTimeCases(t), &table))
	var inputs []harness.Record
	for number, c := range table.Cases {
		for _, line := range c.Records {
			partition, timestamp := int32(number), int64(0)
			var topic, key, value string
			_, err := fmt.Sscan(line, &topic, &key, &timestamp, &value)
			noError(t, err)
			record := harness.Record{
				Topic: topic, Partition: &partition, Timestamp: &timestamp, Key: fmt.Appendf(nil, "%d:%s", number, key),
				Headers: []harness.Header{{Name: "do", Value: []byte(c.Do)}},
			}
			if value != "null" {
				record.Value = []byte(value)
			}
			inputs = append(inputs, record)
		}
	}
	slices.SortStableFunc(inputs, func(a, b harness.Record) int { return cmp.Compare(*a.Timestamp, *b.Timestamp) })
	outcome := p.runCase(t, conformanceCase{inputs: inputs})
	wantEqual(t, "the failures", outcome.failures, nil)

	for number, c := range table.Cases {
		var got []string
		for _, output := range outcome.outputs {
			if line, ok := strings.CutPrefix(fmt.Sprintf("%s %s", output.Key, output.Value), fmt.Sprint(number, ":")); ok {
				if strings.Contains(c.Outputs[0], "@") {
					line += fmt.Sprint(" @", *output.Timestamp)
				}
				got = append(got, line)
			}
		}
		wantInAnyOrder(t, c.Name, got, c.Outputs)
	}
}
