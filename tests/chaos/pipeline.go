package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"time"

	"ichido/tests/chaos/checker"
	"ichido/tests/harness"
)

// transform is one of the workload's four.
type transform struct {
	name, guest     string
	inputs, outputs []checker.Stream
	// letters is noLetters for one in which no record may fail.
	letters checker.Stream
	reading reading
}

// reading is how a transform's records must come to its state.
type reading string

const (
	stateless reading = "stateless"
	direct    reading = "direct"
	routed    reading = "routed"
)

const noLetters = checker.Streams

type streams = []checker.Stream

var (
	lettering = []transform{
		{"split", "split", streams{checker.Input}, streams{checker.Left, checker.Right}, checker.SplitLetters, stateless},
		{"count", "count", streams{checker.Left}, streams{checker.Counts, checker.Windows}, checker.CountLetters, routed},
	}
	transforms = slices.Concat(lettering, []transform{
		{"total", "count", streams{checker.Right}, streams{checker.Totals}, noLetters, direct},
		{"join", "join", streams{checker.Input, checker.Counts}, streams{checker.Joined}, noLetters, routed},
	})
)

// Anomalies that only the harness can see.
const (
	hostDied     checker.Kind = "host-died"
	hostHung     checker.Kind = "host-ignored-sigterm"
	lateAccepted checker.Kind = "late-request-accepted"
	wrongRouting checker.Kind = "wrong-routing"
)

// pipeline is the workload with real hosts running its transforms.
type pipeline struct {
	*workload
	fleet   *fleet
	dir     string
	workers int
	journal *journal
}

func startPipeline(c *cluster, name string, workers int, shape loadShape, j *journal) (*pipeline, error) {
	p := &pipeline{dir: filepath.Join(c.dir, name), workers: workers, journal: j}
	var err error
	if p.workload, err = newWorkload(c, name, false); err != nil {
		return nil, err
	}
	if p.fleet, err = startFleet(c, name, p.dir); err != nil {
		p.workload.close()
		return nil, err
	}
	if err = harness.Wait(harness.Patience, "the deployment", p.deploy); err == nil {
		p.startLoad(shape)
		err = p.awaitOutput(checker.Counts, harness.Patience)
	}
	if err != nil {
		p.saveStatus()
		p.close()
		return nil, err
	}
	return p, nil
}

func (p *pipeline) close() {
	p.fleet.kill()
	p.workload.close()
}

// deploy may be repeated: the same bytes and the same spec change nothing.
func (p *pipeline) deploy() error {
	api := &harness.API{URL: p.fleet.members[0].URL}
	for _, t := range transforms {
		wasm, err := harness.Guest("chaos-" + t.guest)
		if err != nil {
			return err
		}
		// An empty custom section makes a second version that behaves like the first.
		for _, version := range [][]byte{wasm, slices.Concat(wasm, []byte("\x00\x03\x02v2"))} {
			if _, err := api.Upload(t.guest, version); err != nil {
				return fmt.Errorf("uploading %s: %w", t.name, err)
			}
		}
		if _, err := api.Put(t.name, p.spec(t, 0)); err != nil {
			return fmt.Errorf("deploying %s: %w", t.name, err)
		}
	}
	return nil
}

// spec differs for each edition, in its config and perhaps its version.
func (p *pipeline) spec(t transform, edition int) harness.Spec {
	spec := harness.Spec{
		Module: t.guest, Version: 1 + edition%2, Config: map[string]string{"EDITION": strconv.Itoa(edition)},
		State: t.reading != stateless, Workers: p.workers, Stamp: true,
	}
	for _, input := range t.inputs {
		spec.Inputs = append(spec.Inputs, p.topic(input))
	}
	for _, output := range t.outputs {
		spec.Outputs = append(spec.Outputs, p.topic(output))
	}
	if len(spec.Outputs) > 1 {
		spec.Config["SECOND_OUTPUT"] = spec.Outputs[1]
	}
	if t.letters != noLetters {
		spec.OnError, spec.DeadLetterTopic = "dead-letter", p.topic(t.letters)
	}
	if t.name == "join" {
		spec.Tables, spec.Config["TABLE"] = []string{p.table()}, p.table()
	}
	return spec
}

// redrive asks for all of a transform's letters, and returns the offsets that bound them.
func redrive(api *harness.API, t transform) ([]int64, error) {
	var reply struct{ Ends []int64 }
	_, err := api.Call("POST", harness.TransformPath(t.name)+"/redrive", nil, &reply)
	return reply.Ends, err
}

// finish stops the load, lets the hosts catch up, stops them, and judges the history.
func (p *pipeline) finish() (checker.Anomalies, error) {
	p.load.stop()
	p.reviveFallen()
	// A redrive under faults may have gone unanswered. One more covers all that those could have.
	for _, t := range lettering {
		err := harness.Wait(harness.Patience, "a last redrive", func() error {
			ends, err := redrive(p.fleet.api(0), t)
			p.checker.Redriven(t.letters, ends)
			return err
		})
		if err != nil {
			return p.checker.SoFar(), err
		}
	}
	if err := p.catchUp(); err != nil {
		return p.checker.SoFar(), err
	}
	// Offsets that lag behind the output are duplicates waiting for the next restart.
	if len(p.checker.Verdict()) == 0 {
		if err := p.awaitStatus(stallLimit, "with no lag", func(t harness.Transform) bool {
			return t.Status.State == "running" && t.Status.Lag != nil && *t.Status.Lag == 0
		}); err != nil {
			p.journal.anomaly(checker.Behind, "%v", err)
		}
		if err := p.awaitStatus(10*second, "to be routed only where keys are out of place", isRoutedAsDue); err != nil {
			p.journal.anomaly(wrongRouting, "%v", err)
		}
	}
	p.saveStatus()
	p.reviveFallen()
	var stopping sync.WaitGroup
	for _, m := range p.fleet.members {
		if m.Running() {
			stopping.Go(func() { _ = p.terminate(m) }) // a failure is in the journal
		}
	}
	stopping.Wait()
	found, err := p.verdict()
	return append(found, p.journal.anomalies()...), err
}

func isRoutedAsDue(now harness.Transform) bool {
	return now.Status.Routed == slices.ContainsFunc(transforms, func(t transform) bool { return t.name == now.Name && t.reading == routed })
}

func (p *pipeline) awaitStatus(timeout time.Duration, what string, holds func(harness.Transform) bool) error {
	return harness.Wait(timeout, "all transforms "+what, func() error {
		for _, t := range transforms {
			now, err := p.fleet.api(0).Transform(t.name)
			if err != nil {
				return err
			}
			if !holds(now) {
				status, _ := json.Marshal(now.Status)
				return fmt.Errorf("%s is %s", t.name, status)
			}
		}
		return nil
	})
}

// terminate stops a host gracefully.
func (p *pipeline) terminate(m *member) error {
	m.off = true
	_, err := m.Terminate(time.Minute)
	if err != nil && !errors.Is(err, os.ErrProcessDone) {
		p.journal.anomaly(hostHung, "%s: %v", m.name, err)
		m.Kill()
	}
	return err
}

// reviveFallen reports, and restarts, each host that has died of its own accord.
func (p *pipeline) reviveFallen() {
	for _, m := range p.fleet.members {
		if m.TryLock() {
			p.reviveIfFallen(m)
			m.Unlock()
		}
	}
}

func (p *pipeline) reviveIfFallen(m *member) {
	if !m.off && !m.Running() {
		p.journal.anomaly(hostDied, "%s: %s", m.name, m.LogTail(3))
		if err := m.start(); err != nil {
			p.journal.printf("cannot restart %s: %v", m.name, err)
		}
	}
}

// saveStatus keeps each host's last view of the transforms beside its log, as evidence.
func (p *pipeline) saveStatus() {
	for _, m := range p.fleet.members {
		if reply, err := m.API.Do("GET", "/v1/transforms", nil); err == nil {
			if err := os.WriteFile(filepath.Join(p.dir, m.name, "status.json"), reply.Body, 0o644); err != nil {
				p.journal.printf("cannot save the status: %v", err)
			}
		}
	}
}
