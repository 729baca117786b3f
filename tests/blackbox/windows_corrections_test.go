package blackbox

import (
	"encoding/json"
	"fmt"
	"time"

	"ichido/tests/harness"
)

// latestTotals reads a transform's windows as a sink would. Each must name the one that it replaces.
func (w *world) latestTotals(name string) (latest windowTotals, corrections int) {
	w.t.Helper()
	type sums struct{ Count, Total int64 }
	latest = windowTotals{}
	for _, record := range w.read(w.transform(name).Spec.Outputs[0]) {
		var result struct {
			windowTotal
			Replaces *sums
		}
		noError(w.t, json.Unmarshal(record.Value, &result))
		window := windowTotal{Group: result.Group, Start: result.Start, End: result.End}
		var replaced *sums
		if before, exists := latest[window]; exists {
			replaced = &sums{before.Count, before.Total}
			corrections++
		}
		wantEqual(w.t, fmt.Sprintf("what %s replaces", record.Value), result.Replaces, replaced)
		wantEqual(w.t, "a window's timestamp", record.Timestamp.UnixMilli(), result.End-1)
		latest[window] = result.windowTotal
	}
	return latest, corrections
}

func (w *world) wantCorrectedTotals(name string, want windowTotals, wantCorrections int) {
	w.t.Helper()
	w.waitRun(name, firstRun, func(got []stampedValue) bool { return len(got) >= len(want)+wantCorrections })
	got, corrections := w.latestTotals(name)
	wantInAnyOrder(w.t, "the latest windows of "+name, stampedLines(got.results()), stampedLines(want.results()))
	wantEqual(w.t, "the corrections of "+name, corrections, wantCorrections)
}

func lateAndRedrivenRecordsCorrectTheirWindows(w *world, name string) {
	const aDay = "CORRECTIONS_SECONDS=86400"
	sold, minutes, fives, strict := w.newTakings(name), name+"-minutes", name+"-fives", name+"-strict"
	w.sellUntil(sold, 100)
	till := sold.all[0].till
	failing := taking{till, "Kyoto", "voucher", 100, 70_000}
	w.produce(sold.topic, failing.record())
	w.sellUntil(sold, 750)

	check := w.deadLettering(w.sampleSpec(name, "puppet", sold.topic, "FAIL_ON=voucher"))
	checked := w.putStage(name, check)
	byMinute := w.putStage(minutes, w.statefulSpec(minutes, "window-totals", checked, "SUM=amount", aDay))
	w.put(fives, w.statefulSpec(fives, "roll-up", byMinute, "WINDOW_SECONDS=300", aDay))
	uncorrected := w.statefulSpec(strict, "window-totals", checked, "SUM=amount")
	uncorrected.OnError = "skip"
	w.put(strict, uncorrected)
	wantBoth := func(corrections int) {
		w.t.Helper()
		w.wantCorrectedTotals(minutes, sold.totals(time.Minute, byTill), corrections)
		w.wantCorrectedTotals(fives, sold.totals(5*time.Minute, byTill), corrections)
	}
	wantBoth(0)
	onTime := sold.totals(time.Minute, byTill).results()
	w.wantRun(strict, firstRun, onTime)

	w.t.Log("a late record corrects its windows, and a till that had none replaces nothing")
	w.sell(sold, taking{till, "Kyoto", "cash", 70, 5000}, taking{"new-till", "Lima", "cash", 400, 9})
	wantBoth(1)

	w.t.Log("a dry run names only the reader without corrections")
	w.deploy(name, configured(check, "FAIL_ON=nothing"))
	plan := w.cliWith("", "redrive", name, "--dry-run")
	wantEqual(w.t, "the exit status of "+plan.String(), plan.Exit, 0)
	wantMatch(w.t, "the warning", plan.Stderr, strict+" .* 1 of the 1 letters for late")
	wantAbsent(w.t, "the warning", plan.Stderr, minutes, fives)
	wantEqual(w.t, "the letter's state", w.deadLetters(name, 1)[0].State, "new")

	w.cli("redrive", name, "--yes")
	sold.all = append(sold.all, failing)
	wantBoth(2)
	w.waitFor(strict, "to pass over three late records", func(t harness.Transform) bool { return t.Status.Errors == 3 })
	w.wantRun(strict, firstRun, onTime)
}
