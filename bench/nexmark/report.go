package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"os"
	"slices"
)

// A result is a query's runs by contender. Every one of them gave the right rows.
type result struct {
	query   string
	records int64
	rows    int
	runs    map[string][]measurement
}

// median is a contender's middle run, by its own CPU time. Of two, it is the dearer.
func (r result) median(contender string) measurement {
	runs := slices.SortedFunc(slices.Values(r.runs[contender]), func(a, b measurement) int { return cmp.Compare(a.own, b.own) })
	return runs[len(runs)/2]
}

func (r result) hasBoth() bool { return len(r.runs[ichido]) > 0 && len(r.runs[flink]) > 0 }

// ratio is Ichido's records a CPU-second over Flink's.
func (r result) ratio() float64 { return r.median(flink).own / r.median(ichido).own }

const overall = "nexmark_vs_flink"

// ratios has the geometric mean only if every query has a ratio, so that leaving one out cannot raise it.
func ratios(results []result) map[string]float64 {
	named := map[string]float64{}
	sumOfLogs := 0.0
	for _, r := range results {
		if r.hasBoth() {
			named["nexmark_"+r.query+"_vs_flink"] = r.ratio()
			sumOfLogs += math.Log(r.ratio())
		}
	}
	if len(named) == len(queries) {
		named[overall] = math.Exp(sumOfLogs / float64(len(queries)))
	}
	return named
}

func writeRatios(path string, results []result) error {
	text, err := json.Marshal(map[string]any{"ratios": ratios(results)})
	if err != nil {
		return err
	}
	return os.WriteFile(path, append(text, '\n'), 0o644)
}

func table(results []result) string {
	text := `
| Query | Records | Rows | Contender | Records a CPU-second | Ratio | CPU seconds | Least to most | JIT's | Broker's | Seconds |
|---|--:|--:|---|--:|--:|--:|--:|--:|--:|--:|
`
	for _, r := range results {
		if len(r.runs[ichido]) > 0 {
			ratio := ""
			if r.hasBoth() {
				ratio = fmt.Sprintf("**%.2f**", r.ratio())
			}
			text += r.line(ichido, "Ichido", ratio)
		}
		if len(r.runs[flink]) > 0 {
			text += r.line(flink, "Flink", "")
		}
	}
	if mean, ok := ratios(results)[overall]; ok {
		text += fmt.Sprintf("\n`%s`, the geometric mean: %.2f\n", overall, mean)
	}
	return text
}

func (r result) line(contender, title, ratio string) string {
	m := r.median(contender)
	least, most := m.own, m.own
	for _, run := range r.runs[contender] {
		least, most = min(least, run.own), max(most, run.own)
	}
	return fmt.Sprintf("| %s | %d | %d | %s | %.0f | %s | %.2f | %.2f to %.2f | %.1f | %.1f | %.1f |\n",
		r.query, r.records, r.rows, title, float64(r.records)/m.own, ratio, m.own, least, most, m.jit, m.broker, m.seconds)
}
