package blackbox

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"ichido/tests/harness"
)

// calendarBounds finds the day, the week from Monday or the month of a moment, in the moment's zone.
func calendarBounds(unit string, at time.Time) (start, end time.Time) {
	year, month, day := at.Date()
	midnight := func(month time.Month, day int) time.Time {
		return time.Date(year, month, day, 0, 0, 0, 0, at.Location())
	}
	switch unit {
	case "week":
		monday := day - (int(at.Weekday())+6)%7
		return midnight(month, monday), midnight(month, monday+7)
	case "month":
		return midnight(month, 1), midnight(month+1, 1)
	}
	return midnight(month, day), midnight(month, day+1)
}

// hourlySales has a sale an hour in each zone, from the start of 7 March 2026 in New York. The zone is its key.
func hourlySales(t *testing.T, hours int, unit string, zones ...string) (input string, want windowTotals) {
	t.Helper()
	want = windowTotals{}
	var lines strings.Builder
	for hour := range hours {
		at := time.Date(2026, time.March, 7, 5+hour, 0, 0, 0, time.UTC)
		for _, zone := range zones {
			location, err := time.LoadLocation(zone)
			noError(t, err)
			start, end := calendarBounds(unit, at.In(location))
			window := windowTotal{Group: zone, Start: start.UnixMilli(), End: end.UnixMilli()}
			total := window
			total.Count, total.Total = want[window].Count+1, want[window].Total+int64(hour)
			want[window] = total
			value := fmt.Appendf(nil, `{"zone":%q,"amount":%d}`, zone, hour)
			noError(t, json.NewEncoder(&lines).Encode(harness.Record{Key: []byte(zone), Value: value, Timestamp: new(at.UnixMilli())}))
		}
	}
	return lines.String(), want
}

func TestCalendarWindowsFollowTheirZone(t *testing.T) {
	t.Parallel()
	flags := func(settings string) []string {
		return strings.Fields("--format records --state --drain-timers --tasks 3 --set SUM=amount " + settings)
	}
	wantWindows := func(t *testing.T, input string, want windowTotals, settings string) (counts []int64) {
		var got []stampedValue
		for _, output := range jsonLines[harness.Record](t, runSample(t, "window-totals", input, flags(settings)...).Stdout) {
			var total windowTotal
			noError(t, json.Unmarshal(output.Value, &total))
			got, counts = append(got, stampedValue{string(output.Value), *output.Timestamp}), append(counts, total.Count)
		}
		wantInAnyOrder(t, "the windows", stampedLines(got), stampedLines(want.results()))
		return counts
	}

	t.Run("the clocks go forward", func(t *testing.T) {
		input, want := hourlySales(t, 71, "day", "America/New_York")
		wantEqual(t, "the sales of each day", wantWindows(t, input, want, "--set TIME_ZONE=America/New_York"), []int64{24, 23, 24})
	})
	for _, unit := range []string{"day", "week", "month"} {
		t.Run("each "+unit+" in the record's zone", func(t *testing.T) {
			// In these thirty days Lord Howe's clocks go back by half an hour.
			input, want := hourlySales(t, 30*24, unit, "America/New_York", "Europe/London", "Asia/Kathmandu", "Australia/Lord_Howe")
			wantWindows(t, input, want, "--set TIME_ZONE_FIELD=zone --set WINDOW="+unit)
		})
	}
	t.Run("a zone that does not exist", func(t *testing.T) {
		const sale = `{"key": "k", "timestamp": 1000, "value": {"zone": "Asia/Nowhere", "amount": 1}}`
		args := append([]string{"run", guestPath(t, "window-totals")}, flags("--set TIME_ZONE_FIELD=zone")...)
		outcome := outcomeOf(t, runIchido(t, sale, args...))
		wantEqual(t, "the outputs and failures", []int{len(outcome.outputs), len(outcome.failures)}, []int{0, 1})
		wantContains(t, "the failure", outcome.failures[0].message, "Asia/Nowhere")
	})
}
