package harness

import (
	"path/filepath"
	"syscall"
	"testing"
)

// Otherwise a restart that follows a kill is refused now and then.
func TestProcessTooDeadToSignalIsNotRunning(t *testing.T) {
	p := &Process{Path: "sleep", Args: []string{"60"}, LogPath: filepath.Join(t.TempDir(), "log")}
	for range 200 {
		if err := p.Start(); err != nil {
			t.Fatal(err)
		}
		for p.Signal(syscall.SIGKILL) == nil {
		}
	}
}
