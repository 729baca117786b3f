package blackbox

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"testing"

	"ichido/tests/harness"
)

// wantFlatMemory sends more than the memory limit through each way in and out of one instance.
// A leak in any of them makes the host replace the instance, whose count then starts again.
func (p project) wantFlatMemory(t *testing.T) {
	const limitMiB, size = 24, 32_000
	const count = limitMiB<<20/size + 1
	data := strings.Repeat("x", size)
	record := fmt.Sprintf(`{"value": %q, "headers": [{"name": "do", "value": "churn"}]}`+"\n", data)
	result := p.run(t, strings.Repeat(record, count),
		"--format", "records", "--state", "--memory-mib", strconv.Itoa(limitMiB), "--set", "GREETING="+data,
		"--table", "prices="+tempFile(t, "prices.json", fmt.Sprintf(`{"key": %q, "value": %[1]q}`, data)))

	seen := 0
	for line := range strings.Lines(result.Stdout) {
		var output harness.Record
		noError(t, json.Unmarshal([]byte(line), &output))
		seen++
		wantEqual(t, "the instance's count of records", string(output.Key), strconv.Itoa(seen))
		wantEqual(t, "the size of the value", len(output.Value), size)
	}
	wantEqual(t, "the number of outputs", seen, count)
}
