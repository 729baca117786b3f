package blackbox

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"time"

	"ichido/tests/harness"
)

// stampedValue is an output's value and timestamp.
type stampedValue struct {
	value string
	at    int64
}

func (v stampedValue) String() string { return fmt.Sprintf("%s @%s", v.value, inSeconds(v.at)) }

func stampedLines(values []stampedValue) (lines []string) {
	for _, value := range values {
		lines = append(lines, value.String())
	}
	return lines
}

// firstRun stands for the results that have no header ichido.run.
const firstRun int64 = 0

// resultsByRun reads a transform's first output.
func (w *world) resultsByRun(name string) map[int64][]stampedValue {
	w.t.Helper()
	runs := map[int64][]stampedValue{}
	for _, record := range w.read(w.transform(name).Spec.Outputs[0]) {
		run := firstRun
		if header := headerOf(record, "ichido.run"); header != "" {
			var err error
			run, err = strconv.ParseInt(header, 10, 64)
			noError(w.t, err)
		}
		runs[run] = append(runs[run], stampedValue{string(record.Value), record.Timestamp.UnixMilli()})
	}
	return runs
}

// waitRun waits until a run's results are enough, and returns them once the transform has read all its input.
func (w *world) waitRun(name string, run int64, isEnough func([]stampedValue) bool) []stampedValue {
	w.t.Helper()
	now := w.waitFor(name, fmt.Sprint("to give the results of run ", run), func(t harness.Transform) bool {
		return t.Status.State == "halted" || isEnough(w.resultsByRun(name)[run])
	})
	if now.Status.State == "halted" {
		w.t.Fatalf("%s has halted:\n%s", name, w.cli("status", name))
	}
	w.drain(name)
	return w.resultsByRun(name)[run]
}

// wantRun requires that a run gives just these results, in any order.
func (w *world) wantRun(name string, run int64, want []stampedValue) {
	w.t.Helper()
	wantEqual(w.t, "whether the batch has results", len(want) > 0, true)
	got := w.waitRun(name, run, func(got []stampedValue) bool { return len(got) >= len(want) })
	wantInAnyOrder(w.t, fmt.Sprintf("the results of %s in run %d", name, run), stampedLines(got), stampedLines(want))
}

// wantRunFrom requires that a run gives each of the batch's results from a time on. Earlier ones
// must be the batch's too, but not all of them, and none may come twice.
func (w *world) wantRunFrom(name string, run int64, seconds int, batch []stampedValue) {
	w.t.Helper()
	isEarly := func(result stampedValue) bool { return result.at < ms(seconds) }
	countFromThen := func(results []stampedValue) int { return len(slices.DeleteFunc(slices.Clone(results), isEarly)) }
	wantEqual(w.t, "whether the batch has results from then", countFromThen(batch) > 0, true)
	got := w.waitRun(name, run, func(got []stampedValue) bool { return countFromThen(got) >= countFromThen(batch) })
	want := slices.DeleteFunc(slices.Clone(batch), func(result stampedValue) bool { return isEarly(result) && !slices.Contains(got, result) })
	wantInAnyOrder(w.t, fmt.Sprintf("the results of %s in run %d", name, run), stampedLines(got), stampedLines(want))
	wantEqual(w.t, "whether the run left out the oldest results", len(got) < len(batch), true)
}

// waitPlanFrom waits until the old run's watermarks have passed a time. Until then, a replay starts earlier.
func (w *world) waitPlanFrom(name string, seconds int) {
	w.t.Helper()
	waitUntil(w.t, fmt.Sprintf("a plan for %s from %d s", name, seconds), func() error {
		plan, err := w.host.API.Reprocess(name, harness.Reprocess{From: timeArgument(seconds), DryRun: true})
		if err != nil {
			return err
		}
		if from := *plan.Stages[len(plan.Stages)-1].CompleteFrom; from != ms(seconds) {
			return fmt.Errorf("its last stage is complete from %s", inSeconds(from))
		}
		return nil
	})
}

// startRun runs a command that reprocesses, and returns the number that it prints.
func (w *world) startRun(args ...string) int64 {
	w.t.Helper()
	printed := w.cli(append(args, "--yes")...)
	match := regexp.MustCompile(`as run (\d+)`).FindStringSubmatch(printed)
	if match == nil {
		w.t.Fatalf("ichido %q names no run: %s", args, printed)
	}
	run, err := strconv.ParseInt(match[1], 10, 64)
	noError(w.t, err)
	return run
}

func timeArgument(seconds int) string { return time.UnixMilli(ms(seconds)).UTC().Format(time.RFC3339) }

func (w *world) wantRuns(name string, want ...int64) {
	w.t.Helper()
	wantEqual(w.t, "the runs of "+name, slices.Sorted(maps.Keys(w.resultsByRun(name))), want)
}
