package main

import (
	"fmt"
	"io"
	"maps"
	"slices"

	"ichido/tests/chaos/checker"
)

// report is what --json writes.
type report struct {
	Seeds    []seedResult  `json:"seeds,omitempty"`
	Total    *score        `json:"total,omitempty"`
	Recovery []measurement `json:"recovery,omitempty"`
}

type score struct {
	// Records counts committed input; Aborted, what the producer aborted on purpose.
	Records    int            `json:"records"`
	Aborted    int            `json:"aborted"`
	Letters    int            `json:"letters"`
	Windows    int            `json:"windows"`
	Joined     int            `json:"joined"`
	Revisions  int            `json:"revisions"`
	Faults     map[string]int `json:"faults"`
	Operations map[string]int `json:"operations"`
	NotCounted map[string]int `json:"not_counted"`
}

type seedResult struct {
	Seed uint64 `json:"seed"`
	score
	Seconds        float64           `json:"seconds"`
	CatchUpSeconds float64           `json:"catch_up_seconds"`
	Anomalies      checker.Anomalies `json:"anomalies"`
	Error          string            `json:"error,omitempty"`
}

func newScore() *score {
	return &score{Faults: map[string]int{}, Operations: map[string]int{}, NotCounted: map[string]int{}}
}

// tally reads a pipeline on which no fault is at work any more.
func (s *score) tally(p *pipeline) {
	*s = *newScore()
	seen := p.checker.Observed()
	s.Records, s.Aborted = seen[checker.Input], int(p.load.aborted.Load())
	s.Letters, s.Windows = seen[checker.SplitLetters]+seen[checker.CountLetters], seen[checker.Windows]+seen[checker.Totals]
	s.Joined = seen[checker.Joined]
	s.Revisions, s.NotCounted = p.checker.Revisions(), p.journal.fizzled
	for name, count := range p.journal.took {
		if slices.ContainsFunc(operatorLane.deck, func(f fault) bool { return f.name == name }) {
			s.Operations[name] = count
		} else {
			s.Faults[name] = count
		}
	}
}

func (s *score) add(other score) {
	s.Records += other.Records
	s.Aborted += other.Aborted
	s.Letters += other.Letters
	s.Windows += other.Windows
	s.Joined += other.Joined
	s.Revisions += other.Revisions
	addCounts(s.Faults, other.Faults)
	addCounts(s.Operations, other.Operations)
	addCounts(s.NotCounted, other.NotCounted)
}

func addCounts(to, from map[string]int) {
	for name, count := range from {
		to[name] += count
	}
}

func sum(counts map[string]int) (total int) {
	for _, count := range counts {
		total += count
	}
	return total
}

func (s score) brokerFaults() (count int) {
	for _, f := range brokerLane.deck {
		count += s.Faults[f.name]
	}
	return count
}

func (s score) summary() string {
	return fmt.Sprintf("%d faults (%d on brokers), %d operations, %d records (%d more aborted), %d dead letters, %d windows, %d joined, %d revisions seen",
		sum(s.Faults), s.brokerFaults(), sum(s.Operations), s.Records, s.Aborted, s.Letters, s.Windows, s.Joined, s.Revisions)
}

func (r seedResult) passed() bool { return r.Error == "" && len(r.Anomalies) == 0 }

func (r seedResult) print(out io.Writer) {
	verdict := "no anomaly"
	if !r.passed() {
		verdict = "FAILED " + r.Error
	}
	fmt.Fprintf(out, "seed %d: %s; %s; %.0f s, the last %.0f s without faults\n%s",
		r.Seed, verdict, r.summary(), r.Seconds, r.CatchUpSeconds, r.Anomalies)
}

func (r report) printSeeds(out io.Writer) {
	tried := map[string]int{}
	for _, counts := range []map[string]int{r.Total.Faults, r.Total.Operations, r.Total.NotCounted} {
		addCounts(tried, counts)
	}
	fmt.Fprintf(out, "\n%-30s %11s %11s\n", "", "took effect", "not counted")
	for _, name := range slices.Sorted(maps.Keys(tried)) {
		fmt.Fprintf(out, "%-30s %11d %11d\n", name, tried[name]-r.Total.NotCounted[name], r.Total.NotCounted[name])
	}
	fmt.Fprintln(out)
	for _, seed := range r.Seeds {
		seed.print(out)
	}
	fmt.Fprintf(out, "\n%d seeds: %s\n", len(r.Seeds), r.Total.summary())
}
