package main

import (
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	"ichido/tests/chaos/checker"
)

// journal prints what happens in a run, with times that match those in the hosts' logs, and keeps score.
type journal struct {
	mu      sync.Mutex
	out     io.Writer
	took    map[string]int
	fizzled map[string]int
	found   checker.Anomalies
}

func newJournal(out io.Writer) *journal {
	return &journal{out: out, took: map[string]int{}, fizzled: map[string]int{}}
}

func (j *journal) printf(format string, args ...any) {
	j.mu.Lock()
	defer j.mu.Unlock()
	fmt.Fprintf(j.out, "%s %s\n", time.Now().UTC().Format("15:04:05.000"), fmt.Sprintf(format, args...))
}

// outcome counts a fault as having taken effect, unless err says why it did not.
func (j *journal) outcome(name, detail string, err error) {
	score := j.took
	if err != nil {
		score, detail = j.fizzled, fmt.Sprintf("not counted: %.200v", err)
	}
	j.printf("  %-28s %s", name, detail)
	j.mu.Lock()
	defer j.mu.Unlock()
	score[name]++
}

func (j *journal) anomaly(kind checker.Kind, format string, args ...any) {
	j.printf("ANOMALY %s: %s", kind, fmt.Sprintf(format, args...))
	j.mu.Lock()
	defer j.mu.Unlock()
	j.found.Add(kind, format, args...)
}

func (j *journal) anomalies() checker.Anomalies {
	j.mu.Lock()
	defer j.mu.Unlock()
	return slices.Clone(j.found)
}
