package blackbox

import (
	"path/filepath"
	"testing"
)

// The C extension loads only in a guest, so its property tests are a transform. Each input is a
// check's name, its first seed and its number of rounds, and comes back if the check passes.
func TestPythonsExtensionAgreesWithPython(t *testing.T) {
	t.Parallel()
	p := newProject(t, "checks", "python")
	p.overlay(t, filepath.Join("guest-sdk", "conformance", "python-extension"))
	p.succeed(t, "", "build")
	for _, check := range []string{
		"reading 1 3000", "reading-damaged 1 3000", "writing 1 3000", "numbers 1 2000",
		"batches 1 1000", "helpers 1 1000", "leaks 1 40",
		"every-character 1 1", "nesting 1 1", "json-stays-in-c 1 1", "mistakes 1 1", "with-value 1 20",
	} {
		t.Run(check, func(t *testing.T) {
			wantOutput(t, p.run(t, check, "--record-cpu-ms", "60000"), 0, check)
		})
	}
}
