package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"ichido/tests/harness"
)

const (
	// A warm-up must leave some of the input to be measured.
	mostInputForWarmUp = 0.6
	// At the very end partitions run dry, and the last transaction is short.
	mostInputMeasured = 0.97
)

// A commit is the moment at which a group's progress was seen to grow.
type commit struct {
	usage
	records int64
}

// awaitCommit waits until more than the given number of input records are committed, and says how many are.
func (b *bench) awaitCommit(ctx context.Context, r running, j job, after int64) (records int64, err error) {
	err = r.await(ctx, "a commit", func() error {
		offsets, err := b.broker.committed(ctx, r.group, j, false)
		records = 0
		for _, offset := range offsets {
			records += offset
		}
		return errors.Join(err, harness.Unless(records > after))
	})
	return records, err
}

// nextCommit waits as awaitCommit does, and notes the usage at that moment.
func (b *bench) nextCommit(ctx context.Context, r running, j job, after int64) (c commit, err error) {
	if c.records, err = b.awaitCommit(ctx, r, j, after); err == nil {
		c.usage, err = b.usage(r.process)
	}
	return c, err
}

// awaitRecords waits until so many input records are committed, however long that takes.
func (b *bench) awaitRecords(ctx context.Context, r running, j job, records int64) (c commit, err error) {
	for c.records < records && err == nil {
		c, err = b.nextCommit(ctx, r, j, c.records)
	}
	return c, err
}

// checked runs a contender on a backlog, and gives what was measured only if its output is right.
func (b *bench) checked(ctx context.Context, c contender, w workload, in input,
	measure func(context.Context, running, job) (measurement, error),
) (measurement, error) {
	j, err := b.preloadedJob(ctx, w, in)
	if err != nil {
		return measurement{}, err
	}
	r, err := b.start(c, j)
	if err != nil {
		return measurement{}, err
	}
	defer r.Kill()
	m, err := measure(ctx, r, j)
	if err != nil {
		return m, err
	}
	m.Figures[inputRecords] = float64(in.records())
	if m.Figures[peakMiB], err = r.peakMiB(); err != nil {
		return m, err
	}
	r.stop()
	return m, b.broker.checkOutput(ctx, j, r.group)
}

func (b *bench) steadyState(ctx context.Context, r running, j job) (measurement, error) {
	total := float64(j.input.records())
	latest, err := b.nextCommit(ctx, r, j, 0)
	warm := newWarmUp(latest.usage, b.warmUpLimit)
	for err == nil && !warm.over(latest.usage) && float64(latest.records) < total*mostInputForWarmUp {
		latest, err = b.nextCommit(ctx, r, j, latest.records)
	}
	first, window := latest, []commit{latest}
	for err == nil && latest.at.Sub(first.at) < b.window && float64(latest.records) <= total*mostInputMeasured {
		if latest, err = b.nextCommit(ctx, r, j, latest.records); float64(latest.records) <= total*mostInputMeasured {
			window = append(window, latest)
		}
	}
	if err != nil {
		return measurement{}, err
	}
	last := window[len(window)-1]
	if length := last.at.Sub(first.at); length < time.Second {
		return measurement{}, fmt.Errorf("the input lasted for only %.1f s of steady state; raise --records", length.Seconds())
	}
	m := last.since(first.usage)
	rate := recordsRate(window)
	m.Figures[warmUpSeconds] = first.at.Sub(warm.began).Seconds()
	m.Figures[recordsPerSecond] = rate
	m.Figures[megabytesPerSecond] = rate * float64(j.input.valueBytes) / 1e6
	m.Figures[recordsPerCPUSecond] = rate / m.Figures[ownCores]
	return m, nil
}

// recordsRate is the least-squares slope of progress. The two ends alone would mislead when
// several threads commit at different moments.
func recordsRate(commits []commit) float64 {
	var n, sumX, sumY, sumXX, sumXY float64
	for _, c := range commits {
		x, y := c.at.Sub(commits[0].at).Seconds(), float64(c.records-commits[0].records)
		n, sumX, sumY, sumXX, sumXY = n+1, sumX+x, sumY+y, sumXX+x*x, sumXY+x*y
	}
	return (n*sumXY - sumX*sumY) / (n*sumXX - sumX*sumX)
}

// wholeBacklog measures from the first commit until no input is left.
func (b *bench) wholeBacklog(ctx context.Context, r running, j job) (measurement, error) {
	first, err := b.nextCommit(ctx, r, j, 0)
	if err != nil {
		return measurement{}, err
	}
	last, err := b.awaitRecords(ctx, r, j, j.input.records())
	if err != nil {
		return measurement{}, err
	}
	m := last.since(first.usage)
	if last.records > first.records {
		m.Figures[recordsPerSecond] = float64(last.records-first.records) / m.Figures[windowSeconds]
	}
	return m, nil
}

// warmBroker has the broker serve copiers until its own JIT compiler is nearly at rest. Cold, it
// spends up to three times as much on a record, and on few cores the first contender would pay.
func (b *bench) warmBroker(ctx context.Context) error {
	for began := time.Now(); time.Since(began) < b.brokerWarmUpLimit; {
		busiest := 0.0
		for _, c := range []contender{ichido, floor} {
			compiling, err := b.exerciseBroker(ctx, c)
			if err := errors.Join(err, b.tidy(ctx)); err != nil {
				return err
			}
			busiest = max(busiest, compiling)
		}
		fmt.Printf("warming the broker: its JIT compiler took up to %.2f cores\n", busiest)
		if busiest < quietBrokerJITCores {
			break
		}
	}
	return nil
}

// exerciseBroker returns the cores that the broker spent compiling.
func (b *bench) exerciseBroker(ctx context.Context, c contender) (float64, error) {
	const length = 8 * time.Second
	j, err := b.preloadedJob(ctx, identity, b.usualInput())
	if err != nil {
		return 0, err
	}
	r, err := b.start(c, j)
	if err != nil {
		return 0, err
	}
	defer r.stop()
	began, before := time.Now(), jitSeconds(b.broker.threadSeconds())
	for latest := (commit{}); err == nil && time.Since(began) < length && latest.records < j.input.records(); {
		latest, err = b.nextCommit(ctx, r, j, latest.records)
	}
	return (jitSeconds(b.broker.threadSeconds()) - before) / time.Since(began).Seconds(), err
}
