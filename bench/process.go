package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"ichido/tests/harness"
)

type process struct {
	*harness.Process
	name string
}

func (p *process) stop() {
	_, _ = p.Terminate(30 * time.Second)
	p.Kill()
}

// await polls until ready returns nil, and gives up early if the process ends. It never backs off,
// because the moment at which it returns is measured.
func (p *process) await(ctx context.Context, what string, ready func() error) error {
	deadline := time.Now().Add(harness.Patience)
	for {
		err := ready()
		if err == nil {
			return nil
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("waiting for %s: %w; the log of %s ends:\n%s", what, err, p.name, p.LogTail(20))
		}
		if err := p.outlive(ctx, 25*time.Millisecond); err != nil {
			return fmt.Errorf("waiting for %s: %w", what, err)
		}
	}
}

// outlive lets some time pass, and fails if the process has not lasted.
func (p *process) outlive(ctx context.Context, wait time.Duration) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(wait):
	}
	if !p.Running() {
		return fmt.Errorf("%s exited; its log ends:\n%s", p.name, p.LogTail(20))
	}
	return nil
}

// threadSeconds adds up the CPU time of the live threads by name.
func (p *process) threadSeconds() map[string]float64 {
	threads := map[string]float64{}
	paths, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/stat", p.Pid()))
	for _, path := range paths {
		if name, seconds, err := harness.ReadStat(path); err == nil {
			threads[name] += seconds
		}
	}
	return threads
}

func (p *process) residentMiB() (float64, error) {
	return readMiB(fmt.Sprintf("/proc/%d/status", p.Pid()), "VmRSS")
}

func (p *process) peakMiB() (float64, error) {
	return readMiB(fmt.Sprintf("/proc/%d/status", p.Pid()), "VmHWM")
}

func readMiB(path, name string) (float64, error) {
	field, err := readField(path, name)
	if err != nil {
		return 0, err
	}
	kib, err := strconv.ParseFloat(strings.TrimSuffix(field, " kB"), 64)
	return kib / 1024, err
}

func readField(path, name string) (string, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return "", err
	}
	for line := range strings.Lines(string(text)) {
		if label, value, _ := strings.Cut(line, ":"); strings.TrimSpace(label) == name {
			return strings.TrimSpace(value), nil
		}
	}
	return "", fmt.Errorf("%s has no %s", path, name)
}

// machineSeconds is the CPU time used by everything, a hypervisor's theft included.
func machineSeconds() (float64, error) {
	stat, err := os.ReadFile("/proc/stat")
	if err != nil {
		return 0, err
	}
	f := strings.Fields(string(stat))
	return harness.SumOfTicks(f[1], f[2], f[3], f[6], f[7], f[8]), nil
}
