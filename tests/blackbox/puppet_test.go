package blackbox

import (
	"encoding/base64"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"ichido/tests/harness"
)

// puppets is the scriptable test guest, built for each way into the sandbox. See ../guests/README.md.
var puppets = []string{"puppet", "puppet-component", "puppet-record", "puppet-record-component"}

// eachPuppet runs a subtest for each way in, on one host. The spec is that of w.pipe, and the
// subtest names its transform after spec.Module.
func eachPuppet(t *testing.T, partitions int, test func(t *testing.T, w *world, spec harness.Spec)) {
	w := newWorld(t)
	for _, puppet := range puppets {
		t.Run(puppet, func(t *testing.T) {
			w := w.in(t)
			test(t, w, w.pipe(puppet, puppet, partitions))
			noError(t, w.host.API.Delete(puppet))
		})
	}
}

// deadLettering gives a spec the dead-letter policy and a new topic for it.
func (w *world) deadLettering(spec harness.Spec, settings ...string) harness.Spec {
	w.t.Helper()
	spec.OnError, spec.DeadLetterTopic = "dead-letter", spec.Inputs[0]+"-letters"
	noError(w.t, w.kafka.CreateTopic(spec.DeadLetterTopic, 1, settings...))
	return spec
}

// waitLogged waits for a line of the transform's log that holds the text.
func (w *world) waitLogged(name, text string) {
	w.t.Helper()
	waitUntil(w.t, fmt.Sprintf("%q in the log of %s", text, name), func() error {
		lines, err := w.host.API.Logs(name)
		if err == nil && !slices.ContainsFunc(lines, func(l harness.LogLine) bool { return strings.Contains(l.Message, text) }) {
			err = fmt.Errorf("it is %v", lines)
		}
		return err
	})
}

// incompressible returns text that stays large under Kafka's compression.
func incompressible(length int) string {
	noise := make([]byte, length)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	return base64.StdEncoding.EncodeToString(noise)[:length]
}
