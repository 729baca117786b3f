//go:build !linux

package harness

import "os/exec"

// Only Linux has a parent-death signal; elsewhere a crashed test leaves its children behind.
func dieWithParent(*exec.Cmd) {}
