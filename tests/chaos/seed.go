package main

import (
	"context"
	"fmt"
	"io"
	"sync"
	"time"

	"ichido/tests/chaos/checker"
)

type seedPlan struct {
	seed   uint64
	length time.Duration // of the faults
	rate   int
	// brokerHeavy kills brokers in quick succession, and has the other lanes wait for that.
	brokerHeavy bool
}

func (plan seedPlan) shape() loadShape {
	return loadShape{rate: plan.rate, tick: 250 * time.Millisecond, abortEvery: 5}
}

// runSeed runs fresh hosts and topics through one schedule. An error means that no verdict was reached.
func runSeed(c *cluster, plan seedPlan, out io.Writer) (seedResult, error) {
	started, j := time.Now(), newJournal(out)
	result := seedResult{Seed: plan.seed}
	workers := 1
	if plan.seed%3 == 0 {
		workers = 2
	}
	j.printf("seed %d: %s of faults, %d records a second, workers = %d", plan.seed, plan.length, plan.rate, workers)
	var share brokerShare
	schedule := make([][]step, len(lanes))
	for i, l := range lanes {
		if plan.brokerHeavy && l.name == brokerLane.name {
			l.minGap, l.maxGap, share = second, 4*second, newBrokerShare()
		}
		schedule[i] = l.deal(plan.seed, i, plan.length)
		j.printf("schedule for %s: %s", l.name, describe(schedule[i]))
	}

	p, err := startPipeline(c, fmt.Sprintf("seed-%d", plan.seed), workers, plan.shape(), j)
	if err != nil {
		return result, err
	}
	defer p.close()
	stopWatching := every(5*second, p.watch)
	defer every(15*second, p.mendCoordinators)()
	deadline := time.Now().Add(plan.length)
	var running sync.WaitGroup
	for i, l := range lanes {
		running.Go(func() { p.follow(l, schedule[i], deadline, share) })
	}
	running.Wait()

	j.printf("faults are over")
	calm := time.Now()
	stopWatching()
	if err = c.revive(); err == nil {
		result.Anomalies, err = p.finish()
	}
	result.tally(p)
	result.Seconds, result.CatchUpSeconds = time.Since(started).Seconds(), time.Since(calm).Seconds()
	if err == nil && len(result.Anomalies) == 0 {
		p.close()
		err = p.deleteTopics()
	}
	return result, err
}

// follow injects one lane's faults until the deadline.
func (p *pipeline) follow(l lane, steps []step, deadline time.Time, share brokerShare) {
	for _, s := range steps {
		if time.Until(deadline) < s.gap+s.lasts || !share.awaitTurn(l, s.fault, deadline) {
			continue
		}
		gapEnd := time.Now().Add(s.gap)
		if l.name != operatorLane.name {
			// Faults on a pipeline that is standing still would prove little.
			_ = p.awaitOutput(checker.Left, min(10*second, time.Until(deadline)))
		}
		time.Sleep(time.Until(gapEnd))
		if time.Until(deadline) < s.lasts {
			share.settle(l, false)
			continue
		}
		detail, err := s.inject(p, s.dice)
		p.journal.outcome(s.name, detail, err)
		share.settle(l, err == nil)
	}
}

// watch prints progress, and notices hosts that die.
func (p *pipeline) watch() {
	p.reviveFallen()
	seen := p.checker.Observed()
	p.journal.printf("records: %d in, %d split, %d counted, %d joined; kinds of anomaly so far: %d",
		seen[checker.Input], seen[checker.Left], seen[checker.Counts], seen[checker.Joined], len(p.checker.SoFar()))
}

// every repeats a chore until it is stopped.
func every(period time.Duration, chore func()) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var repeating sync.WaitGroup
	repeating.Go(func() {
		for {
			select {
			case <-ctx.Done():
				return
			case <-time.After(period):
				chore()
			}
		}
	})
	return func() {
		cancel()
		repeating.Wait()
	}
}
