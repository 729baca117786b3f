package main

import (
	"context"
	"fmt"
	"time"

	"ichido/tests/chaos/checker"
	"ichido/tests/harness"
)

const partitions = 6

// workload is one run's topics, what writes to them, and what watches them.
type workload struct {
	cluster *cluster
	name    string
	checker *checker.Checker
	load    *load
	reader  *reader
	epoch   int64
	last    checker.Stream // where a record ends up
}

func topic(run string, stream checker.Stream) string { return run + "." + stream.String() }

func (w *workload) topic(stream checker.Stream) string { return topic(w.name, stream) }

func (w *workload) table() string { return w.name + ".table" }

// newWorkload creates the topics and starts to read them. The load is started separately.
func newWorkload(c *cluster, name string, splitOnly bool) (*workload, error) {
	// Event time may not run ahead of the wall clock.
	epoch := time.Now().Add(-48 * time.Hour).Truncate(time.Minute).UnixMilli()
	w := &workload{cluster: c, name: name, epoch: epoch, last: checker.Counts}
	if splitOnly {
		w.last = checker.Left
	}
	w.checker = checker.New(checker.Config{EpochMillis: epoch, SplitOnly: splitOnly})
	byTopic := map[string]checker.Stream{}
	for stream := range checker.Streams {
		byTopic[w.topic(stream)] = stream
		if err := c.client.CreateTopic(w.topic(stream), partitions); err != nil {
			return nil, err
		}
	}
	err := c.client.CreateTopic(w.table(), 2, "cleanup.policy=compact")
	if err != nil {
		return nil, err
	}
	w.reader, err = startReader(c.client, byTopic, w.checker)
	return w, err
}

func (w *workload) startLoad(shape loadShape) {
	w.load = startLoad(w.cluster, w.topic(checker.Input), w.table(), w.epoch, shape, func() int {
		seen := w.checker.Observed()
		return seen[checker.Input] - seen[w.last] - seen[checker.SplitLetters] - seen[checker.CountLetters]
	})
}

func (w *workload) close() {
	if w.load != nil {
		w.load.stop()
	}
	w.reader.close()
}

// stallLimit is how long a pipeline may stand still, with no fault at work, before it has failed.
const stallLimit = 90 * time.Second

// catchUp waits until the history is complete, or has stopped growing. The load must have stopped.
func (w *workload) catchUp() error {
	if err := w.reader.readToEnd(checker.Input); err != nil {
		return err
	}
	observed, changed := w.checker.Observed(), time.Now()
	for {
		found, still := w.checker.Verdict(), time.Since(changed)
		if len(found) == 0 || still > stallLimit || !found.Has(checker.Behind) && still > 3*time.Second {
			return nil
		}
		time.Sleep(300 * time.Millisecond)
		if now := w.checker.Observed(); now != observed {
			observed, changed = now, time.Now()
		}
	}
}

// verdict reads every topic to its true end. Nothing may still be writing.
func (w *workload) verdict() (checker.Anomalies, error) {
	for stream := range checker.Streams {
		if err := w.reader.readToEnd(stream); err != nil {
			return w.checker.SoFar(), err
		}
	}
	return w.checker.Verdict(), nil
}

// awaitOutput returns once the stream has grown, or an error after the time-out.
func (w *workload) awaitOutput(stream checker.Stream, timeout time.Duration) error {
	before := w.checker.Observed()[stream]
	return w.load.explain(harness.Wait(timeout, "output in "+stream.String(), func() error {
		if w.checker.Observed()[stream] == before {
			return fmt.Errorf("it stays at %d records", before)
		}
		return nil
	}))
}

// deleteTopics keeps the brokers as quick to restart for the last seed as for the first.
func (w *workload) deleteTopics() error {
	own, err := w.cluster.client.Topics(w.name + ".")
	if err != nil {
		return err
	}
	internal, err := w.cluster.client.Topics("ichido." + w.name + ".")
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), harness.Patience)
	defer cancel()
	_, err = w.cluster.client.Admin.DeleteTopics(ctx, append(own, internal...)...)
	return err
}
