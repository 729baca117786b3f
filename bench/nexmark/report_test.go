package main

import (
	"math"
	"testing"
)

func TestTheMeanIsGeometricAndNeedsEveryQuery(t *testing.T) {
	var results []result
	for _, q := range queries {
		results = append(results, result{query: q.name, runs: map[string][]measurement{ichido: {{own: 1}}, flink: {{own: 2}}}})
	}
	results[0].runs[flink] = []measurement{{own: 100}, {own: 1}, {own: 8}}
	results[1].runs[ichido] = []measurement{{own: 4}}
	got := ratios(results)
	if got["nexmark_q0_vs_flink"] != 8 || got["nexmark_q1_vs_flink"] != 0.5 || math.Abs(got[overall]-2) > 1e-9 {
		t.Errorf("got %v", got)
	}
	if mean, ok := ratios(results[1:])[overall]; ok {
		t.Errorf("a mean of %v, without the first query", mean)
	}
}
