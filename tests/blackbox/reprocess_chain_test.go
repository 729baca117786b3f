package blackbox

import (
	"time"

	"ichido/tests/harness"
)

// fiveStages copies the takings, keeps one kind, totals that by city and minute, rolls the minutes
// up, and keeps a running total. The minutes are routed, and the two stages after them direct.
type fiveStages struct {
	*world
	sold                                  *takings
	copier, kept, minutes, fives, running string
	keptSpec, runningSpec                 harness.Spec
}

// runFiveStages returns once the chain has given its results for cash.
func (w *world) runFiveStages(name string, seconds int) *fiveStages {
	w.t.Helper()
	c := &fiveStages{
		world: w, sold: w.newTakings(name),
		copier: name + "-copier", kept: name + "-kept", minutes: name + "-minutes", fives: name + "-fives", running: name + "-running",
	}
	w.sellUntil(c.sold, seconds)
	copied := w.putStage(c.copier, w.sampleSpec(c.copier, "identity", c.sold.topic))
	c.keptSpec = w.sampleSpec(c.kept, "filter", copied, "FIELD=kind", "EQUALS=cash")
	minutes := w.statefulSpec(c.minutes, "window-totals", w.putStage(c.kept, c.keptSpec), "SUM=amount")
	minutes.KeyBy = "/city"
	fives := w.statefulSpec(c.fives, "roll-up", w.putStage(c.minutes, minutes), "WINDOW_SECONDS=300")
	c.runningSpec = w.statefulSpec(c.running, "running-totals", w.putStage(c.fives, fives))
	w.put(c.running, c.runningSpec)
	c.wantTotalsOf(firstRun, "cash")
	w.wantRouted(c.minutes, true, 3)
	w.wantRouted(c.fives, false, 3)
	return c
}

func (c *fiveStages) batch(kind string, size time.Duration) windowTotals {
	return c.sold.ofKind(kind).totals(size, byCity)
}

func (c *fiveStages) wantTotalsOf(run int64, kind string) {
	c.t.Helper()
	c.wantRun(c.minutes, run, c.batch(kind, time.Minute).results())
	c.wantRun(c.fives, run, c.batch(kind, 5*time.Minute).results())
	c.wantRun(c.running, run, c.batch(kind, 5*time.Minute).runningResults())
}
