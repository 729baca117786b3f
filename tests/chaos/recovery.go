package main

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"ichido/tests/chaos/checker"
	"ichido/tests/harness"
)

type measurement struct {
	Event string `json:"event"`
	// Resumed runs from the event until every partition shows output that could only follow it.
	Resumed float64 `json:"resumed_seconds"`
	// LongestPause is the longest silence of any one partition, up to a second after that.
	LongestPause float64 `json:"longest_pause_seconds"`
}

// An event acts on one host, or through it. It returns when its clock starts, and how to tell
// that a partition has got over it.
type event struct {
	name    string
	watched checker.Stream
	cause   func(*pipeline, *member) (time.Time, func(pulse) bool, error)
}

var events = []event{
	{"nothing (the baseline)", checker.Counts, func(p *pipeline, _ *member) (time.Time, func(pulse) bool, error) {
		return time.Now(), p.sentFromNowOn(), nil
	}},
	{"hot swap, stateless", checker.Left, hotSwap(transforms[0])},
	{"hot swap, stateful", checker.Counts, hotSwap(transforms[1])},
	{"killed host restarts", checker.Counts, func(p *pipeline, m *member) (time.Time, func(pulse) bool, error) {
		err := p.killWithOffsetsPending(m)
		return time.Now(), p.sentFromNowOn(), errors.Join(err, m.start())
	}},
	{"graceful stop", checker.Counts, func(p *pipeline, m *member) (time.Time, func(pulse) bool, error) {
		signalled := time.Now()
		err := p.terminate(m)
		return signalled, p.sentFromNowOn(), err
	}},
	{"host lost for good", checker.Counts, func(p *pipeline, m *member) (time.Time, func(pulse) bool, error) {
		err := p.killWithOffsetsPending(m)
		return time.Now(), p.sentFromNowOn(), err
	}},
}

func hotSwap(t transform) func(*pipeline, *member) (time.Time, func(pulse) bool, error) {
	return func(p *pipeline, m *member) (time.Time, func(pulse) bool, error) {
		before, err := m.API.Transform(t.name)
		if err != nil {
			return time.Time{}, nil, err
		}
		asked := time.Now()
		// Editions start at 0 and revisions at 1, so this is the next edition: the other version.
		after, err := m.API.Put(t.name, p.spec(t, before.Revision))
		return asked, func(latest pulse) bool { return latest.revision >= after.Revision }, err
	}
}

// killWithOffsetsPending leaves the worst behind: an open transaction that blocks readers and the next owner.
func (p *pipeline) killWithOffsetsPending(m *member) error {
	err := p.signalMidTransaction(m, kmsg.TxnOffsetCommit, syscall.SIGKILL, harness.Patience)
	m.Kill()
	m.off = true
	return err
}

func (p *pipeline) sentFromNowOn() func(pulse) bool {
	first := p.load.sent.Load()
	return func(latest pulse) bool { return latest.seq >= first }
}

// measureRecovery times each event on an otherwise calm cluster, once a round.
func measureRecovery(c *cluster, rounds int, out io.Writer) ([]measurement, checker.Anomalies, error) {
	j := newJournal(out)
	// Transactions any closer would saturate two cores with the brokers alone, and time their queues.
	p, err := startPipeline(c, "recovery", 1, loadShape{rate: 600, tick: 500 * time.Millisecond}, j)
	if err != nil {
		return nil, nil, err
	}
	defer p.close()
	var all []measurement
	for round := range rounds {
		for _, e := range events {
			m, err := p.measure(e, p.fleet.members[round%regulars])
			if err != nil {
				return all, nil, fmt.Errorf("%s: %w", e.name, err)
			}
			j.printf("%-24s output resumed in %6.2f s; longest pause %6.2f s", m.Event, m.Resumed, m.LongestPause)
			all = append(all, m)
		}
	}
	if err := p.settle(); err != nil {
		return all, nil, err
	}
	found, err := p.finish()
	return all, found, err
}

func (p *pipeline) measure(e event, victim *member) (measurement, error) {
	if err := p.settle(); err != nil {
		return measurement{}, err
	}
	p.reader.forgetGaps(e.watched)
	began, over, err := e.cause(p, victim)
	if err == nil {
		err = p.awaitEveryPartition(e.watched, over)
	}
	if err != nil {
		return measurement{}, err
	}
	m := measurement{Event: e.name, Resumed: time.Since(began).Seconds()}
	// A pause that has only just begun must end before it can be measured.
	time.Sleep(second)
	err = p.awaitEveryPartition(e.watched, p.sentFromNowOn())
	for _, latest := range p.reader.pulsesOf(e.watched) {
		m.LongestPause = max(m.LongestPause, latest.longestGap.Seconds())
	}
	return m, err
}

// settle waits until all regular hosts share the work, and there is no backlog.
func (p *pipeline) settle() error {
	ids := map[string]bool{}
	for _, m := range p.fleet.members[:regulars] {
		if m.off {
			if err := m.start(); err != nil {
				return err
			}
		}
		id, err := m.id()
		if err != nil {
			return err
		}
		ids[id] = true
	}
	err := p.awaitStatus(harness.Patience, "to run on every host", func(t harness.Transform) bool {
		owners, err := p.cluster.client.Owners(t)
		return err == nil && maps.Equal(owners, ids)
	})
	if err != nil {
		return err
	}
	return p.awaitEveryPartition(checker.Counts, p.sentFromNowOn())
}

// awaitEveryPartition polls more finely than harness.Wait, because it is timed.
func (p *pipeline) awaitEveryPartition(stream checker.Stream, holds func(pulse) bool) error {
	deadline := time.Now().Add(harness.Patience)
	for partition := range partitions {
		for !holds(p.reader.pulsesOf(stream)[partition]) {
			if time.Now().After(deadline) {
				p.saveStatus()
				return fmt.Errorf("partition %d of %s did not resume", partition, stream)
			}
			time.Sleep(2 * time.Millisecond)
		}
	}
	return nil
}
