package main

import (
	"bytes"
	"errors"
	"fmt"
	"log"
	"slices"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"ichido/tests/harness"
)

// keysTrial is one way to work through the history.
type keysTrial struct {
	title string
	// binary is empty for the one under test.
	binary    string
	placement placement
	// routed is what the last stage must turn out to be.
	routed bool
	stages func(input, run string) []harness.Spec
	check  func(r *rig, h history, output string) error
	// micros is the host's CPU time for a record, by round.
	micros []float64
}

func alone(module string, state bool) func(input, run string) []harness.Spec {
	return func(input, run string) []harness.Spec {
		return []harness.Spec{{Module: module, Inputs: []string{input}, Outputs: []string{run + "-out"}, State: state}}
	}
}

func windowsByPointer(input, run string) []harness.Spec {
	spec := windowSpec("window-totals", input, run+"-minutes", time.Minute, grace)
	spec.KeyBy = "/shop"
	return []harness.Spec{spec}
}

func windowsAfterReKey(input, run string) []harness.Spec {
	return []harness.Spec{
		reKeySpec(input, run+"-by-merchant"),
		windowSpec("window-totals", run+"-by-merchant", run+"-minutes", time.Minute, grace),
	}
}

// keys measures what it costs to have equal keys meet, and how soon live windows close.
func keys(r *rig) error {
	released, err := harness.ReleasedBinary()
	if err != nil {
		return err
	}
	h, counter := history(*records/5), alone("counter", true)
	if err := errors.Join(r.preload(h, byMurmur2), r.preload(h, byCRC32)); err != nil {
		return err
	}
	var (
		copying  = &keysTrial{title: "Identity", placement: byMurmur2, stages: alone("identity", false), check: checkCopies}
		before   = &keysTrial{title: "Counter, in place, on the last release", binary: released, placement: byMurmur2, stages: counter, check: checkCounts}
		inPlace  = &keysTrial{title: "Counter, in place", placement: byMurmur2, stages: counter, check: checkCounts}
		routed   = &keysTrial{title: "Counter, routed", placement: byCRC32, routed: true, stages: counter, check: checkCounts}
		pointer  = &keysTrial{title: "Windows, with `key_by` a pointer", placement: byMurmur2, routed: true, stages: windowsByPointer, check: checkMinutes}
		reKeying = &keysTrial{title: "Windows, behind a stage that re-keys", placement: byMurmur2, stages: windowsAfterReKey, check: checkMinutes}
		trials   = []*keysTrial{copying, before, inPlace, routed, pointer, reKeying}
	)
	// This run warms the broker, and does not count.
	if _, err := r.runKeysTrial(h, copying); err != nil {
		return err
	}
	inTurn := slices.Clone(trials)
	for range *rounds {
		for _, t := range inTurn {
			micros, err := r.runKeysTrial(h, t)
			if err != nil {
				return fmt.Errorf("%s: %w", t.title, err)
			}
			log.Printf("%s: %.0f records a CPU-second", t.title, 1e6/micros)
			t.micros = append(t.micros, micros)
		}
		slices.Reverse(inTurn)
	}

	fmt.Printf("\n| %d records | Records a CPU-second | Least | Greatest |\n|---|--:|--:|--:|\n", h)
	for _, t := range trials {
		fmt.Printf("| %s | %.0f | %.0f | %.0f |\n", t.title, 1e6/median(t.micros), 1e6/slices.Max(t.micros), 1e6/slices.Min(t.micros))
	}
	fmt.Print("\n| CPU time | Median | By round | Goal |\n|---|--:|---|---|\n")
	printRatio("In place ÷ the last release", "< 1.03", func(i int) float64 { return inPlace.micros[i] / before.micros[i] })
	printRatio("What routing adds ÷ a copy", "< 1", func(i int) float64 { return (routed.micros[i] - inPlace.micros[i]) / copying.micros[i] })
	printRatio("A pointer ÷ a stage that re-keys", "", func(i int) float64 { return pointer.micros[i] / reKeying.micros[i] })

	table := liveHeading
	for hosts := 1; hosts <= 2; hosts++ {
		run := r.newRun()
		rows, err := r.timeLiveWindows(run, hosts, *window, onSource(run, byMurmur2), onSource(run, byCRC32))
		if err != nil {
			return err
		}
		table += rows
	}
	fmt.Print(table)
	return nil
}

func printRatio(title, goal string, inRound func(int) float64) {
	var ratios []float64
	for round := range *rounds {
		ratios = append(ratios, inRound(round))
	}
	fmt.Printf("| %s | %.2f | %.2f | %s |\n", title, median(ratios), ratios, goal)
}

// runKeysTrial gives the microseconds of CPU that a record took, from the resume until all is committed.
func (r *rig) runKeysTrial(h history, t *keysTrial) (micros float64, err error) {
	run := r.newRun()
	host, err := r.startHost(run, t.binary)
	if err != nil {
		return 0, err
	}
	defer host.Kill()
	specs := t.stages(h.topic(t.placement), run)
	for i := range specs {
		specs[i].Paused = true
	}
	if _, err := r.deploy(host, specs...); err != nil {
		return 0, err
	}
	began, err := host.CPUSeconds()
	if err != nil {
		return 0, err
	}
	for _, spec := range specs {
		if _, err := host.API.Resume(spec.Outputs[0]); err != nil {
			return 0, err
		}
	}
	var last harness.Transform
	for _, spec := range specs {
		if last, err = r.awaitDone(host, h, spec); err != nil {
			return 0, err
		}
	}
	ended, err := host.CPUSeconds()
	if err != nil {
		return 0, err
	}
	if last.Status.Routed != t.routed || last.Status.Errors > 0 {
		return 0, fmt.Errorf("routed is %t, and %d records failed", last.Status.Routed, last.Status.Errors)
	}
	if _, err := host.Terminate(harness.Patience); err != nil {
		return 0, err
	}
	if err := t.check(r, h, last.Name); err != nil {
		return 0, err
	}
	return (ended - began) * 1e6 / float64(h), nil
}

// awaitDone waits until a stage has handled what is in its input, and emitted every window that is due.
// It asks the host, since a routed transform's group has its router's offsets.
func (r *rig) awaitDone(host *harness.Host, h history, spec harness.Spec) (harness.Transform, error) {
	ends, err := r.kafka.EndOffsets(spec.Inputs[0])
	if err != nil {
		return harness.Transform{}, err
	}
	outputs := int64(h)
	if spec.Module == "window-totals" {
		closedUntil := timeOf(int(h) - 1).Add(-disorder - grace)
		outputs = merchants * int64(closedUntil.Sub(historyStart)/time.Minute)
	}
	return host.API.WaitFor(spec.Outputs[0], "to finish", func(t harness.Transform) bool {
		reached := 0
		for _, p := range t.Status.Partitions {
			if p.Offset != nil && *p.Offset >= ends[p.Partition] {
				reached++
			}
		}
		return t.Status.Errors > 0 || reached == partitions && t.Status.RecordsOut >= outputs
	})
}

// checkEach requires one output for each order. Those of a customer come in the orders' own order.
func (r *rig) checkEach(h history, output string, want func(order, count int) []byte) error {
	var orders [customers][]int
	for order := range int(h) {
		orders[customerOf(order)] = append(orders[customerOf(order)], order)
	}
	var counts [customers]int
	var right, wrong int
	err := r.kafka.EachCommitted(output, func(record *kgo.Record) {
		customer, err := strconv.Atoi(string(record.Key))
		if err != nil || customer < 0 || customer >= customers || counts[customer] == len(orders[customer]) {
			wrong++
			return
		}
		order := orders[customer][counts[customer]]
		counts[customer]++
		if bytes.Equal(record.Value, want(order, counts[customer])) && record.Timestamp.Equal(timeOf(order)) {
			right++
		} else {
			wrong++
		}
	})
	if err == nil && (wrong > 0 || right != int(h)) {
		err = fmt.Errorf("%d records gave %d right outputs and %d wrong ones", h, right, wrong)
	}
	return err
}

func checkCopies(r *rig, h history, output string) error {
	return r.checkEach(h, output, func(order, _ int) []byte { return orderValue(order) })
}

func checkCounts(r *rig, h history, output string) error {
	return r.checkEach(h, output, func(_, count int) []byte { return strconv.AppendInt(nil, int64(count), 10) })
}

func checkMinutes(r *rig, h history, output string) error {
	found, err := r.judge(h, output, time.Minute, false)
	if err == nil && found.wrong > 0 {
		err = fmt.Errorf("%s windows are wrong", found)
	}
	return err
}
