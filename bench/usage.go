package main

import (
	"errors"
	"time"

	"ichido/tests/harness"
)

// A usage holds the CPU seconds used up to a moment.
type usage struct {
	at                   time.Time
	own, broker, machine float64
	threads              map[string]float64
}

func (b *bench) usage(p *process) (usage, error) {
	u := usage{at: time.Now(), threads: p.threadSeconds()}
	var errs [3]error
	u.own, errs[0] = p.CPUSeconds()
	u.broker, errs[1] = b.broker.CPUSeconds()
	u.machine, errs[2] = machineSeconds()
	return u, errors.Join(errs[:]...)
}

// jit is the part of own that a JVM spent compiling; 0 for any other process.
func (u usage) jit() float64 { return jitSeconds(u.threads) }

func jitSeconds(threads map[string]float64) (seconds float64) {
	for name, used := range threads {
		if harness.IsJITThread(name) {
			seconds += used
		}
	}
	return seconds
}

// since gives the cores used between two moments. Compiling is warm-up whenever it happens, so it
// is not charged to the contender.
func (u usage) since(before usage) measurement {
	seconds := u.at.Sub(before.at).Seconds()
	own, broker, jit := u.own-before.own, u.broker-before.broker, max(0, u.jit()-before.jit())
	m := measurement{
		Figures: map[figure]float64{
			windowSeconds: seconds,
			ownCores:      (own - jit) / seconds,
			jitCores:      jit / seconds,
			brokerCores:   broker / seconds,
			otherCores:    max(0, u.machine-before.machine-own-broker) / seconds,
		},
		Threads: map[string]float64{},
	}
	for name, used := range u.threads {
		if cores := (used - before.threads[name]) / seconds; cores >= 0.01 {
			m.Threads[name] = cores
		}
	}
	return m
}

const (
	warmUpStep          = 2 * time.Second
	leastJVMWarm        = 10 * time.Second
	quietJITCores       = 0.1
	quietBrokerJITCores = 0.03
)

// A warmUp lasts until the contender has worked for a whole step with its JIT compiler, if it has
// one, nearly at rest.
type warmUp struct {
	began    time.Time
	limit    time.Duration
	lastStep usage
}

func newWarmUp(now usage, limit time.Duration) *warmUp { return &warmUp{now.at, limit, now} }

func (w *warmUp) over(now usage) bool {
	elapsed, step := now.at.Sub(w.began), now.at.Sub(w.lastStep.at)
	if elapsed >= w.limit {
		return true
	}
	if step < warmUpStep {
		return false
	}
	compiling := (now.jit() - w.lastStep.jit()) / step.Seconds()
	w.lastStep = now
	return now.jit() == 0 || (elapsed >= leastJVMWarm && compiling < quietJITCores)
}
