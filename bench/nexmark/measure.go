package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"ichido/tests/harness"
)

// A job is a contender at work on a query. Its output topic has its name.
type job struct {
	name    string
	process *harness.Process
	// began is the usage when its start-up was over.
	began measurement
	// trouble says what the contender knows of why it is not getting on.
	trouble func() string
}

// A measurement is in seconds. All but the first are CPU time, and own and broker leave out JIT compilers.
type measurement struct{ seconds, own, jit, broker float64 }

func (m measurement) since(before measurement) measurement {
	return measurement{m.seconds - before.seconds, m.own - before.own, m.jit - before.jit, m.broker - before.broker}
}

var driverStart = time.Now()

// usage is all that a contender and the broker have used so far.
func (r *rig) usage(contender *harness.Process) (measurement, error) {
	own, ownErr := contender.CPUSeconds()
	jit := contender.JITSeconds()
	broker, brokerErr := r.broker.CPUSeconds()
	return measurement{time.Since(driverStart).Seconds(), own - jit, jit, broker - r.broker.JITSeconds()}, errors.Join(ownErr, brokerErr)
}

// measure runs a query once. It gives a figure only if the output is right, and leaves a wrong one in Kafka.
func (r *rig) measure(contender, name string, q query, want rows) (measurement, error) {
	if err := r.kafka.CreateTopic(name, partitions); err != nil {
		return measurement{}, err
	}
	j := &job{name: name}
	defer j.stop()
	start := r.startIchido
	if contender == flink {
		start = r.startFlink
	}
	if err := start(j, q); err != nil {
		return measurement{}, err
	}
	ended, err := r.awaitRows(j, want.count())
	wrong := want.check(func(visit func([]byte)) error {
		return r.kafka.EachCommitted(name, func(record *kgo.Record) { visit(record.Value) })
	})
	if err = errors.Join(err, wrong); err != nil {
		return measurement{}, err
	}
	j.stop()
	return ended.since(j.began), r.clearUp(name)
}

func (j *job) stop() {
	if j.process != nil {
		j.process.Kill()
	}
}

// awaitRows returns the usage at the first look that finds so many rows committed. It does not go by
// the inputs' offsets, which an idle Flink reports up to ten seconds late.
func (r *rig) awaitRows(j *job, wanted int) (measurement, error) {
	var written, countedAt int64
	for moved := time.Now(); j.process.Running() && time.Since(moved) < harness.Patience; time.Sleep(100 * time.Millisecond) {
		end, endErr := sumOfOffsets(r.kafka.Admin.ListEndOffsets, j.name)
		stable, stableErr := sumOfOffsets(r.kafka.Admin.ListCommittedOffsets, j.name)
		if err := errors.Join(endErr, stableErr); err != nil {
			return measurement{}, err
		}
		if end > written {
			written, moved = end, time.Now()
		}
		// Offsets count transactions' markers too, so they only say when the rows are worth counting.
		mayBeDone := stable == end && end >= int64(wanted)
		if !mayBeDone || end == countedAt {
			continue
		}
		// Taken first, so that the contender is not charged for idling while the rows are counted.
		usage, err := r.usage(j.process)
		if err != nil {
			return usage, err
		}
		count := 0
		if err := r.kafka.EachCommitted(j.name, func(*kgo.Record) { count++ }); err != nil {
			return usage, err
		}
		// Rows that came meanwhile would have cost more than the usage shows.
		after, err := sumOfOffsets(r.kafka.Admin.ListEndOffsets, j.name)
		if err != nil || count >= wanted && after == end {
			return usage, err
		}
		countedAt = end
	}
	return measurement{}, fmt.Errorf("it has stopped short of %d rows:\n%s", wanted, j.trouble())
}

func sumOfOffsets(list func(context.Context, ...string) (kadm.ListedOffsets, error), topics ...string) (sum int64, err error) {
	offsets, err := list(context.Background(), topics...)
	offsets.Each(func(listed kadm.ListedOffset) { sum += listed.Offset })
	return sum, errors.Join(err, offsets.Error())
}

// clearUp deletes a run's topics and local state. Its log stays.
func (r *rig) clearUp(name string) error {
	topics, err := r.kafka.Topics("")
	if err != nil {
		return err
	}
	for _, topic := range topics {
		if strings.Contains(topic, name) {
			err = errors.Join(err, r.kafka.DeleteTopic(topic))
		}
	}
	return errors.Join(err, os.RemoveAll(r.stateDir(name)))
}

func (r *rig) stateDir(name string) string { return filepath.Join(r.dir, name, "state") }
