package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"ichido/tests/harness"
)

// cost has the two binaries take turns on the backlog, in reverse order every other round.
func cost(r *rig) error {
	h := history(*records)
	if err := r.preload(h, byMurmur2); err != nil {
		return err
	}
	table := "\n| Records a second | Baseline | This build | Ratio, by round | Goal |\n|---|--:|--:|---|---|\n"
	for _, workload := range []struct {
		title, goal string
		spec        harness.Spec
	}{
		{"Identity", "≥ 0.97", harness.Spec{Module: "identity"}},
		{"Counter", "≥ 0.97", harness.Spec{Module: "counter", State: true}},
		{"Look-up, in a table that changes", "≥ 0.8", reKeySpec("", "")},
	} {
		rates := map[string][]float64{}
		var ratios []float64
		binaries := []string{*baseline, ""}
		// This run warms the broker, and does not count.
		_, err := r.throughput("", h, workload.spec)
		for round := 0; round < *rounds && err == nil; round++ {
			for _, binary := range binaries {
				rate, runErr := r.throughput(binary, h, workload.spec)
				log.Printf("%s, %s: %.0f records a second", workload.title, cmp.Or(binary, "this build"), rate)
				rates[binary], err = append(rates[binary], rate), errors.Join(err, runErr)
			}
			ratios = append(ratios, rates[""][round]/rates[*baseline][round])
			slices.Reverse(binaries)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", workload.title, err)
		}
		table += fmt.Sprintf("| %s | %.0f | %.0f | %.2f %.2f | %s |\n",
			workload.title, median(rates[*baseline]), median(rates[""]), median(ratios), ratios, workload.goal)
	}
	fmt.Print(table)
	return nil
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

// throughput counts only if there is an output for each committed record.
func (r *rig) throughput(binary string, h history, spec harness.Spec) (rate float64, err error) {
	run := r.newRun()
	spec.Inputs, spec.Outputs = []string{h.topic(byMurmur2)}, []string{run + "-out"}
	host, err := r.startHost(run, binary)
	if err != nil {
		return 0, err
	}
	defer host.Kill()
	if len(spec.Tables) > 0 {
		ctx, stop := context.WithCancel(context.Background())
		rewritten := make(chan error, 1)
		go func() { rewritten <- r.rewriteCustomers(ctx) }()
		defer func() { stop(); err = errors.Join(err, <-rewritten) }()
	}
	groups, err := r.deploy(host, spec)
	if err == nil {
		rate, err = r.slope(groups[0], h)
	}
	if _, stopErr := host.Terminate(harness.Patience); err != nil || stopErr != nil {
		return 0, errors.Join(err, stopErr)
	}
	outputs := int64(0)
	err = r.kafka.EachCommitted(spec.Outputs[0], func(*kgo.Record) { outputs++ })
	if read, readErr := r.committed(groups[0], h.topic(byMurmur2)); err != nil || readErr != nil || read != outputs {
		return 0, errors.Join(err, readErr, fmt.Errorf("%d records gave %d outputs", read, outputs))
	}
	return rate, r.kafka.DeleteTopic(spec.Outputs[0])
}

// rewriteCustomers writes a hundred rows a second again, as they are.
func (r *rig) rewriteCustomers(ctx context.Context) error {
	for customer := 0; ctx.Err() == nil; customer = (customer + 1) % customers {
		if err := r.kafka.Produce(customerRecord(customer)); err != nil {
			return err
		}
		time.Sleep(10 * time.Millisecond)
	}
	return nil
}

// slope is the rate between two commits: the first, and the first after the window or near the end.
func (r *rig) slope(group string, h history) (float64, error) {
	var first, latest int64
	var began time.Time
	for moved := time.Now(); time.Since(moved) < harness.Patience; time.Sleep(20 * time.Millisecond) {
		now, _ := r.committed(group, h.topic(byMurmur2)) // the group may not exist yet
		if now <= latest {
			continue
		}
		moved, latest = time.Now(), now
		if first == 0 {
			began, first = moved, now
		}
		if first > int64(h)/2 {
			return 0, errors.New("it was over too soon to measure: use more records")
		}
		if moved.Sub(began) >= *window || latest > int64(h)*9/10 {
			return float64(latest-first) / moved.Sub(began).Seconds(), nil
		}
	}
	return 0, fmt.Errorf("it stopped at %d records", latest)
}
