package harness

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// secondsPerTick is the unit of the CPU times in /proc.
const secondsPerTick = 0.01

// ReadStat gives the name and CPU seconds of a process or thread.
func ReadStat(path string) (name string, seconds float64, err error) {
	stat, err := os.ReadFile(path)
	if err != nil {
		return "", 0, err
	}
	open, shut := bytes.IndexByte(stat, '('), bytes.LastIndexByte(stat, ')')
	fields := strings.Fields(string(stat[shut+1:]))
	if open < 0 || len(fields) < 13 {
		return "", 0, fmt.Errorf("%s is incomplete", path)
	}
	return string(stat[open+1 : shut]), SumOfTicks(fields[11], fields[12]), nil
}

// SumOfTicks adds up CPU times of /proc.
func SumOfTicks(fields ...string) (seconds float64) {
	for _, field := range fields {
		ticks, _ := strconv.ParseFloat(field, 64)
		seconds += ticks * secondsPerTick
	}
	return seconds
}

// CPUSeconds is the user and system time that the process has had.
func (p *Process) CPUSeconds() (float64, error) {
	_, seconds, err := ReadStat(fmt.Sprintf("/proc/%d/stat", p.Pid()))
	return seconds, err
}

// IsJITThread goes by a thread's name, which Linux cuts to 15 bytes.
func IsJITThread(name string) bool { return strings.Contains(name, " CompilerThre") }

// JITSeconds is the part of CPUSeconds that a JVM's live compiler threads have had; 0 for any other process.
func (p *Process) JITSeconds() (sum float64) {
	paths, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/stat", p.Pid()))
	for _, path := range paths {
		if name, seconds, err := ReadStat(path); err == nil && IsJITThread(name) {
			sum += seconds
		}
	}
	return sum
}
