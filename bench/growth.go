package main

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// soak keeps the counter busy, and compares resident memory in its second and last tenths.
func (b *bench) soak(ctx context.Context) (measurement, error) {
	const tenths, samplesPerTenth = 10, 9
	var medians []float64
	m, err := b.withFlow(ctx, ichido, counter, func(ctx context.Context, f *flow) (from, to usage, err error) {
		if from, err = b.usage(f.process); err != nil {
			return from, to, err
		}
		for range tenths {
			resident := make([]float64, samplesPerTenth)
			for i := range resident {
				if to, err = b.usageAfter(ctx, f.process, b.soakLength/(tenths*samplesPerTenth)); err != nil {
					return from, to, err
				}
				if resident[i], err = f.residentMiB(); err != nil {
					return from, to, err
				}
			}
			medians = append(medians, median(resident))
			fmt.Printf("soak: %.0f MiB after %.0f s\n", median(resident), to.at.Sub(from.at).Seconds())
		}
		return from, to, nil
	})
	if err == nil {
		m.Figures[earlyMiB], m.Figures[lateMiB] = medians[1], medians[tenths-1]
	}
	return m, err
}

const idleTransforms, crowdedTransforms = 100, 500

// idle measures a host whose transforms have each handled a record, and now have nothing to do.
func (b *bench) idle(ctx context.Context, transforms int) (measurement, error) {
	const settle = 10 * time.Second
	id, in := newID(), newInput(1, 1, usualValueBytes)
	var jobs []job
	var topics []string
	for i := range transforms {
		j := job{id: fmt.Sprintf("%s-%d", id, i), workload: mask, input: in}
		j.topic = j.id + "-in"
		jobs, topics = append(jobs, j), append(topics, j.topic, j.output())
	}
	if err := b.broker.createTopics(ctx, in.partitions, topics...); err != nil {
		return measurement{}, err
	}
	h, err := b.startHost(id)
	if err != nil {
		return measurement{}, err
	}
	defer h.Kill()
	if err := b.upload(h, mask); err != nil {
		return measurement{}, err
	}
	groups := make([]string, len(jobs))
	for i, j := range jobs {
		if err := b.broker.fill(ctx, j.topic, in, 0, 1); err != nil {
			return measurement{}, err
		}
		if groups[i], err = h.deploy(j); err != nil {
			return measurement{}, err
		}
	}
	for i, j := range jobs {
		// Not nextCommit, which would read the usage of thousands of threads each time.
		if _, err := b.awaitCommit(ctx, h.running(groups[i]), j, 0); err != nil {
			return measurement{}, err
		}
	}

	from, err := b.usageAfter(ctx, h.process, settle)
	if err != nil {
		return measurement{}, err
	}
	to, err := b.usageAfter(ctx, h.process, b.latencyWindow)
	if err != nil {
		return measurement{}, err
	}
	m := to.since(from)
	if m.Figures[peakMiB], err = h.peakMiB(); err != nil {
		return m, err
	}
	h.stop()
	for i, j := range jobs {
		if err := b.broker.checkOutput(ctx, j, groups[i]); err != nil {
			return m, err
		}
	}
	return m, nil
}

// state counts one record for each of many keys, kills the host, and times a restart on the same
// disk until it has committed the second count of a key in every partition.
func (b *bench) state(ctx context.Context, keys int64) (measurement, error) {
	in := newInput(keys, usualPartitions, smallValueBytes)
	in.keysPerPartition, in.cycleKeys = in.perPartition, true
	j, err := b.emptyJob(ctx, counter, in)
	if err != nil {
		return measurement{}, err
	}
	if err := b.broker.fill(ctx, j.topic, in, 0, in.records()); err != nil {
		return measurement{}, err
	}
	r, err := b.startIchido(j)
	if err != nil {
		return measurement{}, err
	}
	defer r.Kill()
	m, err := b.wholeBacklog(ctx, r, j)
	if err != nil {
		return m, err
	}
	loadedPeak, err := r.peakMiB()
	r.Kill()
	end := in.records() + int64(in.partitions)
	if err := errors.Join(err, b.broker.fill(ctx, j.topic, in, in.records(), end)); err != nil {
		return m, err
	}

	restarted := time.Now()
	h, err := b.startHost(j.id)
	if err != nil {
		return m, err
	}
	defer h.Kill()
	resumed, err := b.awaitRecords(ctx, h.running(r.group), j, end)
	if err != nil {
		return m, err
	}
	restartedPeak, err := h.peakMiB()
	h.stop()
	m.Figures[inputRecords] = float64(in.records())
	m.Figures[peakMiB] = max(loadedPeak, restartedPeak)
	m.Figures[restartSeconds] = resumed.at.Sub(restarted).Seconds()
	return m, errors.Join(err, b.broker.checkOutput(ctx, j, r.group))
}
