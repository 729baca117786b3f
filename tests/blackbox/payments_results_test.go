package blackbox

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"testing"

	"ichido/tests/harness"
)

// paymentsResults has each topic's values, as sorted JSON with sorted fields.
type paymentsResults map[string][]string

func paymentsRow(t *testing.T, value []byte) (row map[string]any) {
	t.Helper()
	decoder := json.NewDecoder(bytes.NewReader(value))
	decoder.UseNumber()
	noError(t, decoder.Decode(&row))
	return row
}

func paymentsLines(t *testing.T, rows []map[string]any) (lines []string) {
	t.Helper()
	for _, row := range rows {
		line, err := json.Marshal(row)
		noError(t, err)
		lines = append(lines, string(line))
	}
	slices.Sort(lines)
	return lines
}

func paymentsBySQL(t *testing.T, traffic *paymentsTraffic, maxInTenMinutes string) paymentsResults {
	t.Helper()
	python, err := harness.Python()
	noError(t, err)
	sources, err := json.Marshal(traffic.valuesByTopic())
	noError(t, err)
	printed := mustSucceed(t, harness.Command{Path: python, Args: []string{"../stock/payments.py", maxInTenMinutes}, Stdin: sources})
	var topics map[string][]json.RawMessage
	noError(t, json.Unmarshal([]byte(printed.Stdout), &topics))
	results := paymentsResults{}
	for topic, values := range topics {
		var rows []map[string]any
		for _, value := range values {
			rows = append(rows, paymentsRow(t, value))
		}
		results[topic] = paymentsLines(t, rows)
	}
	return results
}

// paymentsInSink gives what a sink keeps of a topic: the values of its greatest run and, of the
// totals, each day's last. It requires each total to name the one that it replaces.
func (w *world) paymentsInSink(topic string) []string {
	w.t.Helper()
	rows, greatest := map[string]map[string]any{}, 0
	records := w.read(topic)
	runs := make([]int, len(records))
	for i, record := range records {
		if run := headerOf(record, "ichido.run"); run != "" {
			noError(w.t, json.Unmarshal([]byte(run), &runs[i]))
		}
		greatest = max(greatest, runs[i])
	}
	for i, record := range records {
		if runs[i] != greatest {
			continue
		}
		key, row := fmt.Sprint(i), paymentsRow(w.t, record.Value)
		if topic == "daily-totals" {
			key = string(record.Key)
			var replaced any
			if last, found := rows[key]; found {
				replaced = map[string]any{"count": last["count"], "usd_cents": last["usd_cents"]}
			}
			wantEqual(w.t, "what a total of "+key+" replaces", row["replaces"], replaced)
			delete(row, "replaces")
		}
		rows[key] = row
	}
	return paymentsLines(w.t, slices.Collect(maps.Values(rows)))
}

// wantPayments waits for each stage's results, and requires that it has no others to give.
func (w *world) wantPayments(want paymentsResults) {
	w.t.Helper()
	for _, stage := range paymentsStages {
		outputs := w.transform(stage).Spec.Outputs
		for _, topic := range outputs {
			// If they never agree, the comparison below shows where.
			_ = harness.Wait(harness.Patience, topic, func() error {
				return harness.Unless(slices.Equal(w.paymentsInSink(topic), want[topic]))
			})
			w.drain(stage)
			wantList(w.t, topic, w.paymentsInSink(topic), want[topic])
		}
	}
}
