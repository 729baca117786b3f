package main

import (
	"context"
	"errors"
	"time"

	"ichido/tests/harness"
)

// swaps changes the running version every second. The worst latency bounds the longest pause.
func (b *bench) swaps(ctx context.Context, w workload) (measurement, error) {
	return b.withFlow(ctx, ichido, w, func(ctx context.Context, f *flow) (from, to usage, err error) {
		module, err := harness.Guest(string(w))
		if err != nil {
			return from, to, err
		}
		const emptyCustomSection = "\x00\x01\x00"
		if _, err := f.api.Upload(string(w), append(module, emptyCustomSection...)); err != nil {
			return from, to, err
		}
		spec := specFor(f.job)
		spec.Version = 1
		from, err = b.usageAfter(ctx, f.process, warmUpStep)
		for to = from; err == nil && to.at.Sub(from.at) < b.latencyWindow; {
			spec.Version = spec.Version%2 + 1
			if _, err = f.api.Put(f.job.id, spec); err == nil {
				to, err = b.usageAfter(ctx, f.process, time.Second)
				// It is "starting" until every partition is on the new revision.
				_, swapped := f.api.WaitState(f.job.id, "running")
				err = errors.Join(err, swapped)
			}
		}
		return from, to, err
	})
}
