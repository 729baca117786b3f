package harness

import (
	"fmt"
	"os"
	"strconv"
	"strings"
)

// MemoryMiB reads one size from Linux's status of the running process, such as VmRSS.
func (p *Process) MemoryMiB(field string) (int, error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.Pid()))
	if err != nil {
		return 0, err
	}
	_, rest, _ := strings.Cut(string(status), "\n"+field+":")
	var kib int
	if _, err := fmt.Sscan(rest, &kib); err != nil {
		return 0, fmt.Errorf("%s of process %d: %w", field, p.Pid(), err)
	}
	return kib >> 10, nil
}

// CapMemory has Linux refuse the running process more than this much beyond what it has now.
func (p *Process) CapMemory(moreMiB int) error {
	now, err := p.MemoryMiB("VmData")
	if err != nil {
		return err
	}
	return p.limitData(strconv.Itoa((now + moreMiB) << 20))
}

// UncapMemory undoes CapMemory.
func (p *Process) UncapMemory() error { return p.limitData("unlimited") }

// limitData sets only the soft limit, since raising a hard one takes privileges.
func (p *Process) limitData(bytes string) error {
	result, err := Command{Path: "prlimit", Args: []string{"--pid", strconv.Itoa(p.Pid()), "--data=" + bytes + ":"}}.Run()
	if err == nil && result.Exit != 0 {
		err = fmt.Errorf("prlimit: %s", result)
	}
	return err
}
